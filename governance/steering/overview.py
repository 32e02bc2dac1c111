"""Since you last looked: what a person's runs did, and which of them need someone."""

from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Count, Max, QuerySet, Sum
from django.http import HttpResponse

from approvals import inbox
from governance.steering import looks, news, ways_out
from runs import access, clock
from runs.models import Run
from runs.pages.frame import PageRequest, act, is_poll, page, polled
from runs.pages.lookup import visible_run
from runs.pages.run_list import FOR_PEOPLE, LIVE, with_latest_summary

FIRST_LOOK = timedelta(days=7)
LISTED = 20


class SeenForm(forms.Form):
    until = forms.DateTimeField()

    def clean_until(self) -> datetime:
        until: datetime = self.cleaned_data["until"]
        now = clock.now()
        return min(max(until, now - timedelta(days=366)), now)


@page
def overview(request: PageRequest) -> HttpResponse:
    user, now = request.user, clock.now()
    since = looks.peek(user, None) if is_poll(request) else looks.visit(user, None, now)
    own = access.runs(user).filter(owner=user)
    has_own = own.exists()
    everyones = request.GET.get("of") == "all" or not has_own
    runs = access.runs(user) if everyones else own
    live = runs.filter(state__in=LIVE).aggregate(Sum("version"), Count("pk"))
    version = (live, runs.aggregate(Max("pk")), since, inbox.effects(user).count())

    def context() -> dict[str, Any]:
        about = {"since": since, "now": now, "has_own": has_own, "everyones": everyones}
        return about | _sections(user, runs, since or now - FIRST_LOOK)

    return polled(request, "runs/overview.html", context, version=version, every=2)


@page("POST")
def mark_seen(request: PageRequest, id: int | None = None) -> HttpResponse:
    run = None if id is None else visible_run(request, id)
    form = SeenForm(request.POST)
    return act(
        request,
        lambda: looks.mark_seen(request.user, run, form.cleaned_data["until"]),
        to=run.get_absolute_url() if run else "/overview",
        form=form,
    )


def _sections(user: User, runs: QuerySet[Run], since: datetime) -> dict[str, Any]:
    fresh = news.of_runs(runs, since)
    stopped = runs.filter(reason_code__in=FOR_PEOPLE)
    moved = runs.filter(pk__in=sorted(fresh, reverse=True)[: LISTED * 10]).exclude(reason_code__in=FOR_PEOPLE)
    quiet = runs.filter(state__in=LIVE).exclude(reason_code__in=FOR_PEOPLE)
    quiet_ids = [pk for pk in quiet.order_by("pk").values_list("pk", flat=True) if pk not in fresh]
    stopped_ids = set(stopped.values_list("pk", flat=True))
    # "blocked" sorts before "waiting", and what has waited longest comes first.
    first_stopped = list(with_latest_summary(stopped).order_by("state", "changed_at", "pk")[:LISTED])
    held = {
        role: set(access.runs(user, role).filter(pk__in=[run.pk for run in first_stopped]).values_list("pk", flat=True))
        for role in ("owner", "reviewer", "admin")
    }

    def row(run: Run) -> dict[str, Any]:
        roles = frozenset(role for role, ids in held.items() if run.pk in ids)
        advice = ways_out.ADVICE.get(run.reason_code)
        return {"run": run, "news": fresh.get(run.pk), "advice": advice, "ways": ways_out.ways_out(run, roles)[:1]}

    return {
        "currency": settings.RIENDA_CURRENCY,
        "total": sum(fresh.values(), news.News()),
        "stopped": [row(run) for run in first_stopped],
        "stopped_count": len(stopped_ids),
        "moved": [row(run) for run in with_latest_summary(moved).order_by("-pk")[:LISTED]],
        "moved_count": len(fresh.keys() - stopped_ids),
        "quiet": [row(run) for run in with_latest_summary(runs.filter(pk__in=quiet_ids[:LISTED])).order_by("pk")],
        "quiet_count": len(quiet_ids),
        "unknown": inbox.effects(user).filter(run__in=runs).defer("text").order_by("pk")[:LISTED],
        "may_start": access.agents(user, "owner").exists(),
    }
