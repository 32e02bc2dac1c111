"""Who holds which role on an agent, or on one run."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group, User
from django.http import HttpResponse
from django.shortcuts import render

from governance.accounts.actions import roles
from governance.administration import holdings
from governance.administration.agent_frame import agent_page
from runs import access
from runs.actors import person
from runs.models import Agent, Run
from runs.pages.frame import PageRequest, act, page
from runs.pages.lookup import visible_run


class RoleForm(forms.Form):
    holder = forms.ChoiceField(label="Person or group")
    role = forms.ChoiceField(
        widget=forms.RadioSelect,
        choices=[(role, f"{role.capitalize()}: {meaning}") for role, meaning in holdings.MEANINGS.items()],
    )

    def __init__(self, data: Any = None, *, deactivated_too: bool = False) -> None:
        super().__init__(data)
        people = User.objects.order_by("username").filter(**{} if deactivated_too else {"is_active": True})
        kinds: dict[str, list[Any]] = {"Groups": list(Group.objects.order_by("name")), "People": list(people)}
        self.holders = {holdings.key_of(holder): holder for holders in kinds.values() for holder in holders}
        listed = [(kind, [(holdings.key_of(it), str(it)) for it in found]) for kind, found in kinds.items() if found]
        self.fields["holder"].choices = [("", "Choose…"), *listed]  # type: ignore[attr-defined]

    def clean_holder(self) -> User | Group:
        holder: User | Group = self.holders[self.cleaned_data["holder"]]
        return holder


@page("GET", "POST")
def of_agent(request: PageRequest, name: str) -> HttpResponse:
    agent, context = agent_page(request.user, name, "admin", "access")
    return _page(request, agent, "administration/agent_access.html", context)


@page("GET", "POST")
def of_run(request: PageRequest, id: int) -> HttpResponse:
    run = visible_run(request, id)
    access.require(request.user, run, "admin")
    inherited = holdings.on(run.agent) if "admin" in access.roles(request.user, run.agent) else None
    return _page(request, run, "administration/run_access.html", {"run": run, "inherited": inherited})


def _page(request: PageRequest, target: Agent | Run, template: str, context: dict[str, Any]) -> HttpResponse:
    def show(form: RoleForm) -> HttpResponse:
        return render(request, template, context | {"form": form, "holdings": holdings.on(target)})

    if request.method != "POST":
        return show(RoleForm())
    removing = "remove" in request.POST
    form = RoleForm(request.POST, deactivated_too=removing)
    action, said = (roles.remove, "no longer has") if removing else (roles.grant, "has")
    return act(
        request,
        lambda: action(target=target, actor=person(request.user), **form.cleaned_data),
        # They may have just given up their own role.
        to=lambda _: request.path if "admin" in access.roles(request.user, target) else "/agents",
        done=lambda _: f"{form.cleaned_data['holder']} {said} the {form.cleaned_data['role']} role.",
        form=form,
        show=lambda: show(form),
    )
