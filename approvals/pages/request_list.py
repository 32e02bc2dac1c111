"""Every request that a person may see, decided or not, newest first."""

from django import forms
from django.db.models import F, Prefetch, Q
from django.http import HttpResponse
from django.shortcuts import render

from approvals.models import Approval, Vote
from approvals.pages.filters import AgentFilters
from runs import access, clock
from runs.pages.frame import PageRequest, page
from runs.paging import paginate

STATES = ("pending", "approved", "denied", "expired", "void", "withdrawn")


class RequestFilters(AgentFilters):
    q = forms.CharField(label="Search", required=False, max_length=200, widget=forms.SearchInput)
    state = forms.ChoiceField(required=False, choices=[("", "Any"), *((name, name.capitalize()) for name in STATES)])
    mine = forms.BooleanField(label="My decisions", required=False)
    field_order = ["q", "state"]


@page
def request_list(request: PageRequest) -> HttpResponse:
    form, now = RequestFilters(request.GET), clock.now()
    chosen = form.chosen()
    form.offer(request.user)
    exact = {"run__agent__name": chosen["agent"], "tool": chosen["tool"]}
    rows = access.of_runs(request.user, Approval).filter(**{name: value for name, value in exact.items() if value})
    for word in chosen["q"].split():
        rows = rows.filter(Q(effect__headline__icontains=word) | Q(run__objective__icontains=word))
    if chosen["mine"]:
        rows = rows.filter(pk__in=Vote.objects.filter(user=request.user).values("approval_id"))
    if state := chosen["state"]:
        unswept = Approval.overdue(now)
        stored = Q(state__in=["approved", "used"] if state == "approved" else [state])
        rows = rows.filter(stored | unswept) if state == "expired" else rows.filter(stored).exclude(unswept)
    votes = Prefetch("votes", Vote.objects.filter(counts=True).select_related("user").order_by("pk"))
    rows = rows.annotate(agent_name=F("run__agent__name")).prefetch_related(votes)
    listed = paginate(rows, request.GET.get("cursor"))
    context = {
        "form": form,
        "filtered": any(chosen.values()),
        "page": listed,
        "rows": [(approval, approval.standing(now)) for approval in listed.items],
    }
    return render(request, "approvals/requests.html", context)
