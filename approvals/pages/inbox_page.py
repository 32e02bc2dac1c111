"""The home page: what needs me, and how soon?"""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import Count
from django.http import HttpResponse

from approvals.models import Vote
from approvals.pages.filters import AgentFilters
from approvals.pages.urgency import Queue
from runs import access, clock
from runs.pages.frame import PageRequest, page, polled

KINDS = [("", "Everything"), ("approval", "Requests"), ("run", "Stopped runs"), ("effect", "Unknown effects")]
RECENT = 5
SOON = timedelta(minutes=30)


class InboxFilters(AgentFilters):
    q = forms.CharField(label="Search", required=False, max_length=200, widget=forms.SearchInput)
    kind = forms.ChoiceField(label="Show", required=False, choices=KINDS)
    field_order = ["q", "kind"]


@page
def inbox_page(request: PageRequest) -> HttpResponse:
    user, form, cursor = request.user, InboxFilters(request.GET), request.GET.get("cursor")
    chosen = form.chosen()
    now = clock.now()
    queue = Queue(user, now, **chosen)
    listed = queue.page(cursor)
    total = queue.count() if cursor or listed.next else len(listed.items)
    for item in listed.items:
        item["soon"] = item["kind"] == "approval" and item["at"] < now + SOON
    filtered = any(chosen.values())
    running = [] if total or filtered else _running(user)

    def context() -> dict[str, Any]:
        agents = form.offer(user)
        shown = {"page": listed, "total": total, "form": form, "filtered": filtered, "running": running}
        if total or filtered:
            return shown | {"has_agents": True}
        votes = Vote.objects.filter(user=user, approval__run__in=access.runs(user)).order_by("-pk")
        recent = votes.values("approval_id", "approves", "created_at", "approval__effect__headline")[:RECENT]
        may_start = access.agents(user, "owner").exists()
        return shown | {"has_agents": bool(agents), "may_start": may_start, "recent": recent}

    return polled(request, "approvals/inbox.html", context, version=(listed, total, running), every=2)


def _running(user: User) -> list[tuple[str, int]]:
    live = access.runs(user).filter(finished_at=None)
    return list(live.values_list("state").annotate(Count("pk")).order_by("state"))
