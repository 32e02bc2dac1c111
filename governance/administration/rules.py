"""For each rule that asked for review: how often reviewers approve, and how long they take."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import median

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from approvals.models import Approval
from runs import access, clock
from runs.pages.frame import PageRequest, page

# With this many approvals and no denial, reviewers have probably stopped reading.
ROUTINE = 20


class Filters(forms.Form):
    agent = forms.CharField(required=False, widget=forms.SearchInput)
    days = forms.TypedChoiceField(
        label="Asked in the last",
        required=False,
        coerce=int,
        choices=[("", "30 days"), (1, "day"), (7, "7 days"), (90, "90 days")],
    )


@dataclass
class Tally:
    asked: int = 0
    approved: int = 0
    denied: int = 0
    unanswered: int = 0
    waits: list[float] = field(default_factory=list)

    @property
    def share(self) -> int | None:
        """Of the requests that were decided, the percentage approved. It is 100 only if none was denied."""
        decided = self.approved + self.denied
        return 100 * self.approved // decided if decided else None

    @property
    def usual(self) -> float | None:
        return median(self.waits) if self.waits else None

    @property
    def longest(self) -> float | None:
        return max(self.waits, default=None)

    @property
    def routine(self) -> bool:
        return self.approved >= ROUTINE and not self.denied


def tally(approvals: QuerySet[Approval], now: datetime) -> dict[tuple[str, str, str], Tally]:
    """By agent, rule and tool. An approval that was given and later lost still counts as approved."""
    tallies: dict[tuple[str, str, str], Tally] = defaultdict(Tally)
    columns = ("run__agent__name", "rule", "tool", "state", "requested_at", "decided_at", "decide_by")
    for agent, rule, tool, state, asked, decided, limit in approvals.values_list(*columns).iterator():
        counts = tallies[agent, rule, tool]
        counts.asked += 1
        if decided is not None:
            counts.denied += state == "denied"
            counts.approved += state != "denied"
            counts.waits.append((decided - asked).total_seconds())
        elif state == "expired" or (state == "pending" and limit <= now):
            counts.unanswered += 1
    return tallies


@page
def index(request: PageRequest) -> HttpResponse:
    access.require_any_admin(request.user)
    form, now = Filters(request.GET), clock.now()
    if not form.is_valid():
        return render(request, "administration/rules.html", {"form": form}, status=422)
    since = now - timedelta(days=form.cleaned_data["days"] or 30)
    approvals = access.of_runs(request.user, Approval, "admin").filter(requested_at__gte=since)
    if agent := form.cleaned_data["agent"]:
        approvals = approvals.filter(run__agent__name=agent)
    rows = sorted(tally(approvals, now).items(), key=lambda item: (-item[1].asked, item[0]))
    return render(request, "administration/rules.html", {"form": form, "rules": [(*key, it) for key, it in rows]})
