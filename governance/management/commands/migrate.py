from collections.abc import Iterator
from contextlib import contextmanager

from django.core.management.commands import migrate

from governance import schema, startup


class Command(startup.RiendaCommand, migrate.Command):
    help = "Bring the database up to this release. SQLite does so by itself; PostgreSQL waits for this command."

    @contextmanager
    def prepared(self) -> Iterator[None]:
        startup.prepare_home()
        with startup.naming_the_database(), schema.migration_lock():
            yield
        if not schema.pending():
            self.load_agents()
