"""Keeping an external agent's run up to date. It has no function to replay, so one change does it all."""

from datetime import timedelta

from approvals.actions import gate, leases, policies
from governance.engine import parking
from rienda import CannotTell
from runs import limits, rows
from runs.actions import effects, findings, holds, outcomes
from runs.changes import Change, update
from runs.models import Effect
from runs.reasons import Wait

# How long an agent has to report its own look-up, before a person is asked.
TIME_TO_LOOK = timedelta(seconds=60)
# In an effect's reason: a look-up by the agent would count now.
LOOK = "look"


def tend(change: Change) -> None:
    """A worker calls it when the run is due, and each of the agent's requests ends with it. It shares the gate."""
    run = change.run
    if run.finished:
        return
    run.wake_at = None
    waits: list[Wait] = []
    working = begin_if_due(change) and run.may_work
    for effect in lock_open(change):
        notice_silence(change, effect)
        _await_look_up(change, effect)
        gate.advance(change, effect, gate.Seen(effect.observed), start=False)
        waits += filter(None, [effect.wait])
    if working:
        waits += filter(None, [limits.obstacle(run, change.now)])
        if not waits:
            change.move("running")
            if run.contract.deadline is not None:
                change.wake(run.contract.deadline)
    parking.rest(change, waits[0] if waits else None, waits[1:])


def begin(change: Change) -> None:
    """The run's start time has come."""
    change.run.started_at = change.now
    change.move("running")
    leases.issue_first(change, policies.current(change.run.agent_id).policy)


def begin_if_due(change: Change) -> bool:
    """Whether the run has begun."""
    run = change.run
    if run.started_at is None and run.may_work:
        if run.contract.start_at is not None and run.contract.start_at > change.now:
            change.wake(run.contract.start_at)
        else:
            begin(change)
    return run.started_at is not None


def lock_open(change: Change) -> list[Effect]:
    """The effects with no outcome yet. One change may touch several, so their resources are locked in one order."""
    where = "run_id = %s AND state IN ('proposed', 'started', 'uncertain', 'conflict') ORDER BY id"
    found = rows.select(Effect, where, change.run.pk)
    if len(found) > 1:
        holds.lock(*found)
    return found


def notice_silence(change: Change, effect: Effect) -> None:
    if effect.state != "started":
        return
    silent_at = effect.attempts.get(number=effect.attempt).abandoned_at
    if silent_at is not None and silent_at <= change.now:
        outcomes.abandon(change, effect, silent_at, "The agent started it and never said how it ended.")
    else:
        change.wake(silent_at)


def _await_look_up(change: Change, effect: Effect) -> None:
    due = effect.due_at <= change.now if effect.due_at else not effect.stuck
    if effect.state not in ("uncertain", "conflict") or effect.resend or not due:
        return
    looks = "reconcile" in effect.handling["hooks"] or effect.looked is not None
    if effect.state == "conflict":
        findings.record(change, effect, effect.attempt, CannotTell("Only its agent can look."), change.now)
    elif looks and LOOK not in effect.reason_about:
        detail = f"Waiting for the agent to look up whether this happened: {effect.headline}."
        effects.hold_back(change, effect, Wait("reconciling", detail, change.now + TIME_TO_LOOK, {LOOK: True}))
    else:
        findings.without_proof(change, effect, "Its agent has not said.")
        if looks and effect.stuck and effect.due_at is None:
            update(effect, reason_about={LOOK: True})
