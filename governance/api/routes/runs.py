"""Starting, reading and steering runs."""

from typing import Any, Literal

from ninja import Query, Status
from pydantic import Field, StrictInt, StrictStr

from approvals.actions import contracts, ending, resuming, rewinding
from governance.api import callers, lists
from governance.api.bodies import Body, Reason
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.shapes import EffectBrief, InFlight, RunOut
from runs import access
from runs.actions import pausing, steps
from runs.models import Effect, Run

TAGS = ["Runs"]
State = Literal["prepared", "running", "waiting", "blocked", "paused", "cancelling", "completed", "failed", "cancelled"]


class NewRun(Body, contracts.Request):
    agent: str
    key: str | None = Field(None, description="The same key gives the same run, so the request is safe to repeat.")


class Amendment(Reason, contracts.Request):
    revision: StrictInt = Field(description="The revision that you read.")


class Answer(Reason):
    answer: str
    name: str | None = Field(None, description="The question's name, so that the answer cannot go to a later one.")


class Rewind(Body):
    checkpoint: StrictInt | StrictStr | None = Field(description="Its id or name, or null for the start of the run.")
    reason: str


class RunFilters(lists.Paging):
    agent: str | None = None
    state: State | None = None
    reason: str | None = Field(None, description="The code of the reason why it waits or is blocked.")
    owner: str | None = None
    key: str | None = None
    since: lists.Moment | None = None
    until: lists.Moment | None = None


class StoppedRun(RunOut):
    in_flight: InFlight


class RewoundRun(RunOut):
    kept: list[EffectBrief] = Field(description="Effects after the checkpoint. They stay done.")


def seen(request: ApiRequest, id: int) -> Run:
    return access.one(access.runs(request.auth).select_related("agent"), pk=id)


@api.post("/runs", response={201: RunOut, 200: RunOut}, auth=callers.agents_too, tags=TAGS)
def start_run(request: ApiRequest, body: NewRun) -> Status[RunOut]:
    """Answers 200 with the earlier run if `key` has been used for the same request."""
    fields = body.model_dump(exclude_unset=True, exclude={"agent", "key"})
    run, created = contracts.start(body.agent, fields, actor=request.auth, key=body.key)
    return Status(201 if created else 200, RunOut.of(run))


@api.get("/runs", response=lists.Page[RunOut], tags=TAGS)
def list_runs(request: ApiRequest, query: Query[RunFilters]) -> Any:
    """Newest first."""
    rows = lists.where(
        access.runs(request.auth).select_related("agent"),
        agent__name=query.agent,
        state=query.state,
        reason_code=query.reason,
        owner__username=query.owner,
        key=query.key,
        created_at__gte=query.since,
        created_at__lte=query.until,
    )
    return query.page(rows, lambda run: RunOut.of(run, whole=False), "newest")


@api.get("/runs/{id}", response=RunOut, tags=TAGS)
def get_run(request: ApiRequest, id: int) -> RunOut:
    return RunOut.of(seen(request, id))


@api.patch("/runs/{id}", response=RunOut, tags=TAGS)
def amend_run(request: ApiRequest, id: int, body: Amendment) -> RunOut:
    """Makes a new revision of the contract, which voids unused approvals and scopes. What is not named stays."""
    fields = body.model_dump(exclude_unset=True, exclude={"revision", "reason"})
    return RunOut.of(contracts.amend(id, body.revision, fields, actor=request.auth, reason=body.reason))


@api.post("/runs/{id}/pause", response=StoppedRun, tags=TAGS)
def pause_run(request: ApiRequest, id: int, body: Reason) -> StoppedRun:
    flying = pausing.pause(id, actor=request.auth, reason=body.reason)
    return _stopped(Run.objects.get(pk=id), flying)


@api.post("/runs/{id}/resume", response=RunOut, tags=TAGS)
def resume_run(request: ApiRequest, id: int, body: Reason) -> RunOut:
    """Ends a pause, or tries a blocked run again."""
    return RunOut.of(resuming.resume(id, actor=request.auth, reason=body.reason))


@api.post("/runs/{id}/cancel", response=StoppedRun, tags=TAGS)
def cancel_run(request: ApiRequest, id: int, body: Reason) -> StoppedRun:
    """The run is `cancelled`, or `cancelling` while Rienda looks up what was in flight."""
    return _stopped(*ending.cancel(id, actor=request.auth, reason=body.reason))


@api.post("/runs/{id}/fail", response=StoppedRun, tags=TAGS)
def fail_run(request: ApiRequest, id: int, body: Reason) -> StoppedRun:
    """The owner gives up."""
    return _stopped(*ending.fail(id, actor=request.auth, reason=body.reason))


@api.post("/runs/{id}/answer", response=RunOut, tags=TAGS)
def answer_question(request: ApiRequest, id: int, body: Answer) -> RunOut:
    steps.answer(id, body.answer, actor=request.auth, name=body.name, reason=body.reason)
    return RunOut.of(Run.objects.get(pk=id))


@api.post("/runs/{id}/accept", response=RunOut, tags=TAGS)
def accept_outcome(request: ApiRequest, id: int, body: Reason) -> RunOut:
    """Completes a run that has no verifier, or whose verifier failed."""
    return RunOut.of(ending.accept(id, actor=request.auth, reason=body.reason))


@api.post("/runs/{id}/rewind", response=RewoundRun, tags=TAGS)
def rewind_run(request: ApiRequest, id: int, body: Rewind) -> RewoundRun:
    """Later steps run again. It undoes nothing outside and restores no authority."""
    run, kept = rewinding.rewind(id, body.checkpoint, actor=request.auth, reason=body.reason)
    return RewoundRun.of(run, kept=EffectBrief.all(kept))


@api.post("/runs/{id}/migrate", response=RunOut, tags=TAGS)
def migrate_run(request: ApiRequest, id: int, body: Reason) -> RunOut:
    """Goes on under the agent's current version."""
    return RunOut.of(rewinding.migrate(id, actor=request.auth, reason=body.reason))


def _stopped(run: Run, flying: list[Effect]) -> StoppedRun:
    return StoppedRun.of(run, in_flight=EffectBrief.all(flying))
