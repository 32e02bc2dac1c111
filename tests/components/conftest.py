from pathlib import Path

import pytest
from django.contrib.auth.models import User

from tests.components import gallery


@pytest.fixture
def shown(db, settings):
    """Serves the gallery, and gives what its live page shows."""
    settings.ROOT_URLCONF = gallery.__name__
    engine = settings.TEMPLATES[0]
    settings.TEMPLATES = [{**engine, "DIRS": [*engine["DIRS"], Path(__file__).parent / "templates"]}]
    gallery.world.clear()
    gallery.world.update(state="running", rows=[1, 2], digest="first", saved=[])
    return gallery.world


@pytest.fixture
def reader(db):
    return User.objects.create_user("reader")
