"""Finding the runs that are due. Messages only make this sooner, so losing them all loses nothing."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import QuerySet

from runs import clock
from runs.models import Run

# A run that has been due for longer shows that the workers do not keep up.
BEHIND = timedelta(seconds=30)


def due(most: int, excluding: Collection[int] = ()) -> list[int]:
    """Those whose claim has expired, then those whose wake-up has come, oldest first."""
    queues = _queues(Run.objects.exclude(pk__in=excluding), clock.now())
    return [pk for queue in queues.values() for pk in queue.values_list("pk", flat=True)[:most]]


def count_due(runs: QuerySet[Run], now: datetime) -> int:
    return sum(queue.count() for queue in _queues(runs, now).values())


def most_neglected(runs: QuerySet[Run], now: datetime) -> tuple[Run, datetime] | tuple[None, None]:
    """The run that has waited longest for a worker, and since when."""
    firsts = [(run, getattr(run, since)) for since, queue in _queues(runs, now).items() for run in queue[:1]]
    return min(firsts, key=lambda first: first[1]) if firsts else (None, None)


def oldest_due(now: datetime) -> datetime | None:
    return most_neglected(Run.objects.all(), now)[1]


def _queues(runs: QuerySet[Run], now: datetime) -> dict[str, QuerySet[Run]]:
    """By the column that says since when. Apart, each is read in the order of its own index."""
    return {
        "claim_expires_at": runs.filter(claim_expires_at__lte=now).order_by("claim_expires_at"),
        "wake_at": runs.filter(wake_at__lte=now, claimed_by="").order_by("wake_at"),
    }
