from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import CommandError

from governance.accounts import names
from governance.accounts.actions import tokens
from governance.startup import RiendaCommand
from runs import actors, clock
from runs.typed import DurationField


class Command(RiendaCommand):
    help = "Print a new token for a person or an agent. It is shown only this once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        subject = parser.add_mutually_exclusive_group(required=True)
        subject.add_argument("name", metavar="NAME", nargs="?", help="the person who will hold it")
        subject.add_argument("--agent", help="the agent that will hold it")
        subject.add_argument("--revoke", type=int, metavar="ID", help="end the token that has this id in the list")
        parser.add_argument("--label", default="", help="what it is for")
        parser.add_argument("--expires", metavar="DURATION", help="such as 12h or 90d; by default it never does")
        parser.add_argument("--list", action="store_true", help="list the holder's tokens, and make none")

    def handle(self, *args: Any, name: str | None, agent: str | None, revoke: int | None, **options: Any) -> None:
        actor = actors.operator()
        if revoke is not None:
            token = tokens.revoke(revoke, actor=actor)
            self.stdout.write(f"Token {token.pk} of {token.user or token.agent} is revoked.")
            return
        holder = names.person(name or "") if agent is None else names.agent(agent, actor)
        if options["list"]:
            now = clock.now()
            for token in holder.tokens.order_by("pk"):
                used = f"last used {token.used_at:%Y-%m-%d %H:%M} UTC" if token.used_at else "never used"
                self.stdout.write(
                    f"{token.pk}  ...{token.ending}  {token.standing(now)}  {used}  {token.label}".strip()
                )
            return
        try:
            lifetime = None if options["expires"] is None else DurationField().clean(options["expires"])
        except ValidationError as error:
            raise CommandError(f"--expires: {' '.join(error.messages)}") from None
        self.stdout.write(tokens.issue(holder, actor=actor, label=options["label"], lifetime=lifetime).secret)
