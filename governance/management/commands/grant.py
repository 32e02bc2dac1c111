from argparse import ArgumentParser
from typing import Any

from governance.accounts import names
from governance.accounts.actions import roles
from governance.startup import RiendaCommand
from runs import access, actors
from runs.models import ROLES


class Command(RiendaCommand):
    help = "Give a person a role on an agent. It can also be a group, or one run."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("role", metavar="ROLE", help=", ".join(ROLES))
        target = parser.add_mutually_exclusive_group(required=True)
        target.add_argument("--agent", help="on this agent and all its runs")
        target.add_argument("--run", type=int, help="on this run alone")
        parser.add_argument("--group", action="store_true", help="NAME is a group")
        parser.add_argument("--remove", action="store_true", help="take the role away")

    def handle(self, *args: Any, name: str, role: str, agent: str | None, run: int | None, **options: Any) -> None:
        actor = actors.operator()
        holder = names.group(name) if options["group"] else names.person(name)
        target = access.one(access.runs(actor), pk=run) if agent is None else names.agent(agent, actor)
        if options["remove"]:
            verb = "no longer has" if roles.remove(holder, role, target, actor=actor) else "had not been given"
        else:
            verb = "now has" if roles.grant(holder, role, target, actor=actor) else "already has"
        self.stdout.write(f"{holder} {verb} the {role} role on {agent or f'run {run}'}.")
