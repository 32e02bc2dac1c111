import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from approvals import policy_file
from approvals.actions import policies
from governance.accounts import names
from governance.startup import RiendaCommand
from runs import actors
from runs.refusals import Invalid
from runs.visible import one_line

MAX_SHOWN = 20


class Command(RiendaCommand):
    help = "Print an agent's policy as TOML, or replace it with a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("agent", metavar="AGENT")
        parser.add_argument("file", metavar="FILE", nargs="?", help="the new policy; - reads standard input")
        parser.add_argument("--dry-run", action="store_true", help="check the file and show its effect; save nothing")

    def handle(self, *args: Any, agent: str, file: str | None, dry_run: bool, **options: Any) -> None:
        actor = actors.operator()
        row = names.agent(agent, actor)
        before = policies.current(row.pk)
        if file is None:
            which = f"version {before.version}" if before.version else "the default"
            self.stdout.write(f"# The policy of {row.name}: {which}.\n{policy_file.write(before.policy)}")
            return
        try:
            policy = policy_file.read(_content(file), row.spec["tools"])
        except Invalid as mistake:
            raise CommandError(f"{file} was not saved.\n{mistake}") from None
        self._show(*policies.preview(row, policy, actor=actor))
        if dry_run:
            self.stdout.write("The policy is valid. Nothing was saved.")
        elif (version := policies.save(row, policy, actor=actor).version) == before.version:
            self.stdout.write(f"The policy of {row.name} is unchanged, at version {version}.")
        else:
            self.stdout.write(f"Saved version {version} of the policy of {row.name}.")

    def _show(self, compared: int, differences: list[policies.Difference]) -> None:
        if compared:
            self.stdout.write(f"Decided differently: {len(differences)} of the last {compared} effects.")
        for each in differences[:MAX_SHOWN]:
            change = f"{each.before.outcome} -> {each.after.outcome} ({each.after.rule})"
            self.stdout.write(f"  {one_line(each.effect.headline)}: {change}")
        if len(differences) > MAX_SHOWN:
            self.stdout.write(f"  and {len(differences) - MAX_SHOWN} more")


def _content(file: str) -> bytes:
    """One byte past the limit is enough to refuse it."""
    try:
        if file == "-":
            return sys.stdin.buffer.read(policy_file.MAX_BYTES + 1)
        with open(file, "rb") as stream:
            return stream.read(policy_file.MAX_BYTES + 1)
    except OSError as error:
        raise CommandError(f"{file} cannot be read: {error.strerror}.") from None
