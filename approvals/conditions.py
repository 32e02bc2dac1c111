"""What a policy rule can ask about a call.

Each question has three answers: yes, no, and None for "cannot tell". A rule that allows needs a yes; a rule that
restricts is escaped only by a no.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, StrictBool, StrictStr, model_validator

from approvals.arguments import MISSING, child, countable, is_index, keys_of, number
from rienda.contracts import Closed
from rienda.money import Money
from runs import resources

Answer = bool | None


def _check_scalar(value: Any) -> Any:
    if isinstance(value, bool | str) or (isinstance(value, int | float) and number(value) is not None):
        return value
    raise ValueError("should be text, a finite number, true or false")


def _check_path(path: str) -> str:
    keys_of(path)
    return path


Scalar = Annotated[Any, AfterValidator(_check_scalar)]
Scalars = Annotated[list[Scalar], Field(min_length=1)]
Path = Annotated[StrictStr, AfterValidator(_check_path)]
Pattern = Annotated[StrictStr, AfterValidator(resources.check_pattern)]
Patterns = Annotated[list[Pattern], Field(min_length=1, max_length=1000)]
Bound = Annotated[Decimal, Field(allow_inf_nan=False)]

_COMPARISONS = {"above": operator.gt, "at_least": operator.ge, "below": operator.lt, "at_most": operator.le}


class _Range(Closed):
    above: Bound | None = None
    at_least: Bound | None = None
    below: Bound | None = None
    at_most: Bound | None = None

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if all(value is None for _, value in self):
            raise ValueError(f"needs at least one of {', '.join(type(self).model_fields)}")
        lows = [bound for bound in (self.above, self.at_least) if bound is not None]
        highs = [bound for bound in (self.below, self.at_most) if bound is not None]
        if lows and highs and (max(lows) > min(highs) or (max(lows) == min(highs) and not self._contains(max(lows)))):
            raise ValueError("has bounds that no number lies between")
        return self

    def _bounds(self) -> dict[str, Decimal]:
        return {name: bound for name in _COMPARISONS if (bound := getattr(self, name)) is not None}

    def _contains(self, value: Decimal) -> bool:
        return all(_COMPARISONS[name](value, bound) for name, bound in self._bounds().items())


class AmountCondition(_Range):
    above: Money | None = None
    at_least: Money | None = None
    below: Money | None = None
    at_most: Money | None = None

    def answer(self, amount: Decimal | None) -> Answer:
        counted = countable(amount)
        return None if counted is None else self._contains(counted)


class ArgumentCondition(_Range):
    present: StrictBool | None = None
    equals: Scalar = None
    one_of: Scalars | None = None
    not_one_of: Scalars | None = None
    matches: Patterns | None = None
    not_matches: Patterns | None = None
    contains: Annotated[list[Annotated[StrictStr, Field(min_length=1)]], Field(min_length=1)] | None = None

    def answers(self, arguments: dict[str, Any], path: str) -> list[Answer]:
        """One answer for each value at the path: a list has as many values as items."""
        values = list(_values(arguments, keys_of(path)))
        if self.present is not None:
            values = values or [MISSING]
        return [_all(self._ask(value)) for value in values]

    def _ask(self, value: Any) -> Iterator[Answer]:
        if self.present is not None:
            yield self.present == (value is not MISSING and value is not None)
        if self.equals is not None:
            yield _equals(value, self.equals)
        if self.one_of:
            yield _any(_equals(value, wanted) for wanted in self.one_of)
        if self.not_one_of:
            yield negated(_any(_equals(value, unwanted) for unwanted in self.not_one_of))
        if self.matches:
            yield name_matches(self.matches, value)
        if self.not_matches:
            yield negated(name_matches(self.not_matches, value))
        if self.contains:
            yield _any(_contains(value, piece) for piece in self.contains)
        if bounds := self._bounds():
            found = number(value)
            # "At most 50" is rarely meant to include -5000. A negative bound shows that negatives were thought of.
            yield None if found is None or found < 0 <= min(bounds.values()) else self._contains(found)


def name_matches(patterns: Sequence[str], name: Any) -> Answer:
    if not isinstance(name, str):
        return None
    if any(resources.matches(pattern, name) for pattern in patterns):
        return True
    return None if any(resources.might_match(pattern, name) for pattern in patterns) else False


def negated(answer: Answer) -> Answer:
    return None if answer is None else not answer


def _any(answers: Iterable[Answer]) -> Answer:
    given = set(answers)
    return True if True in given else None if None in given else False


def _all(answers: Iterable[Answer]) -> Answer:
    return negated(_any(map(negated, answers)))


def _values(value: Any, keys: Sequence[str]) -> Iterator[Any]:
    if isinstance(value, list) and not (keys and is_index(keys[0])):
        for item in value:
            yield from _values(item, keys)
    elif keys:
        yield from _values(child(value, keys[0]), keys[1:])
    else:
        yield value


def _equals(value: Any, wanted: Any) -> Answer:
    if isinstance(wanted, bool):
        return value is wanted if isinstance(value, bool) else None
    if not isinstance(wanted, str):
        found = number(value)
        return None if found is None else found == number(wanted)
    if not isinstance(value, str):
        return None
    if value == wanted:
        return True
    try:
        alike = resources.blur(value) == resources.blur(wanted)
    except ValueError:
        return None
    return None if alike or (number(value) is not None and number(value) == number(wanted)) else False


def _contains(value: Any, piece: str) -> Answer:
    if not isinstance(value, str):
        return None
    if piece in value:
        return True
    try:
        return None if resources.blur(piece) in resources.blur(value) else False
    except ValueError:
        return None
