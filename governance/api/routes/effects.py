"""Effects, and what a person can do about one."""

from typing import Any, Literal

from django.db.models import Exists, OuterRef, QuerySet
from ninja import Query, Status
from pydantic import Field, StrictInt

from approvals.actions import rewinding
from approvals.models import Vote
from governance.api import lists
from governance.api.bodies import Body, Reason
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.routes import runs
from governance.api.shapes import EffectOut, RunOut
from governance.external.actions.effects import poll
from governance.external.shapes import OwnEffect
from runs import access, actors
from runs.actions import findings
from runs.models import Attempt, Effect

TAGS = ["Effects"]
State = Literal["proposed", "started", "succeeded", "failed", "denied", "withdrawn", "uncertain", "conflict"]


class EffectFilters(lists.AcrossRuns):
    tool: str | None = None
    state: State | None = None
    name: str | None = None
    actor: str | None = Field(None, description="Who started it, or voted on it.")


class Finding(Body):
    attempt: StrictInt = Field(description="The attempt that you looked into.")
    outcome: Literal["applied", "not_applied"]
    note: str = ""
    result: Any = Field(None, description="What the agent receives, if it applied.")


@api.get("/effects", response=lists.Page[EffectOut], tags=TAGS)
def list_effects(request: ApiRequest, query: Query[EffectFilters]) -> Any:
    """Newest first."""
    return _page(access.of_runs(request.auth, Effect).select_related("run"), query, "newest")


@api.get("/runs/{id}/effects", response=lists.Page[EffectOut], tags=TAGS)
def list_run_effects(request: ApiRequest, id: int, query: Query[EffectFilters]) -> Any:
    return _page(runs.seen(request, id).effects.all(), query, "oldest")


@api.get("/effects/{id}", response=OwnEffect | EffectOut, tags=TAGS)
def get_effect(request: ApiRequest, id: int) -> EffectOut:
    """An external agent that asks about its own effect gets an up-to-the-moment answer, with `advice`."""
    effect = access.one(access.of_runs(request.auth, Effect).select_related("run"), pk=id)
    if request.auth.kind == "agent" and effect.executor == "agent":
        return OwnEffect.shown(poll(id, actor=request.auth))
    return EffectOut.of(effect)


@api.post("/effects/{id}/resolve", response=EffectOut, tags=TAGS)
def resolve_effect(request: ApiRequest, id: int, body: Finding) -> EffectOut:
    """A person's finding about an uncertain or conflicting effect. After `not_applied` it may be sent again."""
    return EffectOut.of(findings.resolve(id, actor=request.auth, **dict(body)))


@api.post("/effects/{id}/look_again", response=EffectOut, tags=TAGS)
def look_again(request: ApiRequest, id: int, body: Reason) -> EffectOut:
    """Has a worker ask the target once more."""
    return EffectOut.of(findings.look_again(id, actor=request.auth, reason=body.reason))


@api.post("/effects/{id}/undo", response={201: RunOut}, tags=TAGS)
def undo_effect(request: ApiRequest, id: int, body: Reason) -> Status[RunOut]:
    """Starts a run whose one effect reverses this one, under its own lease and approval."""
    return Status(201, RunOut.of(rewinding.undo(id, actor=request.auth, reason=body.reason)))


def _page(rows: QuerySet[Effect], query: EffectFilters, first: str) -> dict[str, Any]:
    rows = lists.where(query.narrowed(rows, "created_at"), tool=query.tool, state=query.state, name=query.name)
    if query.actor is not None:
        started = Attempt.objects.filter(effect=OuterRef("pk"), by__in=actors.spellings(query.actor))
        voter = query.actor.removeprefix("person:")
        rows = rows.filter(
            Exists(started) | Exists(Vote.objects.filter(approval__effect=OuterRef("pk"), user__username=voter))
        )
    return query.page(rows, lambda effect: EffectOut.of(effect, whole=False), first)
