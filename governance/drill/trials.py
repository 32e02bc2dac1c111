"""One trial: a new run in a fresh home, taken to its end, with its worker killed at a boundary on the way."""

import signal
import subprocess
import time
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from approvals.actions import contracts
from governance.drill import homes, snapshots
from governance.drill.attendant import Attendant, Stuck, person
from governance.drill.journal import Boundary, Entry, select
from governance.drill.processes import Orders, WorkerProcess
from governance.drill.snapshots import Snapshot
from runs import clock, payloads
from runs.models import Run

# With --live a target may need the time that an agent sleeps for, so this much of each timer is kept.
LIVE_TIMER = timedelta(seconds=5)
MOST_TIMERS = 500
_POLL_SECONDS = 0.04
_NEEDS_TIME = ("timer", "retry", "reconciling", "resource")


@dataclass(frozen=True)
class Plan:
    agent: str
    contract: dict[str, Any]
    answers: dict[str, str]
    live: bool
    reset: str | None
    has_model: bool
    # Holds the template, and the home of the trial in hand.
    folder: Path

    @property
    def template(self) -> Path:
        return self.folder / "template"


@dataclass(frozen=True)
class Trial:
    boundary: Boundary | None
    at_kill: Snapshot | None
    end: Snapshot
    entries: list[Entry]
    recovery_seconds: float | None
    # Why the drill could not take the run to an end.
    trouble: str

    def boundaries(self) -> list[Boundary]:
        return [Boundary(entry["kind"], entry["name"], entry["nth"]) for entry in select(self.entries, "reached")]

    def seconds_after(self, boundary: Boundary) -> float:
        """Until the next one, which for "during_call" is how long the call took."""
        times = [entry["at"] for entry in select(self.entries, "reached")]
        index = self.boundaries().index(boundary)
        return float(times[min(index + 1, len(times) - 1)] - times[index])


def make(plan: Plan, boundary: Boundary | None = None, linger: float = 0) -> Trial:
    """With no boundary, the undisturbed run."""
    # Always at the same path, so that results which mention it can be compared.
    home = plan.folder / "home"
    homes.enter_copy(plan.template, home)
    clock.skipped = timedelta(0)
    run, _ = contracts.start(plan.agent, plan.contract, actor=person("owner"))
    _reset(plan)
    orders = Orders(home, run.agent_id, plan.live, 1, clock.skipped, boundary, linger)
    supervisor = _Supervisor(plan, run.pk)
    at_kill, trouble = None, ""
    try:
        if not supervisor.supervise(orders):
            at_kill = snapshots.take(run.pk)
            Run.objects.filter(pk=run.pk, claim_expires_at__isnull=False).update(claim_expires_at=clock.now())
            supervisor.supervise(replace(orders, number=2, skipped=clock.skipped, die_at=None))
    except Stuck as stuck:
        trouble = str(stuck)
    entries = orders.journal.read()
    recovery = _recovery_seconds(entries) if at_kill else None
    return Trial(boundary, at_kill, snapshots.take(run.pk), entries, recovery, trouble)


class _Supervisor:
    """Standing by a run and its worker."""

    def __init__(self, plan: Plan, run_id: int) -> None:
        self.live, self.runs = plan.live, Run.objects.filter(pk=run_id)
        self.attendant = Attendant(plan.answers, plan.live)
        self.timers = 0

    def supervise(self, orders: Orders) -> bool:
        """True once the run has got as far as it can, and False if the worker died as it was ordered to."""
        worker = WorkerProcess(orders)
        # Until the worker says that it has parked the run, it may be about to die there, with nothing decided yet.
        announced = orders.number > 1
        try:
            while worker.exit_status is None:
                run = self.runs.get()
                if run.finished or (run.state == "paused" and not run.claimed_by):
                    break
                if announced and _parked(run):
                    if not self._move_on(run, worker):
                        break
                    announced = False
                announced = worker.listen(_POLL_SECONDS) or announced
            else:
                if worker.exit_status != -signal.SIGKILL or not (orders.die_at and orders.journal.read("killed")):
                    raise Stuck(f"The worker died by itself, with status {worker.exit_status}. {_last_words(orders)}")
                return False
            if orders.number == 1 and orders.die_at is None:
                worker.share_imports()
            return True
        finally:
            worker.kill()

    def _move_on(self, run: Run, worker: WorkerProcess) -> bool:
        if self.attendant.attend(run):
            return True
        looks_again = run.effects.filter(state="uncertain", due_at__isnull=False).exists()
        if run.wake_at is None or not (run.reason_code in _NEEDS_TIME or looks_again):
            # The worker may have taken it up again since it was read.
            return self.runs.get().epoch != run.epoch
        self.timers += run.reason_code == "timer"
        if self.timers > MOST_TIMERS:
            raise Stuck(f"The run has slept {MOST_TIMERS} times. Give it an input with which it comes to an end.")
        if not self.live or run.reason_code == "timer":
            kept = LIVE_TIMER if self.live else timedelta(0)
            clock.skipped += max(run.wake_at - clock.now() - kept, timedelta(0))
            worker.tell(clock.skipped)
        return True


def _parked(run: Run) -> bool:
    return bool(run.reason_code) and not run.claimed_by and (run.wake_at is None or run.wake_at > clock.now())


def _reset(plan: Plan) -> None:
    if plan.reset is None:
        return
    # To a file: a server that the command leaves running would hold a pipe open for good.
    with (plan.folder / "reset.log").open("w+", errors="replace") as log:
        status = subprocess.call(plan.reset, shell=True, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if status:
            log.seek(0)
            raise CommandError(f"The --reset command ended with status {status}.\n{log.read()[-2000:]}".strip())


def _recovery_seconds(entries: list[Entry]) -> float:
    """From the kill until the run did anything but wait to learn what the kill had interrupted."""
    reached = select(entries, "reached", worker=2)
    going = (entry for entry in reached if not (entry["kind"] == "waiting" and entry["name"] in _NEEDS_TIME))
    recovered = next(going, {"at": time.time()})
    return round(float(recovered["at"] - select(entries, "killed")[0]["at"]), 3)


def _last_words(orders: Orders) -> str:
    lines = orders.log.read_text(errors="replace").strip().splitlines() if orders.log.exists() else []
    return payloads.sentence(lines[-1], 500) if lines else ""
