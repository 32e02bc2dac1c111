"""Sets Django up for tests, whatever the developer's shell holds. Loaded before any module that imports a model."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import django

ROOT = Path(__file__).resolve().parents[2]
SECRET_KEY = "a key for tests, shared with the processes that they start"

for name in [name for name in os.environ if name.startswith("RIENDA_")]:
    del os.environ[name]
_unused_home = tempfile.mkdtemp(prefix="rienda-home-")
atexit.register(shutil.rmtree, _unused_home, ignore_errors=True)
os.environ.update(
    DJANGO_SETTINGS_MODULE="governance.settings",
    RIENDA_HOME=_unused_home,
    RIENDA_SECRET_KEY=SECRET_KEY,
    # Playwright keeps an event loop on the main thread, which Django takes for async code.
    DJANGO_ALLOW_ASYNC_UNSAFE="1",
)


def _set_up_django():
    from django.conf import settings

    settings.RIENDA_NUDGES = False
    settings.PASSWORD_HASHERS = ["tests.support.hashers.QuickHasher"]
    # Otherwise every test client scans all static files.
    settings.WHITENOISE_AUTOREFRESH = True
    # pytest captures logs itself.
    settings.LOGGING["root"]["handlers"] = []
    django.setup()


_set_up_django()


def process_environment(**variables):
    """The environment of a process that a test starts. A variable set to None is left out."""
    inherited = {name: text for name, text in os.environ.items() if not name.startswith(("DJANGO_", "PYTEST_"))}
    merged = {**inherited, "PYTHONUNBUFFERED": "1", **variables}
    return {name: str(value) for name, value in merged.items() if value is not None}
