"""The page that registers an agent which runs elsewhere, or edits one."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from governance.builtin.forms import tool_groups
from governance.external.actions import registering
from governance.external.forms import ExternalForm, GatewayForm
from runs import access
from runs.actors import person
from runs.models import Agent
from runs.pages.frame import PageRequest, act, page, posted
from runs.refusals import Conflict


@page("GET", "POST")
def register(request: PageRequest) -> HttpResponse:
    """`agent` names one to edit, and `kind=gateway` chooses the other form."""
    agent = access.one(access.agents(request.user), name=request.GET["agent"]) if request.GET.get("agent") else None
    access.require(request.user, agent, "admin")
    if agent is not None and not agent.calls_in:
        raise Conflict("wrong_kind", f"Rienda runs {agent.name} itself, so it is not registered here.")
    kind = agent.kind if agent else "gateway" if request.GET.get("kind") == "gateway" else "external"
    typed = posted(request)
    form = (GatewayForm if kind == "gateway" else ExternalForm)(typed, agent, request.user.username)

    def show() -> HttpResponse:
        context: dict[str, Any] = {"agent": agent, "form": form, "gateway": kind == "gateway", "own": kind != "gateway"}
        if kind == "gateway":
            may_widen = bool(access.roles(request.user, None))
            allowed = None if may_widen or agent is None else agent.spec["config"]["tools"]
            groups, gone = tool_groups(set(form["tools"].value() or ()), allowed)
            context |= {"groups": groups, "gone": gone, "may_widen": may_widen}
        return render(request, "external/register.html", context)

    def save() -> Agent:
        name, owner = agent.name if agent else form.cleaned_data["name"], form.cleaned_data["owner"]
        return registering.register(name, kind, form.config, actor=person(request.user), owner=owner, new=not agent)[0]

    if typed is None:
        return show()
    if agent is not None:
        done = "Saved. Runs that have started keep their version."
        return act(request, save, to=f"/agents/{agent.name}", done=done, form=form, show=show)
    done = "Registered. Now make the token that it will call with."
    return act(request, save, to=lambda made: f"/agents/{made.name}/tokens", done=done, form=form, show=show)
