import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from runs import seals


class Command(BaseCommand):
    help = "Check a downloaded receipt and its events. Needs no home, server or database."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("receipt", metavar="RECEIPT.json", type=Path)
        parser.add_argument("--key", metavar="PUBLIC_KEY", help="the key to trust, as `rienda keys` prints it")

    def handle(self, *args: Any, receipt: Path, key: str | None, **options: Any) -> None:
        if key is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", key.strip()):
            raise CommandError("--key takes a public key of 64 hexadecimal digits, as `rienda keys` prints it.")
        try:
            document = seals.read(receipt.read_bytes())
        except OSError as error:
            raise CommandError(f"{receipt} cannot be read: {error.strerror}.") from None
        except ValueError as error:
            raise CommandError(f"{receipt} is not a receipt: {error}.") from None
        try:
            verified = seals.verify(document, key)
        except seals.BrokenSeal as error:
            raise CommandError(f"{receipt} does not verify: {error}") from None
        self.stdout.write(f"The receipt and its {verified.events} events are as they were signed.")
        self.stdout.write(f"Trusted key: {verified.public_key} ({'from --key' if key else 'from the receipt itself'})")
        if key is None:
            self.stderr.write(
                "Warning: anyone can sign a receipt with a key of their own. To learn who signed this one, "
                "pass --key with a key that `rienda keys` prints on the server.",
                self.style.WARNING,
            )
