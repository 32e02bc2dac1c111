from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from governance.operations import backups
from governance.startup import RiendaCommand


class Command(RiendaCommand):
    help = "Write an embedded home to one archive. The server may keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="the archive to make, such as rienda.tar.gz")
        parser.add_argument("--without-keys", action="store_true", help="leave out the keys; keep them elsewhere")

    def handle(self, *, file: Path, without_keys: bool, **options: Any) -> None:
        try:
            backups.write(file.absolute(), with_keys=not without_keys)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror or error}") from None
        self.stdout.write(f"Wrote {file}." + ("" if without_keys else " It holds the private keys, so guard it."))
