"""Where a person's news begins. It is a bookmark that changes nothing about a run, so it has no event."""

from datetime import datetime, timedelta

from django.contrib.auth.models import User

from governance.steering.models import Look
from runs.models import Run

# Visits closer together than this are one sitting, so that following a link and coming back loses no news.
SITTING = timedelta(minutes=30)


def visit(user: User, run: Run | None, now: datetime) -> datetime | None:
    """Note the visit, and give the moment after which things are news. None in a first sitting at the overview."""
    look, _ = Look.objects.get_or_create(user=user, run=run, defaults={"at": now, "since": now if run else None})
    since = look.at if now - look.at > SITTING else look.since
    Look.objects.filter(pk=look.pk).update(at=now, since=since)
    return since


def peek(user: User, run: Run | None) -> datetime | None:
    """The same moment, for a poll."""
    return Look.objects.filter(user=user, run=run).values_list("since", flat=True).first()


def mark_seen(user: User, run: Run | None, until: datetime) -> None:
    """`until` is when the page was drawn, so that what happened since then stays news."""
    Look.objects.update_or_create(user=user, run=run, defaults={"at": until, "since": until})
