from argparse import ArgumentParser
from typing import Any

from django.core.management.base import CommandError

from governance.startup import RiendaCommand
from runs import actors, keys
from runs.actions.signing import rotate_key


class Command(RiendaCommand):
    help = "List the public keys that sign receipts, oldest first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--rotate", action="store_true", help="sign with a new key from now on")

    def handle(self, *args: Any, rotate: bool, **options: Any) -> None:
        try:
            if rotate:
                rotate_key(actor=actors.operator())
            *earlier, current = keys.public_keys()
        except (keys.UnusableKey, OSError) as error:
            raise CommandError(str(error)) from None
        for key in earlier:
            self.stdout.write(f"{key}  retired")
        self.stdout.write(f"{current}  current")
