"""A run's spend and its time as SVG paths. Their size does not grow with the run."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import groupby, pairwise

from django.db.models import Window
from django.db.models.functions import RowNumber

from runs.models import Run

WIDTH, HEIGHT = 300, 100
POINTS = 100
# A label and a tone for each kind of time, in the order of the legend.
KINDS = {"Working": "info", "Waiting": "warn", "Blocked": "bad", "Paused": "neutral"}
_BEGINS = {
    "run.running": "Working",
    "run.waiting": "Waiting",
    "run.needs_person": "Waiting",
    "run.cancelling": "Waiting",
    "run.blocked": "Blocked",
    "run.paused": "Paused",
}


@dataclass(frozen=True)
class Spend:
    unit: str
    total: Decimal | int
    budget: Decimal | int | None
    line: str
    budget_y: str


@dataclass(frozen=True)
class Share:
    label: str
    tone: str
    length: timedelta
    path: str


def spend(run: Run, now: datetime) -> Spend | None:
    """Cost over time, or tokens if nothing had a price. None if neither was spent."""
    if not run.spent_cost and not run.spent_tokens:
        return None
    unit = "cost" if run.spent_cost else "tokens"
    total, budget = getattr(run, f"spent_{unit}"), getattr(run.contract.budget, unit)
    top = max(total, budget or 0)
    start, end = run.started_at or run.created_at, run.finished_at or now

    def y(value: Decimal | int) -> str:
        return f"{HEIGHT - HEIGHT * float(value / top):.1f}"

    stride = run.charges.count() // POINTS + 1
    sampled = run.charges.annotate(skipped=(Window(RowNumber(), order_by="pk") - 1) % stride).filter(skipped=0)
    points = sampled.order_by("pk").values_list("created_at", f"total_{unit}")
    rises = "".join(f"H{_x(at, start, end):.1f}V{y(min(value, total))}" for at, value in points)
    return Spend(unit, total, budget, f"M0 {HEIGHT}{rises}V{y(total)}H{WIDTH}", y(budget or 0))


def time_spent(run: Run, now: datetime) -> list[Share]:
    """How long the run was in each kind of state, and where that lies on a strip from its start to its end."""
    if run.started_at is None:
        return []
    start, end = run.started_at, run.finished_at or now
    moves = run.events.filter(kind__in=_BEGINS, at__gte=start).order_by("number").values_list("at", "kind")
    lengths = dict.fromkeys(KINDS, timedelta())
    # Each slot shows the kind of time that fills most of it.
    slots = [dict.fromkeys(KINDS, 0.0) for _ in range(WIDTH)]
    for (since, kind), (until, _) in pairwise([*moves, (end, "")]):
        label = _BEGINS[kind]
        lengths[label] += max(until - since, timedelta())
        left, right = _x(since, start, end), _x(until, start, end)
        for slot in range(int(left), min(int(right) + 1, WIDTH)):
            slots[slot][label] += min(right, slot + 1) - max(left, slot)
    paths, x = dict.fromkeys(KINDS, ""), 0
    for label, same in groupby(max(slot, key=slot.__getitem__) for slot in slots):
        width = len(list(same))
        paths[label] += f"M{x} 0h{width}v1h-{width}z"
        x += width
    shares = [Share(label, tone, lengths[label], paths[label]) for label, tone in KINDS.items()]
    return [share for share in shares if share.length or share.label in ("Working", "Waiting")]


def _x(at: datetime, start: datetime, end: datetime) -> float:
    return WIDTH * min(max((at - start) / (end - start), 0), 1) if end > start else 0
