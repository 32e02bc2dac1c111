"""The pages of people. An agent's admin may look, to know whom to give a role; an admin of everything may change."""

from collections.abc import Callable
from functools import partial
from typing import Any

from allauth.mfa.models import Authenticator
from django import forms
from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import render

from governance.accounts import links
from governance.accounts.actions import people
from governance.accounts.models import Token
from governance.administration import holdings
from governance.administration.tokens import listed
from runs import access
from runs.actors import person
from runs.pages.frame import PageRequest, act, page, posted
from runs.paging import paginate
from runs.refusals import NotFound

VERBS: dict[str, tuple[Callable[..., Any], str]] = {
    "deactivate": (people.deactivate, "Deactivated. Their sessions, tokens and unused authority have ended."),
    "reactivate": (people.reactivate, "Reactivated, with the roles that they had."),
    "promote": (partial(people.update, admin=True), "They now hold every role on everything."),
    "demote": (partial(people.update, admin=False), "They now hold only the roles that they were given."),
    "remove-second-factor": (people.remove_second_factor, "Their second factor is removed."),
}


class Search(forms.Form):
    q = forms.CharField(label="Name or email", required=False, widget=forms.SearchInput)
    only = forms.ChoiceField(
        label="Show",
        required=False,
        choices=[("", "Everyone"), ("admins", "Admins of everything"), ("deactivated", "Deactivated")],
    )


class Details(forms.Form):
    full_name = forms.CharField(required=False)
    email = forms.EmailField(required=False, help_text="For notifications and password resets.")


class NewPerson(Details):
    name = forms.CharField(help_text="What they sign in with. The record uses it, so it cannot be changed later.")
    field_order = ("name",)


@page
def index(request: PageRequest) -> HttpResponse:
    access.require_any_admin(request.user)
    form, rows = Search(request.GET), User.objects.select_related("provider").prefetch_related("groups")
    if form.is_valid():
        if text := form.cleaned_data["q"]:
            rows = rows.filter(Q(username__icontains=text) | Q(first_name__icontains=text) | Q(email__icontains=text))
        only = {"admins": Q(is_superuser=True, is_active=True), "deactivated": Q(is_active=False)}
        rows = rows.filter(only.get(form.cleaned_data["only"], Q()))
    found = paginate(rows, request.GET.get("cursor"), newest_first=False)
    return render(request, "administration/people.html", {"form": form, "page": found})


@page("GET", "POST")
def new(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    form = NewPerson(posted(request))
    show = partial(render, request, "administration/new_person.html", {"form": form})
    if not form.is_bound:
        return show()
    return act(
        request,
        lambda: people.create(actor=person(request.user), **form.cleaned_data),
        to=lambda made: f"/people/{made.pk}",
        done=lambda made: f"Added {made.username}. Make a password link, so that they can sign in.",
        form=form,
        show=show,
    )


@page("GET", "POST")
def detail(request: PageRequest, id: int) -> HttpResponse:
    user = _person(request, id)
    if request.method != "POST":
        return _show(request, user)
    access.require(request.user, None, "admin")
    form = Details(request.POST)
    return act(
        request,
        lambda: people.update(user, actor=person(request.user), **form.cleaned_data),
        to=f"/people/{id}",
        done="Saved.",
        form=form,
        show=lambda: _show(request, user, form=form),
    )


@page("POST")
def change(request: PageRequest, id: int, verb: str) -> HttpResponse:
    if verb not in VERBS:
        raise NotFound
    user, (action, done) = _person(request, id), VERBS[verb]
    # Whoever gives up their own standing may no longer see this page.
    to = "/" if user == request.user and verb in ("deactivate", "demote") else f"/people/{id}"
    return act(request, lambda: action(user, actor=person(request.user)), to=to, done=done)


@page("POST")
def link(request: PageRequest, id: int) -> HttpResponse:
    """The link is in this reply alone, since a message would put it in a cookie."""
    user = people.set_password(_person(request, id), None, actor=person(request.user))
    return _show(request, user, link=links.for_person(user))


def _person(request: PageRequest, id: int) -> User:
    access.require_any_admin(request.user)
    return access.one(User.objects.select_related("provider"), pk=id)


def _show(request: PageRequest, user: User, **more: Any) -> HttpResponse:
    context = {
        "person": user,
        "form": Details(initial={"full_name": user.first_name, "email": user.email}),
        "groups": user.groups.order_by("name"),
        "holdings": holdings.of(user, seen_by=request.user),
    }
    if access.roles(request.user, None):
        # An agent's token outlives the person who made it, and they may have kept a copy.
        theirs = Q(user=user) | Q(user=None, created_by=str(person(user)), revoked_at=None)
        context |= listed(request, Token.objects.select_related("user", "agent").filter(theirs))
        context["second_factor"] = Authenticator.objects.filter(user=user).exists()
    return render(request, "administration/person.html", context | more)
