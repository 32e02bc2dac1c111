"""Throwaway homes, each with an agent's definition, policy and connections and nothing else of the deployment's."""

import shutil
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.contrib.auth.management import create_permissions
from django.contrib.contenttypes.models import ContentType
from django.core.files.storage import storages
from django.db import connection, connections, transaction

from approvals.models import PolicyVersion
from governance import addresses, celery
from governance.home import DATABASE_FILE
from runs import keys
from runs.artifacts import FolderStorage
from runs.models import Agent, Connection


def make_template(home: Path, agent: Agent) -> None:
    """Fill `home` from the deployment, and enter it. From here on this process cannot reach the deployment."""
    assert agent.definition is not None
    rows = [
        Agent(pk=agent.pk, name=agent.name, kind=agent.kind, definition=agent.definition, created_at=agent.created_at),
        agent.definition,
        *PolicyVersion.objects.filter(agent=agent).order_by("-version")[:1],
        *Connection.objects.all(),
    ]
    (home / "keys").mkdir(parents=True)
    # A link, so that a home left behind holds no way to read a secret. Receipts get a signing key of their own.
    (home / "keys" / keys.SECRETS).symlink_to(Path(settings.RIENDA_KEYS) / keys.SECRETS)
    enter(home)
    # Straight from the models: replaying the migrations would take longer than most drills.
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
    create_permissions(apps.get_app_config("runs"), verbosity=0)
    with transaction.atomic():
        for row in rows:
            row.save(force_insert=True)


def enter_copy(template: Path, home: Path) -> None:
    connections.close_all()
    shutil.rmtree(home, ignore_errors=True)
    shutil.copytree(template, home, symlinks=True)
    enter(home)


def enter(home: Path) -> None:
    """Make this an embedded deployment in `home`, whatever the environment says."""
    connections.close_all()
    database = addresses.sqlite(home / DATABASE_FILE)
    # A drill kills processes, not the machine, so nothing needs to reach the disk.
    database["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    connections.settings["default"] = connections.configure_settings({"default": database})["default"]
    connections["default"] = connections.create_connection("default")
    ContentType.objects.clear_cache()

    settings.RIENDA_HOME, settings.RIENDA_KEYS = home, home / "keys"
    settings.RIENDA_REDIS_URL, settings.RIENDA_EMBEDDED = None, True
    settings.RIENDA_SENDS_MAIL, settings.EMAIL_BACKEND = False, "django.core.mail.backends.dummy.EmailBackend"
    # No message crosses from one process to another, so the sweep finds the work.
    settings.RIENDA_NUDGES, settings.RIENDA_SWEEP_SECONDS = False, 0.04
    # So long that a stalled machine does not look like a crash. A killed worker's claim is ended when it is seen dead.
    settings.RIENDA_CLAIM_SECONDS = 120
    celery.app.conf.update(celery.configuration(None))
    storages._storages["artifacts"] = FolderStorage(location=home / "artifacts")  # type: ignore[attr-defined]
