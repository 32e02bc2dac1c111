import getpass
import sys
from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import CommandError

from governance.accounts import names
from governance.accounts.actions import people
from governance.startup import RiendaCommand
from runs import actors


class Command(RiendaCommand):
    help = "Make a person, or change one. On a terminal it asks for a password, unless you change something else."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("--admin", action="store_true", default=None, help="give every role on everything")
        parser.add_argument("--no-admin", action="store_false", dest="admin", help="take that away")
        parser.add_argument("--email", help="for notifications and password resets")
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        parser.add_argument("--remove-second-factor", action="store_true", help="for someone who lost theirs")
        state = parser.add_mutually_exclusive_group()
        state.add_argument("--deactivate", action="store_true", help="end their sessions, tokens and unused authority")
        state.add_argument("--reactivate", action="store_true", help="let them sign in again, with a new password")

    def handle(self, *args: Any, name: str, admin: bool | None, email: str | None, **options: Any) -> None:
        actor = actors.operator()
        of_someone = options["deactivate"] or options["reactivate"] or options["remove_second_factor"]
        user = names.person(name) if of_someone else names.find_person(names.username(name))
        password = None
        if options["password_stdin"]:
            password = self._read_password()
        elif sys.stdin.isatty() and (user is None or not (of_someone or admin is not None or email is not None)):
            password = _ask_password()

        if user is None:
            user = people.create(name, actor=actor, password=password, email=email or "", admin=bool(admin))
            done = "Made"
        else:
            user, done = people.update(user, actor=actor, email=email, admin=admin), "Saved"
            if options["reactivate"]:
                user = people.reactivate(user, actor=actor)
            if password is not None:
                user = people.set_password(user, password, actor=actor)
        if options["remove_second_factor"]:
            people.remove_second_factor(user, actor=actor)
        if options["deactivate"]:
            user = people.deactivate(user, actor=actor)

        standing = ", who is deactivated" if not user.is_active else ", an admin of everything" * user.is_superuser
        self.stdout.write(f"{done} {user.username}{standing}.")
        if user.is_active and not user.has_usable_password() and not hasattr(user, "provider"):
            self.stdout.write(f"They have no password. To set one, run on a terminal: rienda user {user.username}")

    def _read_password(self) -> str:
        # PowerShell and Notepad put a byte order mark first.
        password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
        if password and (weakness := _weakness(password)):
            self.stderr.write(f"Warning: {weakness}")
        return password


def _ask_password() -> str:
    try:
        password = getpass.getpass("Password: ")
        if weakness := _weakness(password):
            raise CommandError(f"{weakness} Nothing was changed.")
        if getpass.getpass("Password again: ") != password:
            raise CommandError("The passwords differ. Nothing was changed.")
    except (EOFError, KeyboardInterrupt):
        raise CommandError("\nNothing was changed.") from None
    return password


def _weakness(password: str) -> str:
    try:
        validate_password(password)
    except ValidationError as weak:
        return " ".join(weak.messages)
    return ""
