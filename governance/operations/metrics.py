"""Prometheus metrics. Each is read from the database when asked for, so any web process gives the same answer."""

import hmac
import statistics
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db.models import Count, Min, QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, generate_latest

from approvals import halts
from approvals.models import Approval
from governance.accounts import bearer
from governance.engine import sweep
from governance.notifications.models import Delivery
from runs import access, clock, moves, reasons
from runs.actions import workers
from runs.models import Effect, Run

RECENT = timedelta(hours=1)
# A name, its help, its label names, and its value for each set of labels.
Reading = tuple[str, str, tuple[str, ...], dict[tuple[str, ...], float]]


@require_safe
@never_cache
def expose(request: HttpRequest) -> HttpResponse:
    if status := _refusal(request):
        text = "Send RIENDA_METRICS_TOKEN, or the token of an admin of everything, as a bearer token.\n"
        return HttpResponse(text, "text/plain", status=status, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    for name, meaning, labels, values in _readings(clock.now()):
        gauge = Gauge(f"rienda_{name}", meaning, labels, registry=registry)
        for key, value in values.items():
            (gauge.labels(*key) if labels else gauge).set(value)
    return HttpResponse(generate_latest(registry), CONTENT_TYPE_LATEST)


def _refusal(request: HttpRequest) -> int | None:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return 401
    if settings.RIENDA_METRICS_TOKEN and hmac.compare_digest(
        bearer.digest(secret), bearer.digest(settings.RIENDA_METRICS_TOKEN)
    ):
        return None
    try:
        return None if access.roles(bearer.authenticate(secret), None) else 403
    except bearer.Unauthenticated:
        return 401


def _readings(now: datetime) -> Iterator[Reading]:
    def age(moment: datetime | None) -> dict[tuple[str, ...], float]:
        return {(): (now - moment).total_seconds() if moment else 0}

    plain = [(state, "") for state in moves.RUN if state not in ("waiting", "blocked")]
    known = plain + [(code.state, name) for name, code in reasons.CODES.items()]
    yield (
        "runs",
        "Runs by state and reason.",
        ("state", "reason"),
        _counts(Run.objects.all(), known, "state", "reason_code"),
    )
    yield (
        "oldest_due_run_seconds",
        "How long the oldest due run has waited for a worker.",
        (),
        age(sweep.oldest_due(now)),
    )
    yield "workers", "Workers that are alive.", (), {(): workers.alive().count()}
    yield "halts", "Halts that hold.", (), {(): halts.holding().count()}

    pending = Approval.objects.filter(state="pending", decide_by__gt=now).aggregate(
        count=Count("pk"), since=Min("requested_at")
    )
    yield "approvals_pending", "Requests that wait for a reviewer.", (), {(): pending["count"]}
    yield "oldest_approval_seconds", "How long the oldest of them has waited.", (), age(pending["since"])
    decided = Approval.objects.filter(decided_at__gte=now - RECENT).values_list("requested_at", "decided_at")
    waits = [(end - start).total_seconds() for start, end in decided if end]
    spread: dict[tuple[str, ...], float] = (
        {("median",): statistics.median(waits), ("max",): max(waits)} if waits else {}
    )
    yield "approval_wait_seconds", "From request to decision, over the last hour.", ("statistic",), spread

    unresolved = Effect.objects.filter(state__in=moves.UNRESOLVED)
    states = [(state,) for state in sorted(moves.UNRESOLVED)]
    yield (
        "unresolved_effects",
        "Effects that are in flight, uncertain or in conflict.",
        ("state",),
        _counts(unresolved, states, "state"),
    )
    states = [(state,) for state in Delivery.STATES]
    yield (
        "deliveries",
        "Notifications in the delivery log.",
        ("state",),
        _counts(Delivery.objects.all(), states, "state"),
    )


def _counts(rows: QuerySet[Any], known: Iterable[tuple[str, ...]], *columns: str) -> dict[tuple[str, ...], float]:
    """With a zero for what is absent, so that an alert has a series to watch."""
    found = {tuple(key): count for *key, count in rows.values_list(*columns).annotate(Count("pk")).order_by()}
    return dict.fromkeys(known, 0.0) | found
