from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from approvals.actions import halts
from approvals.halts import holding
from governance.accounts import names
from governance.startup import RiendaCommand
from runs import actors
from runs.visible import one_line


class Command(RiendaCommand):
    help = "Stop a tool, an agent or everything, until the halt is lifted. It needs only the database."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--agent", help="only this agent")
        parser.add_argument("--tool", help="only this tool")
        parser.add_argument("--reason", metavar="TEXT", default="", help="why; needed to place a halt")
        instead = parser.add_mutually_exclusive_group()
        instead.add_argument("--list", action="store_true", help="list the halts that hold")
        instead.add_argument("--lift", metavar="ID", type=int, help="lift the halt that has this id")

    def handle(self, *args: Any, agent: str | None, tool: str | None, reason: str, **options: Any) -> None:
        actor = actors.operator()
        if options["list"]:
            lines = [f"{halt.pk}  {halt}  by {halt.by}: {one_line(halt.reason)}" for halt in holding()]
            self.stdout.write("\n".join(lines) or "Nothing is halted.")
        elif options["lift"] is not None:
            halt = halts.lift(options["lift"], actor=actor, reason=reason)
            self.stdout.write(f"Lifted halt {halt.pk}, on {halt}.")
        elif not reason.strip():
            raise CommandError("Say why, with --reason TEXT. Nothing was halted.")
        else:
            row = None if agent is None else names.agent(agent, actor)
            halt, flying = halts.halt(actor=actor, reason=reason, agent=row, tool=tool or "")
            self.stdout.write(f"Halted {halt}. To lift it: rienda halt --lift {halt.pk}")
            self.stdout.write("Already in flight, and may still land:" if flying else "Nothing was in flight.")
            for effect in flying:
                self.stdout.write(
                    f"  run {effect.run_id}, effect {effect.pk}, {one_line(effect.name)}: {one_line(effect.headline)}"
                )
