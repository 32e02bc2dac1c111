"""The routes of external agents. `GET /effects/{id}` and `POST /runs` are with the other routes."""

from decimal import Decimal
from typing import Any

from ninja import Status

from governance.api import callers
from governance.api.bodies import Reason
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.routes.agents import AgentOut
from governance.api.shapes import CheckpointOut, RunOut
from governance.external import shapes
from governance.external.actions import effects, progress, registering
from governance.external.shapes import OwnEffect
from rienda import Absent, CannotTell, Differs, Found
from rienda.failures import Failure
from runs import payloads
from runs.actions import checkpoints, findings
from runs.actions.outcomes import Report
from runs.refusals import shaped

TAGS = ["External agents"]
_OWN: dict[str, Any] = {"auth": callers.agents_too, "tags": TAGS}


@api.put("/agents/{name}", response={201: AgentOut, 200: AgentOut}, tags=TAGS)
def register_agent(request: ApiRequest, name: str, body: shapes.Registration) -> Status[AgentOut]:
    """An admin registers an agent, or its next version. Runs that have started keep theirs."""
    kind, given = "external", body.model_dump(mode="json", by_alias=True, exclude={"owner", "gateway"})
    if body.gateway is not None:
        kind, given = "gateway", {"description": body.description, "tools": body.gateway}
    agent, created = registering.register(name, kind, given, actor=request.auth, owner=body.owner)
    return Status(201 if created else 200, AgentOut.of(agent))


@api.post("/runs/{id}/effects", response={201: OwnEffect, 200: OwnEffect}, **_OWN)
def propose_effect(request: ApiRequest, id: int, body: shapes.NewEffect) -> Status[OwnEffect]:
    """The same name gives the same effect. Other arguments replace it before a start, and are refused after one."""
    facts = body.reported.model_dump(exclude_none=True)
    proposal = effects.Proposal(body.name, body.tool, body.arguments, body.asked, facts, body.why, _observed(body))
    effect, created = effects.propose(id, proposal, actor=request.auth)
    return Status(201 if created else 200, OwnEffect.shown(effect))


@api.post("/effects/{id}/start", response=shapes.Started, **_OWN)
def start_effect(request: ApiRequest, id: int, body: shapes.Start) -> shapes.Started:
    """Checks authority and records the start. Act only after a 200. One caller wins, and the others get 409."""
    effect = effects.start(id, actor=request.auth, start_id=body.start_id, observed=_observed(body), turns=body.turns)
    own = {name: getattr(effect, name) for name in ("id", "key", "attempt", "arguments", "observed")}
    return shapes.Started(silence_seconds=effects.silence_seconds(effect), **own)


@api.post("/effects/{id}/heartbeat", response=OwnEffect, **_OWN)
def keep_effect_alive(request: ApiRequest, id: int, body: shapes.Alive) -> OwnEffect:
    """The call is still running, so its silence is counted anew."""
    return OwnEffect.shown(effects.keep_alive(id, body.attempt, actor=request.auth, progress=body.progress))


@api.post("/effects/{id}/finish", response=OwnEffect, **_OWN)
def finish_effect(request: ApiRequest, id: int, body: shapes.Finish) -> OwnEffect:
    """Say `not_applied` only if you know that nothing changed. After any other failure, say `uncertain`."""
    name = effects.seen(id, request.auth).name
    spent = None if body.cost is None and body.tokens is None else (body.cost or Decimal(0), body.tokens or 0)
    if body.outcome == "applied":
        report = Report(payloads.whatever(name, body.result), spent=spent)
    else:
        message = body.message or f"The agent reported it as {body.outcome.replace('_', ' ')}."
        report = Report(None, Failure(body.cause, message, body.outcome == "not_applied", body.retry_after), spent)
    return OwnEffect.shown(effects.finish(id, body.attempt, report, actor=request.auth))


@api.post("/effects/{id}/finding", response=OwnEffect, **_OWN)
def report_finding(request: ApiRequest, id: int, body: shapes.LookUp) -> OwnEffect:
    """What the agent's own look-up found. `absent` counts only if it began after the tool's `settle` had passed."""
    said = {"found": Found(body.result), "absent": Absent(), "differs": Differs(body.observed)}
    answer = findings.answer_of(effects.seen(id, request.auth).name, said.get(body.finding, CannotTell(body.message)))
    return OwnEffect.shown(effects.report_finding(id, body.attempt, answer, body.began, actor=request.auth))


@api.post("/effects/{id}/withdraw", response=OwnEffect, **_OWN)
def withdraw_effect(request: ApiRequest, id: int, body: Reason) -> OwnEffect:
    """Takes back a proposal, and its request for approval."""
    return OwnEffect.shown(effects.withdraw(id, body.reason, actor=request.auth))


@api.post("/runs/{id}/checkpoints", response={201: CheckpointOut, 200: CheckpointOut}, **_OWN)
def record_checkpoint(request: ApiRequest, id: int, body: shapes.NewCheckpoint) -> Status[CheckpointOut]:
    made, created = progress.checkpoint(id, shaped(checkpoints.Statement, dict(body)), actor=request.auth)
    return Status(201 if created else 200, CheckpointOut.of(made))


@api.post("/runs/{id}/heartbeat", response=RunOut, **_OWN)
def keep_in_contact(request: ApiRequest, id: int) -> RunOut:
    """Counts as contact. It renews no lease."""
    return RunOut.of(progress.heartbeat(id, actor=request.auth))


@api.post("/runs/{id}/complete", response=RunOut, **_OWN)
def complete_run(request: ApiRequest, id: int, body: shapes.Completion) -> RunOut:
    """Withdraws what has not started. The owner then accepts the outcome, unless policy lets it complete unverified."""
    return RunOut.of(progress.complete(id, body.result, actor=request.auth))


@api.post("/runs/{id}/give_up", response=RunOut, **_OWN)
def give_up_run(request: ApiRequest, id: int, body: Reason) -> RunOut:
    """Ends the run as failed."""
    return RunOut.of(progress.give_up(id, body.reason, actor=request.auth))


def _observed(body: shapes.NewEffect | shapes.Start) -> Any:
    return body.observed if "observed" in body.model_fields_set else effects.UNSAID
