"""The last write of a pass: say why the run waits, set its next wake-up, and give up the claim."""

from collections.abc import Iterable
from datetime import datetime

from approvals.actions import ending, requests
from approvals.models import Halt
from runs.actions import claims
from runs.changes import Change
from runs.reasons import CODES, Wait


def park(change: Change, wait: Wait | None, others: Iterable[Wait] = (), *, again: bool = False) -> None:
    """`wait` is what stopped the agent, and `others` what its other proposals wait for. `again` wakes it at once.

    The change shares the gate.
    """
    if change.run.finished:
        return
    claims.release(change)
    change.run.crashes = 0
    rest(change, wait, others)
    if again and change.run.may_work:
        change.wake()


def rest(change: Change, wait: Wait | None, others: Iterable[Wait]) -> None:
    """All of parking that does not concern the claim."""
    run = change.run
    unresolved = ending.unresolved(run)
    if run.state == "cancelling":
        until = datetime.fromisoformat(run.ending["until"])
        if change.now >= until or not any(ending.worth_waiting_for(effect) for effect in unresolved):
            ending.finish(change)
            return
        change.wake(until)
    others = list(others)
    # A read meets a halt outside any change, so a lift may have come and gone without finding the run waiting.
    halts = [each.about["halt"] for each in [wait, *others] if each and each.code == "halted"]
    if halts and Halt.objects.filter(pk__in=halts, lifted_at__isnull=False).exists():
        change.wake()
    # Something changed during the pass, so what it found may be out of date.
    woken = run.wake_at is not None and run.wake_at <= change.now
    if wait is not None and run.may_work:
        waits = [wait, *(effect.wait for effect in unresolved if effect.wait and effect.stuck), *others]
        chosen = _most_pressing(change, waits)
        if CODES[chosen.code].held or not woken:
            change.stop(chosen)
        deadline = run.contract.deadline
        moments = [*(each.until for each in waits), deadline if deadline and deadline > change.now else None]
        for moment in filter(None, moments if run.may_work else ()):
            change.wake(moment)
    for moment in filter(None, [requests.tidy(change), *(effect.due_at for effect in unresolved if not effect.resend)]):
        change.wake(moment)


def _most_pressing(change: Change, waits: list[Wait]) -> Wait:
    """What needs a person comes before what only needs time."""
    chosen = next((wait for wait in waits if wait.state == "blocked"), waits[0])
    deadline = change.run.contract.deadline
    if chosen.state == "waiting" and chosen.code != "reconciling" and deadline is not None and deadline <= change.now:
        return Wait("deadline_passed", "The deadline has passed.")
    return chosen
