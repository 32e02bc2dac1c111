"""Placing a halt, lifting it, and the record of past ones."""

from functools import partial
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from approvals import halts
from approvals.actions import halts as halting
from approvals.models import Halt
from approvals.pages import flight
from approvals.pages.filters import set_menu, tool_names
from runs import access, actors
from runs.models import Effect
from runs.pages.frame import PageRequest, act, page, posted
from runs.pages.lookup import name_of
from runs.pages.words import Words
from runs.paging import paginate
from runs.refusals import Invalid


class HaltForm(forms.Form):
    agent = forms.CharField(required=False, widget=forms.Select)
    tool = forms.CharField(required=False, widget=forms.Select)
    reason = Words(help_text="Everyone who sees the agent reads this, at the top of every page.")


@page
def halt_list(request: PageRequest) -> HttpResponse:
    listed = paginate(halts.visible_to(request.user).select_related("agent"), request.GET.get("cursor"))
    context = {
        "page": listed,
        "rows": [(halt, name_of(halt.by), name_of(halt.lifted_by)) for halt in listed.items],
        "admin_of_agents": set(access.agents(request.user, "admin").values_list("name", flat=True)),
    }
    return render(request, "approvals/halts.html", context)


@page("GET", "POST")
def place(request: PageRequest) -> HttpResponse:
    user = request.user
    access.require_any_admin(user)
    agents = list(access.agents(user, "admin").select_related("definition"))
    form = HaltForm(posted(request), initial=request.GET.dict())

    def show() -> HttpResponse:
        set_menu(form, "agent", [agent.name for agent in agents], "Every agent" if access.roles(user, None) else None)
        set_menu(form, "tool", tool_names(agents), "Every tool")
        return render(request, "approvals/halt.html", {"form": form, "back": "/authority"})

    def call() -> tuple[Halt, list[Effect]]:
        given = form.cleaned_data
        agent = access.agents(user).filter(name=given["agent"]).first()
        if given["agent"] and agent is None:
            raise Invalid("unknown_agent", "There is no such agent, or you may not see it.", "agent")
        return halting.halt(actor=actors.person(user), reason=given["reason"], agent=agent, tool=given["tool"])

    def done(result: Any) -> str:
        return flight.report(request, f"Halted {result[0]}.", result[1])

    return act(request, call, to="/authority", done=done, form=form, show=show) if form.is_bound else show()


@page("GET", "POST")
def lift(request: PageRequest, id: int) -> HttpResponse:
    halt = access.one(halts.visible_to(request.user).select_related("agent"), pk=id)
    access.require(request.user, halt.agent, "admin")

    def context() -> dict[str, Any]:
        held = access.of_runs(request.user, Effect).filter(state__in=["proposed", "uncertain"], reason_code="halted")
        held = held.filter(run__agent=halt.agent) if halt.agent else held
        held = held.filter(tool=halt.tool) if halt.tool else held
        waiting = held.select_related("run__agent").order_by("pk")[:20]
        return {"halt": halt, "by": name_of(halt.by), "waiting": waiting, "count": held.count()}

    done = f"The halt on {halt} is lifted."
    return flight.confirm(request, "lift", context, partial(halting.lift, id), to="/authority", done=done)
