"""Pausing a run. Once it is acknowledged no effect starts, since a start takes the same lock."""

from runs.actions import effects
from runs.actors import Actor
from runs.changes import Change, acting_on
from runs.models import Effect
from runs.notes import for_record
from runs.reasons import Wait
from runs.refusals import Conflict


def pause(run_id: int, *, actor: Actor, reason: str = "") -> list[Effect]:
    """Gives the effects that were already in flight."""
    with acting_on(run_id, actor, "owner", "admin") as change:
        change.require_live()
        if change.run.state == "paused":
            raise Conflict("already_paused", "The run is already paused.")
        suspend(change, for_record(reason, "reason"))
        return effects.in_flight(run_id=run_id)


def suspend(change: Change, reason: str) -> None:
    run = change.run
    run.suspended = (
        {"code": run.reason_code, "detail": run.reason_detail, "about": run.reason_about} if run.held else {}
    )
    change.move("paused", reason=reason)


def lift(change: Change, reason: str) -> None:
    """Back to work, or back to what held the run before it was paused."""
    run = change.run
    held, run.suspended, run.stalls = run.suspended, None, 0
    change.record("run.unpaused", reason=reason)
    if held:
        change.stop(Wait(**held))
    else:
        change.move("running" if run.started_at else "prepared")
    change.wake()
