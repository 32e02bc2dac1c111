"""Deciding approvals, and taking back approvals and scopes."""

from typing import Any, Literal

from django.db.models import Q
from ninja import Query
from pydantic import Field

from approvals import inbox
from approvals.actions import decisions
from approvals.models import Approval, Scope
from approvals.scopes import ScopeTerms
from governance.api import lists
from governance.api.authority_shapes import ApprovalOut, ScopeOut
from governance.api.bodies import Body, Reason
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.shapes import EffectBrief, InFlight
from runs import access, clock

TAGS = ["Approvals"]


class ApprovalFilters(lists.AcrossRuns):
    state: Literal["pending", "approved", "used", "denied", "void", "expired", "withdrawn"] | None = None
    tool: str | None = None
    effect: lists.Id | None = None
    mine: bool = Field(False, description="Only those that wait for the caller's vote.")


class ScopeFilters(lists.AcrossRuns):
    tool: str | None = None


class Consent(Body):
    review_digest: str = Field(description="From the approval as you read it. A stale one gives 409.")
    note: str = ""
    arguments: dict[str, Any] | None = Field(None, description="In place of the agent's, whole. Earlier votes go.")
    scope: ScopeTerms | None = Field(None, description="Also covers later effects of this run and tool.")


class Denial(Body):
    reason: str = Field(description="The agent receives it.")
    review_digest: str | None = Field(None, description="Not needed: a refusal cannot be stale.")


class WithdrawnScope(ScopeOut):
    in_flight: InFlight


@api.get("/approvals", response=lists.Page[ApprovalOut], tags=TAGS)
def list_approvals(request: ApiRequest, query: Query[ApprovalFilters]) -> Any:
    """Oldest first."""
    now = clock.now()
    rows = inbox.approvals(request.auth.person, now) if query.mine else access.of_runs(request.auth, Approval)
    rows = lists.where(query.narrowed(rows, "requested_at"), tool=query.tool, effect_id=query.effect)
    overdue = Approval.overdue(now)
    if query.state is not None:
        rows = rows.filter(
            Q(state="expired") | overdue if query.state == "expired" else Q(state=query.state) & ~overdue
        )
    found = query.rows(rows)
    return {"items": ApprovalOut.all(found.items), "next": found.next}


@api.get("/approvals/{id}", response=ApprovalOut, tags=TAGS)
def get_approval(request: ApiRequest, id: int) -> ApprovalOut:
    return _shown(access.one(access.of_runs(request.auth, Approval), pk=id))


@api.post("/approvals/{id}/approve", response=ApprovalOut, tags=TAGS)
def approve(request: ApiRequest, id: int, body: Consent) -> ApprovalOut:
    """One vote. The approval stays `pending` until its quorum is reached."""
    given = dict(body) | body.model_dump(mode="json", include={"scope"})
    return _shown(decisions.approve(id, actor=request.auth, **given))


@api.post("/approvals/{id}/deny", response=ApprovalOut, tags=TAGS)
def deny(request: ApiRequest, id: int, body: Denial) -> ApprovalOut:
    """One reviewer's refusal decides, whatever the quorum."""
    return _shown(decisions.deny(id, actor=request.auth, reason=body.reason))


@api.post("/approvals/{id}/withdraw", response=ApprovalOut, tags=TAGS)
def withdraw_approval(request: ApiRequest, id: int, body: Reason) -> ApprovalOut:
    """Takes back an approval that has not been used. Reviewers are asked again."""
    return _shown(decisions.withdraw(id, actor=request.auth, reason=body.reason))


@api.get("/scopes", response=lists.Page[ScopeOut], tags=TAGS)
def list_scopes(request: ApiRequest, query: Query[ScopeFilters]) -> Any:
    """Newest first."""
    now = clock.now()
    rows = lists.where(query.narrowed(access.of_runs(request.auth, Scope), "created_at"), tool=query.tool)
    return query.page(rows, lambda scope: ScopeOut.of(scope, now), "newest")


@api.get("/scopes/{id}", response=ScopeOut, tags=TAGS)
def get_scope(request: ApiRequest, id: int) -> ScopeOut:
    return ScopeOut.of(access.one(access.of_runs(request.auth, Scope), pk=id), clock.now())


@api.post("/scopes/{id}/withdraw", response=WithdrawnScope, tags=TAGS)
def withdraw_scope(request: ApiRequest, id: int, body: Reason) -> WithdrawnScope:
    scope, flying = decisions.withdraw_scope(id, actor=request.auth, reason=body.reason)
    return WithdrawnScope.of(scope, clock.now(), in_flight=EffectBrief.all(flying))


def _shown(approval: Approval) -> ApprovalOut:
    return ApprovalOut.all([approval])[0]
