"""The filters that the inbox and the authority page keep in their address."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import Q

from runs import access
from runs.models import Agent
from runs.refusals import Invalid
from runs.visible import visible


class AgentFilters(forms.Form):
    """A name that matches nothing is an empty list, never an error: it may be hidden rather than misspelt."""

    agent = forms.CharField(required=False, max_length=200, widget=forms.Select)
    tool = forms.CharField(required=False, max_length=200, widget=forms.Select)

    def chosen(self) -> dict[str, Any]:
        if not self.is_valid():
            name, errors = next(iter(self.errors.items()))
            raise Invalid("invalid_filter", f"The filter “{name}” in the address cannot be used. {errors[0]}", name)
        return self.cleaned_data

    def offer(self, user: User) -> list[Agent]:
        """Fill the menus from the agents that this person sees, or sees a live run of."""
        shared = access.runs(user).filter(finished_at=None).values("agent_id")
        seen = Agent.objects.filter(Q(pk__in=access.agents(user)) | Q(pk__in=shared))
        agents = list(seen.select_related("definition").order_by("name"))
        set_menu(self, "agent", [agent.name for agent in agents], "All")
        set_menu(self, "tool", tool_names(agents), "All")
        return agents


def tool_names(agents: Iterable[Agent]) -> set[str]:
    return {name for agent in agents for name in agent.spec.get("tools", ())}


def set_menu(form: forms.Form, name: str, values: Iterable[str], blank: str | None) -> None:
    """Whatever was asked for stays chosen, so that the menu never shows something other than what applies."""
    options = sorted({*values, form[name].value() or ""} - {""})
    form.fields[name].widget.choices = [*([("", blank)] if blank else []), *((one, visible(one)) for one in options)]
