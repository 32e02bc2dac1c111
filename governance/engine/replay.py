"""The state of one pass through an agent's function: what is stored, what was asked for, and why it must stop."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from governance.engine.host import SLICE_SECONDS, Host
from runs import payloads, registry, rows
from runs.actions import agents
from runs.actions.claims import DATABASE_AWAY, Claim, ClaimLost
from runs.calls import Flight, ToolCall
from runs.changes import Change
from runs.connections import Connections
from runs.models import Checkpoint, Effect, Run, Step
from runs.reasons import Wait

Value = TypeVar("Value")


class Unwind(BaseException):
    """Ends the pass. With no `wait` the run is looked at afresh, at once. Agents cannot catch it by accident."""

    def __init__(self, wait: Wait | None = None) -> None:
        super().__init__(wait.detail if wait else "The run gives up its worker for now.")
        self.wait = wait


class Idle(Unwind):
    """Ends the pass of a run that has nothing to do, and waits for nothing, until someone wakes it."""


@dataclass(frozen=True)
class Outcome:
    """What a call gives its agent."""

    value: Any = None
    error: BaseException | None = None

    def get(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Replay:
    def __init__(self, host: Host, claim: Claim, code: registry.Loaded) -> None:
        self.host, self.claim, self.code = host, claim, code
        self.run_id = claim.run.pk
        self.connections = Connections()
        # A run that has not begun has stored nothing.
        begun, live = claim.run.started_at is not None, "run_id = %s AND NOT superseded"
        self.steps = {each.name: each for each in rows.select(Step, live, self.run_id)} if begun else {}
        self.effects = {each.name: each for each in rows.select(Effect, "run_id = %s", self.run_id)} if begun else {}
        self.checkpoints = {each.name: each for each in rows.select(Checkpoint, live, self.run_id)} if begun else {}
        self.named: set[str] = set()
        # Of the proposals that wait, by name.
        self.waits: dict[str, Wait] = {}
        # The latest event that recorded a step or read so far in this pass. Anything older was made from other results.
        self.newest = 0
        self.verifying = False
        # What was checked before going on, until that is on the record.
        self.checked: dict[str, Any] | None = None
        # The stored calls that changed source has yet to replay.
        self.unproven: set[str] = set()
        self.thread = threading.get_ident()
        self._basis = (claim.run.generation, claim.run.revision)
        self._began = time.monotonic()
        self._working_since: float | None = None

    @property
    def run(self) -> Run:
        return self.claim.run

    def current(self, run: Run) -> bool:
        """Whether this pass may still speak for the run."""
        return run.may_work and (run.generation, run.revision) == self._basis

    def rewound(self, run: Run) -> bool:
        return run.generation != self._basis[0]

    def write(self, work: Callable[[Change], Value], *, gate: bool = False, adds_only: bool = False) -> Value:
        if threading.get_ident() == self.thread:
            return self.claim.write(work, gate=gate, adds_only=adds_only)
        # From an async step: Django refuses queries on an event loop's thread.
        flight = Flight(lambda: self.claim.write(work, gate=gate, adds_only=adds_only))
        flight.done.wait()
        value: Value = Outcome(flight.value, flight.error).get()
        return value

    def go_on(self, work: Callable[[Change], Value], *, gate: bool = False) -> Value:
        """A write that takes the run further, and so is refused if a person has stopped or changed it meanwhile."""

        def resume_and_work(change: Change) -> Value:
            if not self.current(change.run):
                raise Unwind
            if self.checked is not None:
                change.record("run.resumed", **self.checked)
            change.move("running")
            return work(change)

        value = self.write(resume_and_work, gate=gate)
        self.checked = None
        return value

    def before_new_work(self) -> None:
        """Call it before anything that is not a replay."""
        if self.unproven:
            self.quarantine()
        if self.claim.lost:
            raise ClaimLost
        now = time.monotonic()
        self._working_since = self._working_since or now
        # Coming back costs a replay, so a long run keeps its worker for longer.
        had_its_turn = now - self._working_since > max(SLICE_SECONDS, 10 * (self._working_since - self._began))
        if not self.current(self.run) or self.host.stopping or (self.host.crowded and had_its_turn):
            raise Unwind

    def show_running(self) -> None:
        """Before work that may take long and writes nothing until it ends."""
        if self.checked is not None or self.run.state != "running":
            self.go_on(lambda change: None)

    def put_on_probation(self) -> None:
        """The source changed under the same version. It does no new work until it has replayed every stored call."""
        self.unproven = {name for name, step in self.steps.items() if not step.by_verifier}
        self.unproven |= {
            name for name, effect in self.effects.items() if not effect.kept and effect.state != "withdrawn"
        }
        if not self.unproven:
            self._adopt()

    def replayed(self, name: str) -> None:
        if name in self.unproven:
            self.unproven.remove(name)
            if not self.unproven:
                self._adopt()
                raise Unwind

    def quarantine(self) -> NoReturn:
        detail = (
            f"The agent's code changed under the same version, and no longer replays the call {min(self.unproven)}."
        )
        raise Unwind(Wait("quarantined", detail))

    def tick(self, call: ToolCall) -> Callable[[bool], None]:
        """While a tool works: pass on its progress, and tell it when nobody waits for it any more. Never raises."""

        def report(change: Change) -> None:
            change.run.activity = payloads.sentence(call.report, 300)

        def tick(news: bool) -> None:
            try:
                if news:
                    self.claim.write(report)
                ended = rows.scalar("SELECT ending IS NOT NULL FROM runs_run WHERE id = %s", self.run_id)
            except (ClaimLost, *DATABASE_AWAY):
                ended = False
            call.cancelled = call.cancelled or ended or self.claim.lost

        return tick

    def working_seconds(self, call: ToolCall | None = None) -> float:
        """Since the last call was recorded. Time in a call that reported progress makes no checkpoint overdue."""
        seconds = self.claim.worked()
        return 0 if call is not None and call.reports else seconds

    def _adopt(self) -> None:
        self.write(
            lambda change: agents.adopt(change, self.code.spec, "Its code changed, and replays the stored calls.")
        )
