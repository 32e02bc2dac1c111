import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from governance import home, schema, startup
from governance.operations import backups, restoring
from runs import actors


class Command(startup.RiendaCommand):
    help = "Put a backup back, halted. Its live runs look up each next effect before they send it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        what = parser.add_mutually_exclusive_group(required=True)
        what.add_argument("file", nargs="?", type=Path, help="an archive from `rienda backup`")
        what.add_argument("--mark", action="store_true", help="the database was restored by other means; only mark it")
        parser.add_argument("--replace", action="store_true", help="the home has a database already; move it aside")

    @contextmanager
    def prepared(self) -> Iterator[None]:
        startup.prepare_home()
        with startup.naming_the_database():
            yield

    def handle(self, *, file: Path | None, replace: bool, **options: Any) -> None:
        unfinished = settings.RIENDA_HOME / home.RESTORING_FILE
        with home.sole_server(settings.RIENDA_HOME):
            if file is not None:
                self.put_back(file, unfinished, replace)
            schema.ensure()
            halt, runs = restoring.mark(actor=actors.operator())
            unfinished.unlink(missing_ok=True)
        self.stdout.write(f"Everything is halted. Live runs that will look before they send: {runs}.")
        self.stdout.write(
            f"Repeat any revoke, halt or change of access made since the backup, then: rienda halt --lift {halt.pk}"
        )

    def put_back(self, file: Path, unfinished: Path, replace: bool) -> None:
        folder = settings.RIENDA_HOME
        if backups.database_file().exists() and not replace and not unfinished.exists():
            raise CommandError(f"{folder} has a database. Add --replace to move it aside, or use another RIENDA_HOME.")
        aside = folder / f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
        with tempfile.TemporaryDirectory(dir=folder, prefix=".restoring-") as scratch:
            taken_at = backups.unpack(file, Path(scratch))
            # Until it is marked the database must not run, even if this process dies.
            unfinished.touch()
            backups.put_back(Path(scratch), aside)
        self.stdout.write(
            f"Restored the backup of {taken_at}." + (f" What it replaced is in {aside}." if aside.exists() else "")
        )
