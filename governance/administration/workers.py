"""The workers, and whether they keep up."""

from typing import Any

from django.conf import settings
from django.db.models import Count
from django.http import HttpResponse

from governance.engine import sweep
from runs import access, clock
from runs.actions.workers import alive
from runs.models import Worker
from runs.pages.frame import PageRequest, page, polled


@page
def index(request: PageRequest) -> HttpResponse:
    """An agent's admin sees only their own agents and runs here, and no load problems, which name files."""
    access.require_any_admin(request.user)
    now, runs = clock.now(), access.runs(request.user)
    oldest, due_at = sweep.most_neglected(runs.select_related("agent"), now)
    claimed = runs.filter(claim_expires_at__isnull=False).values_list("claimed_by").annotate(Count("pk")).order_by()
    in_hand, living = dict(claimed), set(alive().values_list("pk", flat=True))
    names = set(access.agents(request.user).values_list("name", flat=True))
    workers: list[dict[str, Any]] = [
        {
            "worker": worker,
            "state": "working" if worker.pk in living else "stopped" if worker.stopped_at else "silent",
            "agents": sorted((name, version) for name, version in worker.agents.items() if name in names),
            "runs": in_hand.get(worker.name, 0),
        }
        for worker in sorted(Worker.objects.order_by("-started_at"), key=lambda worker: worker.pk not in living)
    ]
    context = {
        "workers": workers,
        "living": len(living),
        "in_hand": sum(in_hand.values()),
        "due": sweep.count_due(runs, now),
        "oldest": oldest,
        "due_at": due_at,
        "behind": bool(due_at and now - due_at > sweep.BEHIND),
        "embedded": settings.RIENDA_EMBEDDED,
    }
    version = (repr(context), [row["worker"].seen_at for row in workers])
    return polled(request, "administration/workers.html", context, version=version, every=3)
