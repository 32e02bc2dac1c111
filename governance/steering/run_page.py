"""A run's own page: is it getting anywhere, and does it need me?"""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import Count, F, Max
from django.http import HttpResponse
from django.shortcuts import render

from approvals.models import Approval, Lease, Scope
from governance.external import run_panel
from governance.steering import looks, news, timeline, ways_out
from rienda import canonical
from runs import access, clock, moves
from runs.actions import workers
from runs.models import Effect, Run
from runs.pages import charts
from runs.pages.frame import PageRequest, is_poll, page, polled
from runs.pages.lookup import ended_by, position, visible_run

LISTED = 6
# A longer input or result goes behind a link or a disclosure.
INLINE_CHARACTERS = 2000
# Leases lapse and meters fill without any event, so a live run's page is drawn again this often.
REDRAW_SECONDS = 20


@page
def run_page(request: PageRequest, id: int) -> HttpResponse:
    run, now = visible_run(request, id), clock.now()
    roles = access.roles(request.user, run)
    view, before = request.GET.get("show", ""), position(request, "before")
    view = view if view in timeline.VIEWS else ""
    tick = None if run.finished else now.timestamp() // REDRAW_SECONDS
    version = (run.version, run.activity, run.contact_at, run.pruned_at, sorted(roles), tick)

    def context() -> dict[str, Any]:
        story = timeline.read(run, view=view, before=before, down_to=position(request, "down_to"))
        shared = {"run": run, "now": now, "roles": roles, "timeline": story, "view": view, "before": before}
        return (
            shared
            | _situation(request, run, roles, now)
            | _authority(run, now)
            | _record(run, now)
            | run_panel.context(run)
        )

    if is_poll(request):
        return polled(request, "runs/run.html", context, version=version)
    values = context()
    if (since := looks.visit(request.user, run, now)) and run.changed_at > since:
        values |= {"since": since, "news": news.of_runs(Run.objects.filter(pk=id), since).get(id)}
    url = f"/runs/{id}?show={view}&before={before or ''}&down_to={values['timeline'].oldest}"
    return polled(request, "runs/run.html", values, version=version, url=url, every=10 if run.finished else 1)


@page
def contract_page(request: PageRequest, id: int) -> HttpResponse:
    run = visible_run(request, id)
    amendments = run.events.filter(kind="run.amended").order_by("-number")[:50]
    context = {"run": run, "roles": access.roles(request.user, run), "currency": settings.RIENDA_CURRENCY}
    return render(request, "runs/contract.html", context | {"amendments": [timeline.Item(each) for each in amendments]})


def _situation(request: PageRequest, run: Run, roles: frozenset[str], now: datetime) -> dict[str, Any]:
    """What the sentence, the banner and the controls need."""
    about, on_agent = run.reason_about, access.roles(request.user, run.agent)
    calm = run.reason is not None and run.reason["who"] == "nobody"
    handling = run.effects.filter(pk=about.get("effect", 0)).values_list("handling", flat=True).first()
    found: dict[str, Any] = {
        "steers": bool(roles & {"owner", "admin"}),
        "ways": ways_out.ways_out(run, roles, can_look=bool(handling and "reconcile" in handling["hooks"])),
        "advice": ways_out.ADVICE.get(run.reason_code),
        "tone": "info" if calm else "bad" if run.state == "blocked" else "warn",
        "sees_agent": bool(on_agent),
        "may_repeat": "owner" in on_agent and ways_out.rewindable(run) and not run.undoes_id,
        "rewindable": ways_out.rewindable(run),
        "unresolved": list(run.effects.filter(state__in=moves.UNRESOLVED).defer("text").order_by("pk")[:LISTED]),
        "latest": run.checkpoints.filter(superseded=False).defer("evidence").order_by("position").last(),
        "unattended": _unattended(run, now),
        "ended_by": ended_by(run.ending),
    }
    if run.state == "paused":
        found["pause"] = timeline.Item(run.events.filter(kind="run.paused").latest("number"))
    if "approval" in about:
        found["approval"] = Approval.objects.filter(run=run, pk=about["approval"]).defer("card").first()
    if "holder" in about:
        found["holder"] = access.of_runs(request.user, Effect).filter(pk=about["holder"]).first()
    if "step" in about:
        found["step"] = run.steps.filter(name=about["step"], superseded=False).defer("stored_result").first()
    return found


def _unattended(run: Run, now: datetime) -> bool:
    """Whether the run is due, and no worker is there to take it."""
    due = min(filter(None, [run.wake_at, run.claim_expires_at]), default=None)
    overdue = due is not None and (now - due).total_seconds() > settings.RIENDA_CLAIM_SECONDS
    return overdue and not run.held and not workers.alive().exists()


def _authority(run: Run, now: datetime) -> dict[str, Any]:
    ordered = Lease.objects.filter(run=run).order_by(F("ended_at").desc(nulls_first=True), "expires_at", "pk")
    leases = [(lease, lease.standing(now)) for lease in ordered]
    live = [lease for lease, standing in leases if standing == "live"]
    scopes = Scope.objects.filter(run=run, ended_at=None, expires_at__gt=now).order_by("-pk")[:LISTED]
    return {
        "leases": leases[:LISTED],
        "more_leases": len(leases[LISTED:]),
        "live_leases": live,
        "lease_used": live[0].seconds - (live[0].expires_at - now).total_seconds() if live else None,
        "scopes": [scope for scope in scopes if scope.standing(now) == "live"],
    }


def _record(run: Run, now: datetime) -> dict[str, Any]:
    start, deadline = run.started_at or run.created_at, run.contract.deadline
    retried = run.events.filter(kind__in=["step.retrying", "effect.retrying"])
    resumed = run.events.filter(kind="run.resumed").order_by("number").last()
    return {
        "currency": settings.RIENDA_CURRENCY,
        "artifacts_at": f"/runs/{run.pk}/artifacts/",
        "elapsed": (run.finished_at or now) - start,
        "allowed": deadline and deadline - start,
        "spend": charts.spend(run, now),
        "shares": charts.time_spent(run, now),
        "retries": retried.values("tool").annotate(count=Count("pk"), last=Max("at")).order_by("-count", "tool"),
        "resumed": resumed and timeline.resumption(resumed.data) | {"at": resumed.at},
        "artifacts": list(run.artifacts.order_by("-pk")[: LISTED + 1]),
        "short_input": len(canonical.text(run.contract.input)) <= INLINE_CHARACTERS,
        "short_result": len(canonical.text(run.result)) <= INLINE_CHARACTERS,
        "has_outcome": run.stored_result is not None,
    }
