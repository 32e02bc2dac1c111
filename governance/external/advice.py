"""What an external agent should do next about one of its effects."""

from typing import Any, Literal

from governance.engine.external import LOOK
from runs.models import Effect
from runs.refusals import Conflict

Advice = Literal["start", "wait", "look", "done", "stop"]


def of(effect: Effect) -> Advice:
    if effect.settled:
        return "done" if effect.state == "succeeded" else "stop"
    if not effect.run.live:
        return "stop"
    if LOOK in effect.reason_about:
        return "look"
    sendable = effect.state == "proposed" or effect.resend
    return "start" if sendable and reason(effect) is None else "wait"


def reason(effect: Effect) -> dict[str, Any] | None:
    """The effect's own reason, or else what holds its whole run."""
    run = effect.run
    if effect.reason is not None or effect.settled or effect.state == "started" or not run.held:
        return effect.reason
    return run.reason or {"code": "paused", "detail": "The run is paused.", "who": "owner", "actions": ["resume"]}


def refusal(effect: Effect) -> Conflict:
    """Why it did not start."""
    about: dict[str, Any] = {"state": effect.state, "effect": effect.pk}
    if not effect.run.live:
        return Conflict("run_ended", f"The run is already {effect.run.state}.", **about)
    if effect.settled:
        said = (effect.error or {}).get("reason") or (effect.error or {}).get("message")
        detail = "It has happened already." if effect.state == "succeeded" else str(said)
        return Conflict(f"effect_{effect.state}", detail, **about)
    if (why := reason(effect)) is not None:
        return Conflict(why["code"], why["detail"], reason=why, advice="wait", **about)
    if effect.state == "started":
        detail = f"Attempt {effect.attempt} has started, and has not been reported on yet."
        return Conflict("already_started", detail, advice="wait", **about)
    return Conflict("not_ready", "It could not start a moment ago. Ask again.", advice="ask_again", **about)
