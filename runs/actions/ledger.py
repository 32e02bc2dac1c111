"""A run's spend: set aside before a call, settled after it."""

from decimal import Decimal

from rienda.money import spelt
from runs.changes import Change
from runs.models import Charge, Run

Spent = tuple[Decimal, int]
# One reservation for the step or read in hand, and one for each unresolved effect.
CALL = "call"


def of_effect(name: str) -> str:
    return f"effect:{name}"


def summary(run: Run) -> dict[str, str | int]:
    return {"cost": spelt(run.spent_cost), "tokens": run.spent_tokens, "steps": run.spent_steps}


def reserve(change: Change, key: str, cost: Decimal, tokens: int = 0) -> None:
    """The caller has asked `limits.obstacle` in this change."""
    if cost or tokens:
        held_cost, held_tokens = change.run.reserved.get(key, ("0", 0))
        change.run.reserved = change.run.reserved | {key: [spelt(Decimal(held_cost) + cost), held_tokens + tokens]}


def settle(change: Change, key: str, name: str, spent: Spent | None, *, used: bool = True) -> None:
    """Charge what the call reported. If it reported nothing, charge what was reserved, unless that went unused."""
    run = change.run
    held_cost, held_tokens = run.reserved.get(key, ("0", 0))
    if key in run.reserved:
        run.reserved = {other: held for other, held in run.reserved.items() if other != key}
    cost, tokens = spent or ((Decimal(held_cost), held_tokens) if used else (Decimal(0), 0))
    if (cost or tokens) and not run.finished:
        run.spent_cost, run.spent_tokens = run.spent_cost + cost, run.spent_tokens + tokens
        totals = {"total_cost": run.spent_cost, "total_tokens": run.spent_tokens}
        change.add(Charge(run_id=run.pk, name=name, cost=cost, tokens=tokens, created_at=change.now, **totals))


def forfeit(change: Change, key: str) -> None:
    """Nobody will report on this call, so assume that it spent all that it reserved."""
    settle(change, key, key.partition(":")[2] or "an interrupted call", None)
