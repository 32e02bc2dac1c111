"""What runs did after a given moment."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from django.db.models import Count, OuterRef, QuerySet, Subquery

from runs.models import Charge, Checkpoint, Effect, Run


@dataclass
class News:
    checkpoints: int = 0
    # How many effects came to each final state.
    effects: dict[str, int] = field(default_factory=dict)
    # What the effects that succeeded moved, by currency.
    amounts: dict[str, Decimal] = field(default_factory=dict)
    cost: Decimal = Decimal(0)
    finished: int = 0

    def __bool__(self) -> bool:
        return bool(self.checkpoints or self.effects or self.cost or self.finished)

    def __add__(self, other: "News") -> "News":
        currencies = self.amounts | other.amounts
        return News(
            self.checkpoints + other.checkpoints,
            dict(Counter(self.effects) + Counter(other.effects)),
            {name: self.amounts.get(name, Decimal(0)) + other.amounts.get(name, 0) for name in currencies},
            self.cost + other.cost,
            self.finished + other.finished,
        )


def of_runs(runs: QuerySet[Run], since: datetime) -> dict[int, News]:
    """By run id, for the runs that have any."""
    moved = runs.filter(changed_at__gt=since)
    news: dict[int, News] = defaultdict(News)
    earlier = Charge.objects.filter(run=OuterRef("pk"), created_at__lte=since).order_by("-pk").values("total_cost")[:1]
    for pk, spent, before, end in moved.values_list("pk", "spent_cost", Subquery(earlier), "finished_at"):
        news[pk].cost, news[pk].finished = spent - (before or 0), int(end is not None and end > since)
    checkpoints = Checkpoint.objects.filter(run__in=moved, created_at__gt=since, superseded=False)
    for pk, count in checkpoints.values_list("run").annotate(Count("pk")):
        news[pk].checkpoints = count
    effects = Effect.objects.filter(run__in=moved, finished_at__gt=since).exclude(state="withdrawn")
    alike = effects.values_list("run", "state", "amount", "currency").annotate(Count("pk"))
    for pk, state, amount, currency, count in alike:
        each = news[pk]
        each.effects[state] = each.effects.get(state, 0) + count
        if state == "succeeded" and amount is not None:
            each.amounts[currency] = each.amounts.get(currency, 0) + amount * count
    return {pk: each for pk, each in news.items() if each}
