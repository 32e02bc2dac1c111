"""The pages of tokens: a person's own, an agent's, and for an admin of everything all that work."""

from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.http import url_has_allowed_host_and_scheme

from governance.accounts.actions import tokens
from governance.accounts.models import Token
from governance.administration.agent_frame import agent_page
from runs import access, clock
from runs.actors import person
from runs.models import Agent
from runs.pages.frame import PageRequest, act, page, posted
from runs.paging import paginate


class NewToken(forms.Form):
    label = forms.CharField(label="What it is for", max_length=100)
    days = forms.TypedChoiceField(
        label="Expires",
        coerce=int,
        initial=90,
        choices=[
            (1, "In a day"),
            (7, "In a week"),
            (30, "In 30 days"),
            (90, "In 90 days"),
            (365, "In a year"),
            (0, "Never"),
        ],
    )


@page("GET", "POST")
def own(request: PageRequest) -> HttpResponse:
    return _holder_page(request, request.user, "administration/tokens.html", {})


@page("GET", "POST")
def of_agent(request: PageRequest, name: str) -> HttpResponse:
    agent, context = agent_page(request.user, name, "admin", "tokens")
    return _holder_page(request, agent, "administration/agent_tokens.html", context)


@page
def everyone(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    live = tokens.managed_by(person(request.user)).filter(revoked_at=None).exclude(expires_at__lte=clock.now())
    return render(request, "administration/all_tokens.html", listed(request, live))


@page("POST")
def revoke(request: PageRequest, id: int) -> HttpResponse:
    back = request.POST.get("back", "")
    return act(
        request,
        lambda: tokens.revoke(id, actor=person(request.user)),
        to=back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else "/tokens",
        done=lambda token: f"The token that ends in {token.ending} is revoked.",
    )


def listed(request: PageRequest, rows: QuerySet[Token]) -> dict[str, Any]:
    """What `administration/token_table.html` needs."""
    found, now = paginate(rows, request.GET.get("cursor")), clock.now()
    return {"page": found, "tokens": [(token, token.standing(now)) for token in found.items]}


def _holder_page(request: PageRequest, holder: User | Agent, template: str, context: dict[str, Any]) -> HttpResponse:
    """A new token is shown in the reply to the POST, since a redirect would have to store it somewhere."""
    actor, form = person(request.user), NewToken(posted(request))

    def show(**more: Any) -> HttpResponse:
        rows = tokens.managed_by(actor).filter(**{"agent" if isinstance(holder, Agent) else "user": holder})
        return render(request, template, context | listed(request, rows) | {"form": form} | more)

    if not form.is_bound:
        return show()
    issued: list[tokens.Issued] = []

    def issue() -> None:
        lifetime = timedelta(days=form.cleaned_data["days"]) or None
        issued.append(tokens.issue(holder, actor=actor, label=form.cleaned_data["label"], lifetime=lifetime))

    refused = act(request, issue, to=request.path, form=form, show=show)
    return show(form=NewToken(), secret=issued[0].secret, site=settings.RIENDA_URL) if issued else refused
