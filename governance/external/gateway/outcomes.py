"""How a call stands, in words that a model can act on."""

from dataclasses import dataclass, field
from typing import Any

from django.conf import settings

from governance.external.gateway.agent import FINISH, OUTCOME
from governance.external.models import GatewayCall
from rienda import ArtifactDamaged, canonical
from runs import clock, payloads
from runs.models import Effect, Run, Step


@dataclass(frozen=True)
class Outcome:
    """`status` is "done", "denied", "failed" or "refused"; "pending", for a person; or "working"."""

    status: str
    text: str
    facts: dict[str, Any] = field(default_factory=dict)
    is_read: bool = False

    @property
    def final(self) -> bool:
        return self.status not in ("pending", "working")


def of(call: GatewayCall) -> Outcome:
    # The run is read first: once it has come to rest, the rows below hold all that its pass did.
    run = Run.objects.get(pk=call.run_id)
    if call.tool == FINISH and (run.state == "completed" or run.reason_code == "outcome_review"):
        more = "" if run.finished else " Its owner will review the outcome."
        return Outcome("done", f"The run's work is finished.{more}", {"state": run.state})
    if effect := Effect.objects.filter(run=run, name=call.name).first():
        if effect.settled:
            return _ended(effect.state == "succeeded", effect.stored_result, effect.error, {"effect": effect.pk})
        if not run.live:
            return Outcome("failed", f"The run is {run.state}. Nobody knows yet whether this call took effect.")
        if effect.state == "started":
            return _working(call, "It is running.")
        if effect.reason is not None:
            return _waiting(call, effect.reason)
    elif step := Step.objects.filter(run=run, name=call.name, state__in=["done", "failed"]).first():
        return _ended(step.state == "done", step.stored_result, step.error, {}, is_read=True)
    if not run.live:
        return Outcome("failed", f"The run is {run.state}, and this call was not made.")
    if call.tool != FINISH and call.tool not in run.definition.spec["tools"]:
        return Outcome("failed", f"The run no longer has the tool {call.tool}, and this call was not made.")
    if run.state == "paused":
        return _waiting(call, {"code": "paused", "detail": "The run is paused.", "who": "owner"})
    at_rest = not run.claimed_by and (run.wake_at is None or run.wake_at > clock.now())
    if run.reason is not None and (at_rest or run.held):
        return _waiting(call, run.reason)
    return _working(call, "It waits for a worker." if run.started_at else "The run has not started yet.")


def _ended(done: bool, stored: Any, error: Any, facts: dict[str, Any], *, is_read: bool = False) -> Outcome:
    if not done:
        denied = "reason" in error or error["cause"] == "denied"
        said = error.get("reason") or error["message"]
        text = f"Denied: {said}" if denied else f"It failed and changed nothing: {said}"
        return Outcome("denied" if denied else "failed", text, facts, is_read)
    try:
        result = payloads.plain(payloads.load(stored))
    except ArtifactDamaged:
        return Outcome("done", "It was done, but its result is no longer kept.", facts, is_read)
    # What another MCP server said is passed on in its own words.
    relayed = isinstance(result, dict) and "text" in result and result.keys() <= {"text", "data"}
    words = result["text"] if relayed and result["text"] else result
    return Outcome(
        "done", words if isinstance(words, str) else canonical.text(words), facts | {"result": result}, is_read
    )


def _waiting(call: GatewayCall, reason: dict[str, Any]) -> Outcome:
    facts = {"code": reason["code"], "who": reason["who"]}
    if reason["who"] == "nobody":
        return _working(call, reason["detail"], facts)
    page = f"/approvals/{reason['approval']}" if "approval" in reason else f"/runs/{call.run_id}"
    url = f"{settings.RIENDA_URL.rstrip('/')}{page}"
    text = f"Pending. {reason['detail']} A person can act on it at {url} and Rienda then goes on by itself."
    return Outcome("pending", f"{text} {_how(call)}", facts | {"url": url})


def _working(call: GatewayCall, detail: str, facts: dict[str, Any] | None = None) -> Outcome:
    return Outcome("working", f"Not finished yet. {detail} {_how(call)}", facts or {})


def _how(call: GatewayCall) -> str:
    return f'For the outcome, call {OUTCOME} with {{"call": {call.number}}}, or send this same call again.'
