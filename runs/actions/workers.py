"""Which workers are alive, and whose code they have."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet

from runs import clock, registry
from runs.changes import wake_runs
from runs.models import Run, Worker

_REMEMBERED = timedelta(days=1)


def alive() -> QuerySet[Worker]:
    patience = timedelta(seconds=max(3 * settings.RIENDA_CLAIM_SECONDS, 15))
    return Worker.objects.filter(stopped_at=None, seen_at__gt=clock.now() - patience)


def arrive(name: str) -> None:
    now = clock.now()
    versions = {agent: loaded.agent.version for agent, loaded in registry.loaded.items()}
    about = {"agents": versions, "problems": registry.problems, "started_at": now, "seen_at": now, "stopped_at": None}
    Worker.objects.update_or_create(name=name, defaults=about)
    Worker.objects.filter(seen_at__lt=now - _REMEMBERED).delete()
    # It may have the version that they wait for.
    wake_runs(Run.objects.filter(reason_code="quarantined", agent__name__in=versions), now)


def beat(name: str) -> None:
    Worker.objects.filter(name=name).update(seen_at=clock.now())


def leave(name: str) -> None:
    Worker.objects.filter(name=name).update(stopped_at=clock.now())
