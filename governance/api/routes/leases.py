"""Listing, issuing, renewing and revoking leases."""

from datetime import datetime
from typing import Any, Literal

from django.db.models import F, Q, QuerySet
from ninja import Query, Status
from pydantic import BaseModel, Field

from approvals import leasing
from approvals.actions import leases
from approvals.models import Lease
from governance.api import lists
from governance.api.authority_shapes import LeaseOut
from governance.api.bodies import Reason
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.routes import agents, runs
from governance.api.shapes import EffectBrief, InFlight
from runs import access, actors, clock
from runs.models import Effect

TAGS = ["Leases"]


class LeaseFilters(lists.AcrossRuns):
    tool: str | None = None
    state: Literal["live", "lapsed", "spent", "revoked", "ended"] | None = None
    actor: str | None = Field(None, description="Who issued, renewed or revoked it.")


class NewLease(Reason, leases.Terms):
    """With no `resources` it has the contract's, and with no `seconds` the policy's."""


class RevokedLease(LeaseOut):
    in_flight: InFlight


class Revoked(BaseModel):
    leases: list[LeaseOut]
    in_flight: InFlight


@api.get("/leases", response=lists.Page[LeaseOut], tags=TAGS)
def list_leases(request: ApiRequest, query: Query[LeaseFilters]) -> Any:
    """Newest first."""
    return _page(access.of_runs(request.auth, Lease), query, "newest")


@api.get("/runs/{id}/leases", response=lists.Page[LeaseOut], tags=TAGS)
def list_run_leases(request: ApiRequest, id: int, query: Query[LeaseFilters]) -> Any:
    return _page(runs.seen(request, id).leases.all(), query, "oldest")


@api.post("/runs/{id}/leases", response={201: LeaseOut}, tags=TAGS)
def issue_lease(request: ApiRequest, id: int, body: NewLease) -> Status[LeaseOut]:
    """An admin's own lease, which is also the only way back from a revoke."""
    lease = leases.issue(id, body.model_dump(exclude={"reason"}), actor=request.auth, reason=body.reason)
    return Status(201, LeaseOut.of(lease, clock.now()))


@api.get("/leases/{id}", response=LeaseOut, tags=TAGS)
def get_lease(request: ApiRequest, id: int) -> LeaseOut:
    return LeaseOut.of(access.one(access.of_runs(request.auth, Lease), pk=id), clock.now())


@api.post("/leases/{id}/renew", response=LeaseOut, tags=TAGS)
def renew_lease(request: ApiRequest, id: int, body: Reason) -> LeaseOut:
    return LeaseOut.of(leases.renew(id, actor=request.auth, reason=body.reason), clock.now())


@api.post("/leases/{id}/revoke", response=RevokedLease, tags=TAGS)
def revoke_lease(request: ApiRequest, id: int, body: Reason) -> RevokedLease:
    """Bars the run from the lease's tools until an admin issues another."""
    lease, flying = leases.revoke(id, actor=request.auth, reason=body.reason)
    return RevokedLease.of(lease, clock.now(), in_flight=EffectBrief.all(flying))


@api.post("/runs/{id}/revoke", response=Revoked, tags=TAGS)
def revoke_run_leases(request: ApiRequest, id: int, body: Reason) -> Revoked:
    return _revoked(*leases.revoke_run(id, actor=request.auth, reason=body.reason))


@api.post("/agents/{name}/revoke", response=Revoked, tags=TAGS)
def revoke_agent_leases(request: ApiRequest, name: str, body: Reason) -> Revoked:
    """Of the runs that exist now. A halt stops later ones too."""
    return _revoked(*leases.revoke_agent(agents.seen(request, name), actor=request.auth, reason=body.reason))


def _revoked(ended: list[Lease], flying: list[Effect]) -> Revoked:
    return Revoked(leases=LeaseOut.all(ended), in_flight=EffectBrief.all(flying))


def _page(rows: QuerySet[Lease], query: LeaseFilters, first: str) -> dict[str, Any]:
    now = clock.now()
    rows = query.narrowed(rows, "issued_at").select_related("issuer", "renewer")
    if query.tool is not None:
        rows = leasing.for_tool(rows, query.tool)
    if query.state is not None:
        rows = rows.filter(_standing(query.state, now))
    if query.actor is not None:
        name = query.actor.removeprefix("person:")
        revoker = Q(ended_by__in=actors.spellings(query.actor), revoked_position__isnull=False)
        rows = rows.filter(Q(issuer__username=name) | Q(renewer__username=name) | revoker)
    return query.page(rows, lambda lease: LeaseOut.of(lease, now), first)


def _standing(state: str, now: datetime) -> Q:
    """What `Lease.standing` says, as a filter."""
    room = Q(ended_at=None) & (Q(max_uses=None) | Q(uses__lt=F("max_uses")))
    return {
        "revoked": Q(revoked_position__isnull=False),
        "ended": Q(revoked_position=None, ended_at__isnull=False),
        "spent": Q(ended_at=None, uses__gte=F("max_uses")),
        "lapsed": room & Q(expires_at__lte=now),
        "live": room & Q(expires_at__gt=now),
    }[state]
