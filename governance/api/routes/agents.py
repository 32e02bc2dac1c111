"""Agents and their policies."""

from dataclasses import asdict
from datetime import datetime
from typing import Any, Literal, Self

from django.http import HttpResponse
from ninja import Query
from pydantic import BaseModel, Field

from approvals import policy_file
from approvals.actions import policies
from approvals.policy import Policy
from governance.api import bodies, callers, lists
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.shapes import EffectBrief, Shape
from runs import access
from runs.models import Agent
from runs.refusals import Invalid

TAGS = ["Agents"]
TOML = "application/toml"
_TEXT = {"schema": {"type": "string"}}
_POLICY_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/VersionedPolicy"}}, TOML: _TEXT},
    }
}


class AgentOut(Shape):
    name: str
    kind: str
    version: str
    description: str
    owner: str | None = Field(description="Owns the runs that the agent's own token starts.")
    input_schema: dict[str, Any]
    tools: list[dict[str, Any]] = Field(description="Each has `name`, `description`, `schema` and its declared `risk`.")
    verifier: bool
    created_at: datetime

    @classmethod
    def of(cls, agent: Agent) -> Self:
        spec = agent.spec
        return cls.copying(
            agent,
            owner=agent.owner.username if agent.owner else None,
            input_schema=spec["schema"],
            tools=[{"name": name} | tool for name, tool in spec["tools"].items()],
            **{name: spec[name] for name in ("version", "description", "verifier")},
        )


class VersionedPolicy(Policy):
    version: int | None = Field(None, description="If you send it back, a policy saved since then gives 409.")


class Difference(BaseModel):
    effect: EffectBrief
    before: dict[str, Any]
    after: dict[str, Any]


class Preview(BaseModel):
    compared: int
    differences: list[Difference]


def seen(request: ApiRequest, name: str) -> Agent:
    return access.one(access.agents(request.auth).select_related("definition", "owner"), name=name)


@api.get("/agents", response=lists.Page[AgentOut], tags=TAGS)
def list_agents(request: ApiRequest, query: Query[lists.Paging]) -> Any:
    return query.page(access.agents(request.auth).select_related("definition", "owner"), AgentOut.of)


@api.get("/agents/{name}", response=AgentOut, tags=TAGS)
def get_agent(request: ApiRequest, name: str) -> AgentOut:
    return AgentOut.of(seen(request, name))


@api.get(
    "/agents/{name}/policy",
    response=VersionedPolicy,
    auth=callers.people_only,
    tags=TAGS,
    openapi_extra={"responses": {200: {"content": {TOML: _TEXT}}}},
)
def get_policy(request: ApiRequest, name: str, format: Literal["json", "toml"] = "json") -> HttpResponse:
    """Version 0 is the default policy. `PUT` takes what this gives."""
    current = policies.current(seen(request, name).pk)
    if format == "toml" or request.headers.get("Accept") == TOML:
        return HttpResponse(policy_file.write(current.policy), f"{TOML}; charset=utf-8")
    return _shown(request, current)


@api.put("/agents/{name}/policy", response=VersionedPolicy, tags=TAGS, openapi_extra=_POLICY_BODY)
def put_policy(request: ApiRequest, name: str) -> HttpResponse:
    """Replaces the whole policy, given as JSON or as a TOML file. What is left out goes back to its default."""
    agent, policy, version = _sent(request, name)
    return _shown(request, policies.save(agent, policy, actor=request.auth, based_on=version))


@api.post("/agents/{name}/policy/preview", response=Preview, tags=TAGS, openapi_extra=_POLICY_BODY)
def preview_policy(request: ApiRequest, name: str) -> Preview:
    """Which of the agent's latest effects this policy would have decided differently. It saves nothing."""
    agent, policy, _ = _sent(request, name)
    compared, found = policies.preview(agent, policy, actor=request.auth)
    differences = [
        Difference(effect=EffectBrief.all([each.effect])[0], before=asdict(each.before), after=asdict(each.after))
        for each in found
    ]
    return Preview(compared=compared, differences=differences)


def _shown(request: ApiRequest, current: policies.Current) -> HttpResponse:
    """The agent's settings in full. In tools and rules only what was set, since some conditions take no null."""
    content = Policy().model_dump(mode="json") | policy_file.document(current.policy)
    return api.create_response(request, {"version": current.version} | content, status=200)


def _sent(request: ApiRequest, name: str) -> tuple[Agent, Policy, int | None]:
    agent = seen(request, name)
    access.require(request.auth, agent, "admin")
    tools = agent.spec["tools"]
    # No TOML file begins with a brace, and many clients state a content type without being asked.
    if not request.body.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        if not request.body.strip():
            raise Invalid("invalid_policy", "The body is empty. For the default policy, send {}.")
        return agent, policy_file.read(request.body, tools), None
    policy_file.decode(request.body)
    document = bodies.document(request)
    version = document.pop("version", None)
    if version is not None and type(version) is not int:
        raise Invalid("invalid_policy", "version should be a whole number, without quotes.", "version")
    return agent, policy_file.from_document(document, tools), version
