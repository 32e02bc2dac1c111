"""The pages of groups."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import Group, User
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import render

from governance.accounts.actions import groups
from governance.administration import holdings
from runs import access
from runs.actors import person
from runs.pages.frame import PageRequest, act, page, posted
from runs.paging import paginate


class GroupForm(forms.Form):
    name = forms.CharField()
    provider_name = forms.CharField(
        label="Name at the identity provider",
        required=False,
        help_text="Exactly as in its groups claim. The provider then decides the members, and present ones leave.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not settings.RIENDA_OIDC["issuer"] and not self.initial.get("provider_name"):
            self.fields["provider_name"].widget = forms.HiddenInput()


class Member(forms.Form):
    person = forms.ModelChoiceField(User.objects.filter(is_active=True).order_by("username"), empty_label="Choose…")


@page("GET", "POST")
def index(request: PageRequest) -> HttpResponse:
    access.require_any_admin(request.user)
    form = GroupForm(posted(request))

    def show() -> HttpResponse:
        rows = Group.objects.select_related("provider").annotate(members=Count("user"))
        found = paginate(rows, request.GET.get("cursor"), newest_first=False)
        return render(request, "administration/groups.html", {"form": form, "page": found})

    if not form.is_bound:
        return show()
    access.require(request.user, None, "admin")
    return act(
        request,
        lambda: groups.create(actor=person(request.user), **form.cleaned_data),
        to=lambda made: f"/groups/{made.pk}",
        done=lambda made: f"Added {made.name}.",
        form=form,
        show=show,
    )


@page("GET", "POST")
def detail(request: PageRequest, id: int) -> HttpResponse:
    group = _group(request, id)
    if request.method != "POST":
        return _show(request, group)
    form = GroupForm(request.POST, initial={"provider_name": groups.followed(group)})
    return act(
        request,
        lambda: groups.update(group, actor=person(request.user), **form.cleaned_data),
        to=f"/groups/{id}",
        done="Saved.",
        form=form,
        show=lambda: _show(request, group, form=form),
    )


@page("POST")
def add_member(request: PageRequest, id: int) -> HttpResponse:
    group, form = _group(request, id), Member(request.POST)
    return act(
        request,
        lambda: groups.add_member(group, form.cleaned_data["person"], actor=person(request.user)),
        to=f"/groups/{id}",
        done=lambda _: f"{form.cleaned_data['person']} is a member.",
        form=form,
        show=lambda: _show(request, group, member=form),
    )


@page("POST")
def remove_member(request: PageRequest, id: int, user_id: int) -> HttpResponse:
    group, user = _group(request, id), access.one(User.objects.all(), pk=user_id)
    return act(
        request,
        lambda: groups.remove_member(group, user, actor=person(request.user)),
        to=f"/groups/{id}",
        done=f"{user} is no longer a member.",
    )


@page("POST")
def delete(request: PageRequest, id: int) -> HttpResponse:
    group = _group(request, id)
    return act(
        request, lambda: groups.delete(group, actor=person(request.user)), to="/groups", done=f"Deleted {group}."
    )


def _group(request: PageRequest, id: int) -> Group:
    access.require_any_admin(request.user)
    if request.method == "POST":
        access.require(request.user, None, "admin")
    return access.one(Group.objects.select_related("provider"), pk=id)


def _show(request: PageRequest, group: Group, **more: Any) -> HttpResponse:
    member, members = Member(), User.objects.filter(groups=group).select_related("provider")
    member.fields["person"].queryset = member.fields["person"].queryset.exclude(groups=group)  # type: ignore[attr-defined]
    context = {
        "group": group,
        "form": GroupForm(initial={"name": group.name, "provider_name": groups.followed(group)}),
        "member": member,
        "page": paginate(members, request.GET.get("cursor"), newest_first=False),
        "holdings": holdings.of(group, seen_by=request.user),
    }
    return render(request, "administration/group.html", context | more)
