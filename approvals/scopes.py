"""The terms of a scoped approval, and whether they cover a later effect.

The caller answers for the rest: same run, tool and contract revision, not expired, not a repeat.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, StrictInt, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from approvals.arguments import MISSING, child, countable, dotted, keys_of, number, same
from approvals.conditions import Path, Patterns
from rienda.contracts import Closed
from rienda.money import Money
from runs.refusals import Invalid
from runs.resources import covered

MAX_COUNT = 10_000
MAX_SECONDS = 30 * 86400

Keys = tuple[str, ...]


class OneOf(Closed):
    one_of: Annotated[list[JsonValue], Field(min_length=1, max_length=1000)]


class AtMost(Closed):
    at_most: Money


def _one_error(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError('should be "same", "any", {"one_of": [values]} or {"at_most": a number from 0}') from None


ArgumentRule = Annotated[Literal["same", "any"] | OneOf | AtMost, WrapValidator(_one_error)]


class ScopeTerms(Closed):
    count: Annotated[StrictInt, Field(ge=1, le=MAX_COUNT)]
    seconds: Annotated[StrictInt, Field(ge=1, le=MAX_SECONDS)]
    total_amount: Money | None = None
    resources: Patterns | None = None
    arguments: Annotated[dict[Path, ArgumentRule], Field(max_length=1000)] = {}


@dataclass(frozen=True)
class Subject:
    """What a scope looks at in an effect."""

    arguments: dict[str, Any]
    resources: list[str]
    amount: Decimal | None = None
    currency: str = ""


def misfit(terms: ScopeTerms, reviewed: Subject, later: Subject, *, uses: int, amount_used: Decimal) -> str | None:
    """Why the scope does not cover `later`, or None. `uses` and `amount_used` include the reviewed effect's share."""
    if uses >= terms.count:
        return f"The scope's count of {terms.count} is used up."
    return (
        _resource_misfit(terms, reviewed, later)
        or _argument_misfit(terms, reviewed, later)
        or _amount_misfit(terms, reviewed, later, amount_used)
    )


def check(terms: ScopeTerms, reviewed: Subject) -> None:
    """Refuse terms that a reviewer cannot have meant for this effect."""
    for path in terms.arguments:
        if _at(reviewed, path) is MISSING:
            known = ", ".join(list(paths(reviewed.arguments))[:20]) or "none"
            message = f"This effect has no argument {_shown(path)}. It has: {known}."
            raise Invalid("invalid_scope", message, field="scope.arguments")
    if reviewed.amount is not None and terms.total_amount is None and _opened(terms):
        message = "This tool moves an amount, so a scope that opens an argument needs a total amount."
        raise Invalid("invalid_scope", message, field="scope.total_amount")
    if why := misfit(terms, reviewed, reviewed, uses=0, amount_used=Decimal(0)):
        raise Invalid("invalid_scope", f"The scope must cover the effect under review. {why}", field="scope")


def paths(arguments: dict[str, Any]) -> dict[str, Any]:
    """Each value that a scope can open, by its dotted path. A list is one value."""

    def leaves(value: Any, keys: Keys) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict) and (value or not keys):
            for key, inner in value.items():
                yield from leaves(inner, (*keys, key))
        else:
            yield dotted(keys), value

    return dict(leaves(arguments, ()))


def sentence(terms: ScopeTerms, tool: str, reviewed: Subject) -> str:
    calls = f"up to {terms.count} calls of {tool}, counting this one" if terms.count > 1 else f"this call of {tool}"
    clauses = [f"Allows {calls}", f"within {_duration(terms.seconds)}"]
    if terms.total_amount is not None:
        clauses.append(f"for at most {_money(terms.total_amount, reviewed)} in total")
    if resources := terms.resources or reviewed.resources:
        clauses.append("on any resource" if "*" in resources else f"on {' or '.join(resources)}")
    if opened := _opened(terms):
        rules = [f"{path} {_wording(rule)}" for path, rule in terms.arguments.items() if rule != "same"]
        if any(not any(keys_of(path)[: len(keys)] == keys for keys in opened) for path in paths(reviewed.arguments)):
            rules.append("every other argument stays the same")
        clauses.append("where " + " and ".join(filter(None, [", ".join(rules[:-1]), rules[-1]])))
    else:
        clauses.append("with the same arguments")
    return ", ".join(clauses) + "."


def _resource_misfit(terms: ScopeTerms, reviewed: Subject, later: Subject) -> str | None:
    if terms.resources is None and not reviewed.resources and not later.resources:
        return None
    # A name cannot hold a "*", but one that did must still stand only for itself.
    patterns = terms.resources or [name for name in reviewed.resources if "*" not in name]
    if covered(patterns, later.resources):
        return None
    stray = next((name for name in later.resources if not covered(patterns, [name])), None)
    return f"The scope does not cover {stray or 'an effect that names no resource'}."


def _argument_misfit(terms: ScopeTerms, reviewed: Subject, later: Subject) -> str | None:
    for path, rule in terms.arguments.items():
        if not _fits(rule, _at(reviewed, path), _at(later, path)):
            return f"The scope only covers effects where {path} {_wording(rule)}."
    changed = next(_changes(reviewed.arguments, later.arguments, (), _opened(terms)), None)
    return None if changed is None else f"The argument {_shown(dotted(changed))} is not as it was reviewed."


def _amount_misfit(terms: ScopeTerms, reviewed: Subject, later: Subject, used: Decimal) -> str | None:
    if terms.total_amount is None and reviewed.amount is None and later.amount is None:
        return None
    amount = countable(later.amount)
    if amount is None or countable(used) is None:
        return "The effect has no amount that can be counted against a total."
    if later.currency.upper() != reviewed.currency.upper():
        return f"The scope is in {reviewed.currency or 'no currency'}, not {later.currency or 'no currency'}."
    if terms.total_amount is None:
        return None if amount == countable(reviewed.amount) else "The amount is not as it was reviewed."
    # Decimal addition rounds to 28 digits; fractions do not.
    if amount > terms.total_amount or Fraction(used) + Fraction(amount) > Fraction(terms.total_amount):
        left = max(terms.total_amount - used, Decimal(0))
        return f"The amount is more than the {_money(left, reviewed)} left of the scope's total."
    return None


def _fits(rule: ArgumentRule, reviewed: Any, later: Any) -> bool:
    if isinstance(rule, OneOf):
        return any(same(later, choice) for choice in rule.one_of)
    if isinstance(rule, AtMost):
        found = countable(number(later))
        return found is not None and found <= rule.at_most
    return rule == "any" or same(reviewed, later)


def _changes(reviewed: Any, later: Any, keys: Keys, opened: Collection[Keys]) -> Iterator[Keys]:
    if keys in opened:
        return
    if isinstance(reviewed, dict) and isinstance(later, dict):
        for key in reviewed | later:
            yield from _changes(child(reviewed, key), child(later, key), (*keys, key), opened)
    elif isinstance(reviewed, list) and isinstance(later, list) and len(reviewed) == len(later):
        for index, pair in enumerate(zip(reviewed, later, strict=True)):
            yield from _changes(*pair, (*keys, str(index)), opened)
    elif not same(reviewed, later):
        yield keys


def _opened(terms: ScopeTerms) -> set[Keys]:
    return {keys_of(path) for path, rule in terms.arguments.items() if rule != "same"}


def _at(subject: Subject, path: str) -> Any:
    return reduce(child, keys_of(path), subject.arguments)


def _wording(rule: ArgumentRule) -> str:
    if isinstance(rule, OneOf):
        return "is " + " or ".join(json.dumps(choice, ensure_ascii=False) for choice in rule.one_of)
    if isinstance(rule, AtMost):
        return f"is at most {rule.at_most:f}"
    return "is anything" if rule == "any" else "stays the same"


def _shown(path: str) -> str:
    return f'"{path[:200]}"'


def _money(amount: Decimal, reviewed: Subject) -> str:
    return f"{amount:f} {reviewed.currency}".strip()


def _duration(seconds: int) -> str:
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    count, unit = next((seconds // size, unit) for unit, size in units if seconds % size == 0)
    return f"{count} {unit}{'' if count == 1 else 's'}"
