"""Whether the database has this release's tables, and migrating it one process at a time."""

import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from governance import home

MIGRATION_LOCK = int.from_bytes(b"migrate")


def pending() -> list[str]:
    """Compares file names only. Django's own plan imports every migration, which every command would pay for."""
    applied = MigrationRecorder(connection).applied_migrations()
    return [
        f"{app.label}.{module.name}"
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
        if not module.ispkg and module.name[0] not in "_~" and (app.label, module.name) not in applied
    ]


@contextmanager
def migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with home.locked(settings.RIENDA_HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    try:
        yield
    finally:
        connection.close()  # Which releases the lock, whatever state a failed migration left the session in.


def ensure() -> None:
    """Migrate SQLite. PostgreSQL may be shared with an older release that still runs, so the operator decides when."""
    if connection.vendor == "sqlite":
        _migrate_if_needed()
    elif missing := pending():
        count = "1 migration" if len(missing) == 1 else f"{len(missing)} migrations"
        raise CommandError(f"The database is {count} behind this release. Run `rienda migrate`, then try again.")


def _migrate_if_needed() -> None:
    # Django creates permissions after it records the last migration, so a kill in between leaves nothing pending.
    unfinished = settings.RIENDA_HOME / "migrate.unfinished"
    with migration_lock():
        if unfinished.exists() or pending():
            from django.core.management.commands import migrate

            unfinished.touch()
            call_command(migrate.Command(), interactive=False, verbosity=0)
            unfinished.unlink()
