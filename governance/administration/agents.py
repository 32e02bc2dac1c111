"""The list of agents, and what one agent is."""

from typing import Any

from django import forms
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render

from approvals.actions import policies
from approvals.policy import Policy
from governance.administration.agent_frame import agent_address, agent_page
from runs import access, registry
from runs.actions.workers import alive
from runs.models import Agent
from runs.pages.frame import PageRequest, page
from runs.paging import paginate

KINDS = {"hosted": "Hosted", "builtin": "Built in", "external": "External", "gateway": "MCP gateway"}


class Search(forms.Form):
    q = forms.CharField(label="Name", required=False, widget=forms.SearchInput)


@page
def index(request: PageRequest) -> HttpResponse:
    form, agents = Search(request.GET), access.agents(request.user).select_related("definition")
    if form.is_valid() and form.cleaned_data["q"]:
        agents = agents.filter(name__icontains=form.cleaned_data["q"])
    found = paginate(agents, request.GET.get("cursor"), newest_first=False)
    live = access.runs(request.user).filter(agent__in=found.items, finished_at=None)
    counts = dict(live.values_list("agent_id").annotate(Count("pk")).order_by())
    workers = list(alive())
    hosted = {name for worker in workers for name in worker.agents}
    rows = [
        {
            "agent": agent,
            "address": agent_address(agent.name),
            "kind": KINDS[agent.kind],
            "live": counts.get(agent.pk, 0),
            "unhosted": agent.kind == "hosted" and agent.name not in hosted,
        }
        for agent in found.items
    ]
    context = {"form": form, "page": found, "rows": rows, "administers": access.administers_any(request.user)}
    if access.roles(request.user, None):
        # They name files and quote code, and belong to no one agent.
        context["problems"] = sorted({*registry.problems, *(text for worker in workers for text in worker.problems)})
    return render(request, "administration/agents.html", context)


@page
def detail(request: PageRequest, name: str) -> HttpResponse:
    agent, context = agent_page(request.user, name, "viewer", "about")
    hosted = {worker.agents[name] for worker in alive() if name in worker.agents}
    context |= {
        "kind": KINDS[agent.kind],
        "spec": agent.spec,
        "tools": _tools(agent, policies.current(agent.pk).policy),
        "inputs": _parameters(agent.spec.get("schema")),
        "versions": agent.definitions.order_by("-pk").only("agent", "version", "digest", "created_at")[:10],
        "unhosted": agent.kind == "hosted" and agent.spec["version"] not in hosted,
    }
    return render(request, "administration/agent.html", context)


def _tools(agent: Agent, policy: Policy) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "description": tool.get("description") or "",
            "declared": tool["risk"],
            "risk": policy.risk(name, tool["risk"]),
            "denied": policy.denies(name),
            "parameters": _parameters(tool.get("schema")),
            "recovery": _recovery(agent, tool),
        }
        for name, tool in agent.spec.get("tools", {}).items()
    ]


def _recovery(agent: Agent, tool: dict[str, Any]) -> str:
    if tool["risk"] == "read":
        return ""
    who = "the agent" if agent.kind == "external" else "Rienda"
    if "reconcile" in tool.get("hooks", ()):
        return f"After a crash {who} asks the target whether it happened."
    if tool.get("idempotent"):
        return f"After a crash {who} sends it again with the same key."
    return "After a crash a person must find out whether it happened."


def _parameters(schema: Any) -> str:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return ", ".join(properties) if isinstance(properties, dict) else ""
