"""Finding the runs that are due. Messages only make this sooner, so losing them all loses nothing."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Min

from runs import clock
from runs.models import Run


def due(most: int, excluding: Collection[int] = ()) -> list[int]:
    """Those whose claim has expired, then those whose wake-up has come, oldest first."""
    now, runs = clock.now(), Run.objects.exclude(pk__in=excluding).values_list("pk", flat=True)
    orphaned = runs.filter(claim_expires_at__lte=now).order_by("claim_expires_at")
    return [*orphaned[:most], *runs.filter(wake_at__lte=now, claimed_by="").order_by("wake_at")[:most]]


def oldest_due(now: datetime) -> datetime | None:
    """Since when the most neglected run has waited for a worker."""
    woken = Run.objects.filter(wake_at__lte=now, claimed_by="").aggregate(at=Min("wake_at"))
    orphaned = Run.objects.filter(claim_expires_at__lte=now).aggregate(at=Min("claim_expires_at"))
    return min(filter(None, [woken["at"], orphaned["at"]]), default=None)
