"""One unresolved effect per declared resource, across runs. Resource rows are locked after the run, in order."""

import hashlib
from collections.abc import Iterable
from datetime import timedelta
from functools import partial

from django.db import transaction

from runs import rows
from runs.changes import Change, update, wake_runs
from runs.models import Effect, Resource
from runs.reasons import Wait

Turns = dict[str, int]
# Waiters are woken after the commit that frees a resource. This covers a crash between the two.
_RECHECK = timedelta(seconds=30)


def turns(names: Iterable[str]) -> Turns:
    """Read these before observing, and give them to `moved`."""
    digests = _digests(names)
    return (
        {row.pk: row.turn for row in rows.select(Resource, f"digest IN ({rows.marks(digests)})", *digests)}
        if digests
        else {}
    )


def lock(*effects: Effect) -> list[Resource]:
    digests = _digests({name for effect in effects for name in effect.resources})
    if digests:
        values = ", ".join(["(%s, 0, '[]')"] * len(digests))
        rows.run(f"INSERT INTO runs_resource (digest, turn, waiters) VALUES {values} ON CONFLICT DO NOTHING", digests)
    return _locked(digests)


def obstacle(change: Change, effect: Effect, held: list[Resource]) -> Wait | None:
    taken = next((row for row in held if row.holder_id not in (None, effect.pk)), None)
    if taken is None:
        return None
    update(taken, waiters=sorted({*taken.waiters, effect.run_id}))
    name = next(name for name in effect.resources if _digests([name]) == [taken.pk])
    detail = f"Effect {taken.holder_id} on {name} is not resolved yet, and this one must wait for it."
    return Wait("resource", detail, change.now + _RECHECK, {"holder": taken.holder_id})


def moved(held: list[Resource], before: Turns) -> bool:
    """Whether an effect has finished on any of them since."""
    return any(row.turn != before.get(row.pk, 0) for row in held)


def take(effect: Effect, held: list[Resource]) -> None:
    for row in held:
        update(row, holder_id=effect.pk)


def release(change: Change, effect: Effect) -> None:
    waiters: set[int] = set()
    for row in _locked(_digests(effect.resources)):
        if row.holder_id == effect.pk:
            waiters.update(row.waiters)
            update(row, holder_id=None, waiters=[], turn=row.turn + 1)
    if waiters:
        transaction.on_commit(partial(wake_runs, waiters, change.now), robust=True)


def _locked(digests: list[str]) -> list[Resource]:
    return (
        rows.select(Resource, f"digest IN ({rows.marks(digests)}) ORDER BY digest", *digests, lock=True)
        if digests
        else []
    )


def _digests(names: Iterable[str]) -> list[str]:
    return sorted(hashlib.sha256(name.encode()).hexdigest() for name in names)
