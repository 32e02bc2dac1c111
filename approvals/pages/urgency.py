"""A person's inbox as one list: unknown effects, blocked runs, runs that wait for them, then requests by expiry."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Count, F, Q, QuerySet

from approvals import inbox
from runs.paging import DEFAULT_SIZE, Page
from runs.refusals import Invalid

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TICK = timedelta(microseconds=1)
_IN_DOUBT = ("effect_uncertain", "effect_conflict")
_RUN = {"agent_name": F("run__agent__name"), "run_number": F("run_id"), "goal": F("run__objective")}


@dataclass(frozen=True)
class Source:
    """`rows` are dictionaries, so that no list loads a card or an argument. `at` orders them, and never changes."""

    kind: str
    rows: QuerySet[Any, Any]


class Queue:
    def __init__(self, user: User, now: datetime, *, q: str = "", agent: str = "", tool: str = "", kind: str = ""):
        effects, runs, requests = inbox.effects(user), inbox.runs(user), inbox.approvals(user, now)
        narrow = Q(run__agent__name=agent) if agent else Q()
        runs = runs.filter(agent__name=agent) if agent else runs
        if tool:
            narrow &= Q(tool=tool)
            runs = runs.filter(pk__in=runs.filter(effects__tool=tool, effects__reason_code=F("reason_code")))
        effects, requests = effects.filter(narrow), requests.filter(narrow)
        for word in q.split():
            effects = effects.filter(Q(headline__icontains=word) | Q(run__objective__icontains=word))
            runs = runs.filter(Q(reason_detail__icontains=word) | Q(objective__icontains=word))
            requests = requests.filter(Q(effect__headline__icontains=word) | Q(run__objective__icontains=word))
        stopped = runs.values(
            "id",
            "state",
            "reason_code",
            "changed_at",
            at=F("created_at"),
            title=F("reason_detail"),
            agent_name=F("agent__name"),
            run_number=F("id"),
            goal=F("objective"),
        )
        asked = requests.values(
            "id",
            "replaces_id",
            at=F("decide_by"),
            title=F("effect__headline"),
            repeat=F("effect__repeat_of_id"),
            **_RUN,
        ).annotate(given=Count("votes", filter=Q(votes__counts=True)))
        sources = [
            Source("effect", effects.values("id", "state", at=F("created_at"), title=F("headline"), **_RUN)),
            Source("run", stopped.filter(reason_code__in=_IN_DOUBT)),
            Source("run", stopped.filter(state="blocked").exclude(reason_code__in=_IN_DOUBT)),
            Source("run", stopped.exclude(state="blocked").exclude(reason_code__in=_IN_DOUBT)),
            Source("approval", asked),
        ]
        self._sources = {rank: source for rank, source in enumerate(sources) if kind in ("", source.kind)}

    def count(self) -> int:
        return sum(source.rows.count() for source in self._sources.values())

    def page(self, cursor: str | None = None, size: int = DEFAULT_SIZE) -> Page[dict[str, Any]]:
        """The cursor names a place rather than a row, so deciding what is on one page skips nothing on the next."""
        first, later = _place(cursor)
        found: list[dict[str, Any]] = []
        for rank, source in self._sources.items():
            if rank >= first:
                rows = source.rows.filter(later) if rank == first else source.rows
                found += [row | {"kind": source.kind, "rank": rank} for row in rows.order_by("at", "id")[: size + 1]]
        if len(found) <= size:
            return Page(found, None)
        last = found[size - 1]
        return Page(found[:size], f"{last['rank']}-{(last['at'] - _EPOCH) // _TICK}-{last['id']}")


def _place(cursor: str | None) -> tuple[int, Q]:
    if not cursor:
        return 0, Q()
    if not re.fullmatch("[0-4]-[0-9]{1,17}-[0-9]{1,18}", cursor):
        raise Invalid("invalid_cursor", "That cursor did not come from this list.", "cursor")
    rank, ticks, pk = map(int, cursor.split("-"))
    at = _EPOCH + ticks * _TICK
    return rank, Q(at__gt=at) | Q(at=at, id__gt=pk)


def following(user: User, now: datetime, decide_by: datetime, pk: int) -> dict[str, Any] | None:
    """The request after this one, and how many others wait. It goes round, so one that was skipped comes back."""
    others = inbox.approvals(user, now).exclude(pk=pk).order_by("decide_by", "pk")
    rows = others.values("id", title=F("effect__headline"))
    found = rows.filter(Q(decide_by__gt=decide_by) | Q(decide_by=decide_by, pk__gt=pk)).first() or rows.first()
    return {**found, "waiting": others.count()} if found else None
