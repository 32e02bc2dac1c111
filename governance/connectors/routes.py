"""Connections over the API. No route here contacts a system or starts a program."""

from typing import Any

from ninja import Query, Status
from pydantic import BaseModel, Field, StrictInt

from governance.api import callers, lists
from governance.api.bodies import Body
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.connectors import actions, summaries
from runs import access
from runs.models import Connection

TAGS = ["Connections"]


class Variable(Body):
    env: str


class ConnectionIn(Body):
    kind: str
    address: str = ""
    settings: dict[str, Any] = {}
    secrets: dict[str, str | Variable | None] = Field({}, description="Null removes one. Those not named are kept.")
    version: StrictInt | None = Field(None, description="The version that you read, or 0 to insist on a new name.")


class ConnectionOut(BaseModel):
    name: str
    kind: str
    address: str
    settings: dict[str, Any]
    secrets: dict[str, Any] = Field(description='For each, "saved" or the variable that it comes from.')
    version: int
    test: dict[str, Any] | None


class WholeConnection(ConnectionOut):
    tools: list[dict[str, Any]]
    catalog: dict[str, Any]


@api.get("/connections", response=lists.Page[ConnectionOut], auth=callers.people_only, tags=TAGS)
def list_connections(request: ApiRequest, query: Query[lists.Paging]) -> dict[str, Any]:
    access.require(request.auth, None, "admin")
    return query.page(Connection.objects.all(), summaries.connection)


@api.get("/connections/{name}", response=WholeConnection, auth=callers.people_only, tags=TAGS)
def get_connection(request: ApiRequest, name: str) -> dict[str, Any]:
    return summaries.whole(actions.find(name, actor=request.auth))


@api.put("/connections/{name}", response={201: ConnectionOut, 200: ConnectionOut}, auth=callers.people_only, tags=TAGS)
def put_connection(request: ApiRequest, name: str, body: ConnectionIn) -> Status[dict[str, Any]]:
    """Add a connection, or replace its address and settings."""
    known = Connection.objects.filter(name=name).exists()
    row = actions.save_connection(name, **body.model_dump(), actor=request.auth)
    return Status(200 if known else 201, summaries.connection(row))


@api.delete("/connections/{name}", response={204: None}, auth=callers.people_only, tags=TAGS)
def delete_connection(request: ApiRequest, name: str) -> Status[None]:
    actions.delete_connection(name, actor=request.auth)
    return Status(204, None)
