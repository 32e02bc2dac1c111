"""One unresolved effect per declared resource, across runs. Resource rows are locked after the run, in order."""

import hashlib
from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import F

from runs.changes import Change, update, wake_runs
from runs.models import Effect, Resource
from runs.reasons import Wait

Turns = dict[str, int]
# Waiters are woken after the commit that frees a resource. This covers a crash between the two.
_RECHECK = timedelta(seconds=30)


def turns(names: Iterable[str]) -> Turns:
    """Read these before observing, and give them to `moved`."""
    return dict(Resource.objects.filter(pk__in=_digests(names)).values_list("pk", "turn"))


def lock(effect: Effect) -> list[Resource]:
    digests = _digests(effect.resources)
    if not digests:
        return []
    Resource.objects.bulk_create([Resource(digest=digest) for digest in digests], ignore_conflicts=True)
    return _locked(digests)


def obstacle(change: Change, effect: Effect, rows: list[Resource]) -> Wait | None:
    taken = next((row for row in rows if row.holder_id not in (None, effect.pk)), None)
    if taken is None:
        return None
    update(taken, waiters=sorted({*taken.waiters, effect.run_id}))
    name = next(name for name in effect.resources if _digests([name]) == [taken.pk])
    detail = f"Effect {taken.holder_id} on {name} is not resolved yet, and this one must wait for it."
    return Wait("resource", detail, change.now + _RECHECK, {"holder": taken.holder_id})


def moved(rows: list[Resource], before: Turns) -> bool:
    """Whether an effect has finished on any of them since."""
    return any(row.turn != before.get(row.pk, 0) for row in rows)


def take(effect: Effect, rows: list[Resource]) -> None:
    if rows:
        Resource.objects.filter(pk__in=[row.pk for row in rows]).update(holder=effect)


def release(change: Change, effect: Effect) -> None:
    rows = [row for row in _locked(_digests(effect.resources)) if row.holder_id == effect.pk]
    if not rows:
        return
    Resource.objects.filter(pk__in=[row.pk for row in rows]).update(holder=None, waiters=[], turn=F("turn") + 1)
    if waiters := {run_id for row in rows for run_id in row.waiters}:
        transaction.on_commit(partial(wake_runs, waiters, change.now), robust=True)


def _locked(digests: list[str]) -> list[Resource]:
    return list(Resource.objects.select_for_update().filter(pk__in=digests).order_by("pk"))


def _digests(names: Iterable[str]) -> list[str]:
    return sorted(hashlib.sha256(name.encode()).hexdigest() for name in names)
