"""Stopping a tool, an agent or everything."""

from typing import Any, Literal

from ninja import Query, Status
from pydantic import Field

from approvals.actions import halts
from approvals.halts import visible_to
from governance.api import lists
from governance.api.authority_shapes import HaltOut
from governance.api.bodies import Body, Reason
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.routes import agents
from governance.api.shapes import EffectBrief, InFlight

TAGS = ["Halts"]


class HaltFilters(lists.Paging):
    state: Literal["holding", "lifted", "all"] = "holding"


class NewHalt(Body):
    reason: str
    agent: str | None = Field(None, description="Without it, every agent: that needs an admin of everything.")
    tool: str | None = Field(None, description="Without it, every tool.")


class PlacedHalt(HaltOut):
    in_flight: InFlight


@api.get("/halts", response=lists.Page[HaltOut], tags=TAGS)
def list_halts(request: ApiRequest, query: Query[HaltFilters]) -> Any:
    """Newest first."""
    holding = {"holding": True, "lifted": False}.get(query.state)
    rows = lists.where(visible_to(request.auth).select_related("agent"), lifted_at__isnull=holding)
    return query.page(rows, HaltOut.of, "newest")


@api.post("/halts", response={201: PlacedHalt}, tags=TAGS)
def place_halt(request: ApiRequest, body: NewHalt) -> Status[PlacedHalt]:
    """Once this answers, no effect that it covers starts."""
    agent = agents.seen(request, body.agent) if body.agent else None
    halt, flying = halts.halt(actor=request.auth, reason=body.reason, agent=agent, tool=body.tool or "")
    return Status(201, PlacedHalt.of(halt, in_flight=EffectBrief.all(flying)))


@api.post("/halts/{id}/lift", response=HaltOut, tags=TAGS)
def lift_halt(request: ApiRequest, id: int, body: Reason) -> HaltOut:
    return HaltOut.of(halts.lift(id, actor=request.auth, reason=body.reason))
