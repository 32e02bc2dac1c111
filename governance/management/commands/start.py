from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from approvals.actions import contracts
from governance.accounts import names
from governance.startup import RiendaCommand
from rienda import canonical
from rienda.errors import UnfitValue
from runs import actors


class Command(RiendaCommand):
    help = "Start a run, and print its id. A server or a worker then runs it."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", metavar="AGENT")
        parser.add_argument("--owner", metavar="NAME", required=True, help="a person with the owner role on the agent")
        parser.add_argument("--input", metavar="JSON", default="{}", help="the agent's input, or @FILE to read it")
        parser.add_argument("--objective", metavar="TEXT", default="", help="what the run is for")
        parser.add_argument("--key", help="the same key gives the same run, so the command is safe to repeat")

    def handle(self, *args: Any, agent: str, owner: str, objective: str, key: str | None, **options: Any) -> None:
        actor = actors.operator()
        fields = {"objective": objective, "input": _input(options["input"])}
        name = names.agent(agent, actor).name
        run, created = contracts.start(name, fields, actor=actor, key=key, owner=names.person(owner))
        self.stdout.write(str(run.pk))
        done = "Started" if created else f"This key already started it, and it is {run.state}"
        self.stderr.write(f"{done}: {settings.RIENDA_URL}{run.get_absolute_url()}", str)


def _input(given: str) -> dict[str, Any]:
    try:
        parsed = canonical.parse(Path(given[1:]).read_bytes() if given.startswith("@") else given)
    except OSError as error:
        raise CommandError(f"--input: {given[1:]} cannot be read: {error.strerror}.") from None
    except UnfitValue as error:
        raise CommandError(f"--input: {error}") from None
    if not isinstance(parsed, dict):
        raise CommandError('--input: should be a JSON object, such as {"orders": ["8812"]}.')
    return parsed
