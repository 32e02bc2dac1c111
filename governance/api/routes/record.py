"""What runs have done: checkpoints, steps, artifacts, events and receipts."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import FileResponse, HttpResponse
from ninja import Query
from pydantic import BaseModel, Field

from governance.api import lists
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.routes import runs
from governance.api.shapes import ArtifactOut, CheckpointOut, EventOut, StepOut
from runs import access, actors, keys
from runs.models import Artifact, Event, Receipt
from runs.pages.artifacts import content_of, file_name
from runs.refusals import Refusal

TAGS = ["Record"]
BYTES = "application/octet-stream"


class NoReceipt(Refusal):
    status = 404


class EventFilters(lists.AcrossRuns):
    kind: str | None = Field(None, description="Such as `lease.revoked`, or `lease` for all of that family.")
    tool: str | None = None
    actor: str | None = None
    state: runs.State | None = Field(None, description="The state that the event's run is in now.")


class ArtifactFilters(lists.Paging):
    sha256: str | None = None


class Keys(BaseModel):
    current: str = Field(description="The Ed25519 public key that signs now, in hexadecimal.")
    retired: list[str] = Field(description="Those that signed earlier receipts, oldest first.")


@api.get("/runs/{id}/checkpoints", response=lists.Page[CheckpointOut], tags=TAGS)
def list_checkpoints(request: ApiRequest, id: int, query: Query[lists.Paging]) -> Any:
    return query.page(runs.seen(request, id).checkpoints.all(), CheckpointOut.of)


@api.get("/runs/{id}/steps", response=lists.Page[StepOut], tags=TAGS)
def list_steps(request: ApiRequest, id: int, query: Query[lists.Paging]) -> Any:
    """Every named call that is not an effect: steps, reads, timers and questions."""
    return query.page(runs.seen(request, id).steps.all(), StepOut.of)


@api.get("/runs/{id}/artifacts", response=lists.Page[ArtifactOut], tags=TAGS)
def list_artifacts(request: ApiRequest, id: int, query: Query[ArtifactFilters]) -> Any:
    return query.page(lists.where(runs.seen(request, id).artifacts.all(), sha256=query.sha256), ArtifactOut.of)


@api.get("/artifacts/{id}", response=ArtifactOut, tags=TAGS)
def get_artifact(request: ApiRequest, id: int) -> ArtifactOut:
    return ArtifactOut.of(access.one(access.of_runs(request.auth, Artifact), pk=id))


@api.get(
    "/artifacts/{id}/content",
    tags=TAGS,
    openapi_extra={"responses": {200: {"content": {BYTES: {"schema": {"type": "string", "format": "binary"}}}}}},
)
def download_artifact(request: ApiRequest, id: int) -> FileResponse:
    """The file, once it has been checked against its hash."""
    artifact = access.one(access.of_runs(request.auth, Artifact), pk=id)
    content = content_of(artifact)
    # An agent chose its name and type, so neither may reach a header as it is.
    return FileResponse(content, as_attachment=True, filename=file_name(artifact.name), content_type=BYTES)


@api.get("/runs/{id}/events", response=lists.Page[EventOut], tags=TAGS)
def list_run_events(request: ApiRequest, id: int, query: Query[EventFilters]) -> Any:
    return _page(runs.seen(request, id).events.all(), query, "oldest")


@api.get("/events", response=lists.Page[EventOut], tags=TAGS)
def list_events(request: ApiRequest, query: Query[EventFilters]) -> Any:
    """Newest first. Changes to an agent are shown to its admins, and the rest to the deployment's."""
    return _page(access.events(request.auth), query, "newest")


@api.get("/runs/{id}/receipt", response=dict[str, Any], tags=TAGS)
def get_receipt(request: ApiRequest, id: int) -> HttpResponse:
    """The signed receipt with the run's events and the public key, for `rienda verify`. 404 until the run finishes."""
    run = runs.seen(request, id)
    receipt = Receipt.objects.filter(run=run).first()
    if receipt is None:
        raise NoReceipt("no_receipt", f"The run is {run.state}. It gets its receipt when it finishes.", state=run.state)
    return api.create_response(request, receipt.document(), status=200)


@api.get("/keys", response=Keys, tags=TAGS)
def list_signing_keys(request: ApiRequest) -> Keys:
    *retired, current = keys.public_keys()
    return Keys(current=current, retired=retired)


def _page(rows: QuerySet[Event], query: EventFilters, first: str) -> dict[str, Any]:
    rows = lists.where(
        query.narrowed(rows, "at", "agent__name").select_related("agent"),
        tool=query.tool,
        actor__in=query.actor and actors.spellings(query.actor),
        run__state=query.state,
    )
    if query.kind is not None:
        rows = rows.filter(Q(kind=query.kind.lower()) | Q(kind__startswith=f"{query.kind.lower()}."))
    return query.page(rows, EventOut.of, first)
