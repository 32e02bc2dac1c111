from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from governance.operations import retention
from governance.startup import RiendaCommand
from runs import actors


def _days(text: str) -> int:
    if not text.isdecimal() or int(text) > 36500:
        raise ArgumentTypeError("should be a whole number from 0 to 36500")
    return int(text)


class Command(RiendaCommand):
    help = "Remove the payloads and artifacts of old finished runs. Their receipts, events and keys stay."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--days", type=_days, required=True, help="runs that finished at least this long ago")
        parser.add_argument("--dry-run", action="store_true", help="only count them")

    def handle(self, *, days: int, dry_run: bool, **options: Any) -> None:
        if dry_run:
            self.stdout.write(f"Runs that would be pruned: {retention.candidates(days).count()}.")
        else:
            runs, files = retention.prune(days, actor=actors.operator())
            self.stdout.write(f"Runs pruned: {runs}. Files removed: {files}.")
