"""Rienda's own limits, and those of a run's contract."""

from datetime import datetime, timedelta
from decimal import Decimal

from rienda import canonical
from rienda.errors import DefinitionError
from runs import resources
from runs.models import Run
from runs.reasons import Wait

MAX_NAME = 300
MAX_ARGUMENT_BYTES = 2 * 1024 * 1024
MAX_INLINE_BYTES = 256 * 1024
MAX_STEPS = 1_000_000
MAX_RESOURCES = 1000
MAX_ERROR = 20_000


def check_name(name: str) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME or canonical.storable(name) != name:
        raise DefinitionError(f"A call's name must be a text of 1 to {MAX_NAME} characters, not {name!r:.80}.")


def backoff(tries: int, wish: float | None = None) -> timedelta:
    """One second, doubling to five minutes; or what the target asked for, up to a day, if that is longer."""
    return timedelta(seconds=max(min(2 ** min(tries - 1, 9), 300), min(wish or 0, 86400)))


def out_of_scope(run: Run, tool: str, named: list[str] | None) -> Wait | None:
    """Why the contract does not include this call. With `named` None, only the tool is in question."""
    contract = run.contract
    if tool not in contract.tools:
        return Wait("tool_out_of_scope", f"The contract does not include the tool {tool}.", about={"tool": tool})
    if named is None or resources.covered(contract.resources, named):
        return None
    stray = next((name for name in named if not resources.covered(contract.resources, [name])), "no resource")
    return Wait("tool_out_of_scope", f"{tool} names {stray}, which the contract does not cover.", about={"tool": tool})


def reserved(run: Run) -> tuple[Decimal, int]:
    amounts = run.reserved.values()
    return sum((Decimal(cost) for cost, _ in amounts), Decimal(0)), sum(tokens for _, tokens in amounts)


def obstacle(
    run: Run, now: datetime, *, steps: int = 0, cost: Decimal = Decimal(0), tokens: int = 0, effects: int = 0
) -> Wait | None:
    """Why the contract does not let the run do this much more, if it does not."""
    contract = run.contract
    if contract.deadline is not None and now >= contract.deadline:
        return Wait("deadline_passed", "The deadline has passed.")
    if run.slowed_until is not None and now < run.slowed_until:
        return Wait("timer", "The run shows no progress, so it is slowed down.", run.slowed_until)
    budget, stop = contract.budget, contract.stop
    held_cost, held_tokens = reserved(run)
    for what, limit, used, wanted in (
        ("steps", budget.steps, run.spent_steps, steps),
        ("cost", budget.cost, run.spent_cost + held_cost, cost),
        ("tokens", budget.tokens, run.spent_tokens + held_tokens, tokens),
        ("effects", stop.after_effects, run.effects_started, effects),
    ):
        if limit is not None and used + wanted > limit:
            needs = f", and the next call needs {wanted}" if wanted else ""
            return Wait("budget_exhausted", f"The contract limits {what} to {limit}. The run has used {used}{needs}.")
    for what, limit, count in (
        ("failures", stop.after_failures, run.failures),
        ("denials", stop.after_denials, run.denials),
    ):
        if limit is not None and count >= limit:
            return Wait("budget_exhausted", f"The contract stops the run when its {what} reach {limit}.")
    if run.spent_steps + steps > MAX_STEPS:
        detail = f"A run may have at most {MAX_STEPS:,} steps. Start another for the rest of the work."
        return Wait("budget_exhausted", detail, about={"actions": ["fail"]})
    return None
