"""The pages that define and edit a built-in agent."""

from django.http import HttpResponse
from django.shortcuts import render

from governance.builtin import definitions
from governance.builtin.actions import define_agent
from governance.builtin.forms import AgentForm
from runs import access
from runs.actors import person
from runs.models import Agent
from runs.pages.frame import PageRequest, act, page
from runs.refusals import Conflict


@page("GET", "POST")
def new_agent(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    return _editor(request, None)


@page("GET", "POST")
def edit_agent(request: PageRequest, name: str) -> HttpResponse:
    agent = access.one(access.agents(request.user), name=name)
    access.require(request.user, agent, "admin")
    if agent.kind != "builtin":
        raise Conflict("not_builtin", f"{name} is defined by its own code, so it cannot be edited here.")
    return _editor(request, agent)


def _editor(request: PageRequest, agent: Agent | None) -> HttpResponse:
    saved = definitions.config_of(agent) if agent else None
    version = int(agent.spec["version"]) if agent else 0
    may_widen = bool(access.roles(request.user, None))
    typed = request.POST.copy() if request.method == "POST" else None
    form = AgentForm(typed, saved, version, may_widen=may_widen)

    def show() -> HttpResponse:
        groups, gone = form.groups()
        context = {"agent": agent, "form": form, "groups": groups, "gone": gone, "may_widen": may_widen}
        return render(request, "builtin/agent.html", context | {"version": version})

    def save() -> Agent:
        name, seen = (agent.name, form.cleaned_data["version"]) if agent else (form.cleaned_data["name"], 0)
        # If this is refused as stale, the admin has been told, and saving again goes through.
        form.data["version"] = str(version)  # type: ignore[index]
        return define_agent(name, form.config, actor=person(request.user), version=seen)

    def done(made: Agent) -> str:
        if agent is None:
            return f"{made.name} is ready for its first run."
        if made.spec["version"] == str(version):
            return "Nothing was changed."
        return f"Saved as version {made.spec['version']}. Runs that have started keep their version."

    if typed is None:
        return show()
    return act(request, save, to=lambda made: f"/agents/{made.name}", done=done, form=form, show=show)
