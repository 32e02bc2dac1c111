import signal
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from json import dumps
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from governance.accounts import names
from governance.drill import homes, processes, reports, trials, verdicts
from governance.drill.journal import Boundary
from governance.drill.trials import Plan, Trial
from governance.startup import RiendaCommand
from rienda import canonical
from runs import actors, registry
from runs.models import Agent
from runs.resources import wildcard
from runs.visible import visible


class Command(RiendaCommand):
    help = (
        "Kill an agent's worker at each boundary of a run, and check that it recovers. The deployment is not touched."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("agent", metavar="AGENT")
        add("--input", type=_object, default={}, metavar="JSON", help="the run's input")
        add("--objective", default="", metavar="TEXT", help="the run's objective")
        add("--answer", type=_answer, action="append", default=[], metavar="NAME=TEXT", help="answer a run.ask so")
        add("--live", action="store_true", help="call the real tools, approving everything; use test targets")
        add("--reset", metavar="COMMAND", help="a shell command that restores the targets; it runs before each trial")
        add("--only", action="append", default=[], metavar="PATTERN", help="boundaries, such as 'after_success:*'")
        add("--json", action="store_true", help="print JSON, and show the table on stderr")

    def handle(self, *, agent: str, live: bool, reset: str | None, json: bool, **options: Any) -> None:
        row = _drillable(agent)
        contract = {"input": options["input"], "objective": options["objective"]}
        self.shown = self.stderr if json else self.stdout
        with _throwaway_folder() as folder, redirect_stdout(sys.stderr):
            plan = Plan(row.name, contract, dict(options["answer"]), live, reset, bool(row.spec["model"]), folder)
            homes.make_template(plan.template, row)
            undisturbed = self.undisturbed(plan)
            judged = self.disturbed(plan, undisturbed, _chosen(undisturbed.boundaries(), options["only"]))
        self.show("", *reports.summary(plan, judged))
        if json:
            self.stdout.write(dumps(reports.document(plan, undisturbed, judged), indent=2))
        if not reports.passed(judged):
            sys.exit(1)

    def undisturbed(self, plan: Plan) -> Trial:
        self.show(f"Running {plan.agent} undisturbed. Effects go to {'the real tools' if plan.live else 'a ledger'}.")
        made = trials.make(plan)
        end = made.end
        if made.trouble or end.state != "completed":
            problems = [made.trouble or f"It ended {end.words}", *verdicts.judge(plan, made, made).failures[:3]]
            if end.effects and not plan.live:
                problems.append(
                    "A tool returns its `example` here, and reads see no effect. If that matters, use --live."
                )
            said = "\n".join(visible(problem) for problem in dict.fromkeys(problems))
            raise CommandError(f"The undisturbed run did not complete, so there is nothing to drill.\n{said}")
        self.show(f"It completed. Effects: {len(end.effects)}. Checkpoints: {len(end.checkpoints)}.")
        if end.cost or end.tokens:
            self.show(f"Each trial spends about {end.cost} {settings.RIENDA_CURRENCY} and {end.tokens:,} tokens.")
        return made

    def disturbed(self, plan: Plan, undisturbed: Trial, boundaries: list[Boundary]) -> list[verdicts.Verdict]:
        table, judged = reports.Table(boundaries), []
        self.show("", table.heading())
        for number, boundary in enumerate(boundaries, 1):
            drilled = trials.make(plan, boundary, linger=undisturbed.seconds_after(boundary) / 2)
            judged.append(verdicts.judge(plan, drilled, undisturbed))
            self.show(table.row(number, judged[-1]))
        return judged

    def show(self, *lines: str) -> None:
        self.shown.write("\n".join(lines), style_func=str)
        self.shown.flush()


def _drillable(name: str) -> Agent:
    agent = names.agent(name, actors.operator())
    if agent.calls_in:
        raise CommandError(f"{name} runs outside Rienda, so it has no worker here to kill.")
    if agent.kind == "hosted" and name not in registry.loaded:
        raise CommandError(f"The code of {name} is not loaded. Name its file or module in RIENDA_AGENTS.")
    return agent


def _chosen(boundaries: list[Boundary], patterns: list[str]) -> list[Boundary]:
    if not boundaries:
        raise CommandError("The run made no step, call or checkpoint, so it has no boundary to drill.")
    for pattern in patterns:
        if not any(wildcard(pattern, str(boundary)) for boundary in boundaries):
            known = "\n".join(f"  {visible(str(boundary))}" for boundary in boundaries[:100])
            raise CommandError(f"No boundary matches {pattern}. The run has:\n{known}")
    return [each for each in boundaries if any(wildcard(pattern, str(each)) for pattern in patterns or ["*"])]


@contextmanager
def _throwaway_folder() -> Iterator[Path]:
    """It is removed, and the worker in hand killed, also after Ctrl-C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="rienda-drill-", ignore_cleanup_errors=True) as folder:
            try:
                yield Path(folder)
            finally:
                processes.kill_strays()
    except KeyboardInterrupt:
        raise CommandError("The drill was interrupted.", returncode=130) from None


def _object(text: str) -> dict[str, Any]:
    try:
        given = canonical.parse(text)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    if not isinstance(given, dict):
        raise ArgumentTypeError("should be a JSON object")
    return given


def _answer(text: str) -> tuple[str, str]:
    name, _, answer = text.partition("=")
    if not (name and answer.strip()):
        raise ArgumentTypeError("should be the question's name, =, and the answer")
    return name, answer
