"""Dotted paths into a tool's arguments, and how the values found there compare."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Final

MISSING: Final = object()

_KEY = r"(?:[^.\\]|\\[.\\])*"
_PATH = re.compile(rf"{_KEY}(?:\.{_KEY})*")
_NUMBER = re.compile(r"-?[0-9]{1,100}(?:\.[0-9]{1,100})?(?:[eE][+-]?[0-9]{1,3})?")


def dotted(keys: Sequence[str]) -> str:
    """The path of a nested value. A dot inside a key is escaped, so that no two values share a path."""
    return ".".join(key.replace("\\", "\\\\").replace(".", "\\.") for key in keys)


def keys_of(path: str) -> tuple[str, ...]:
    if not _PATH.fullmatch(path):
        raise ValueError("a backslash in a path may only come before a dot or another backslash")
    return tuple(re.sub(r"\\(.)", r"\1", key) for key in re.findall(rf"({_KEY})\.", path + "."))


def child(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return value.get(key, MISSING)
    if isinstance(value, list) and is_index(key) and int(key) < len(value):
        return value[int(key)]
    return MISSING


def is_index(key: str) -> bool:
    return bool(re.fullmatch(r"0|[1-9][0-9]{0,8}", key))


def same(one: Any, other: Any) -> bool:
    """Equality that tells true from 1 and 1 from 1.0, as a tool can."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return type(one) is type(other) and bool(one == other)


def number(value: Any) -> Decimal | None:
    """The finite number that a value holds, if any. Decimals travel as strings, so those count."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | str):
        return None
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return None
    found = Decimal(repr(value) if isinstance(value, float) else value)
    return found if found.is_finite() else None


def countable(amount: Decimal | None) -> Decimal | None:
    """The amount, if it can be counted against a limit."""
    return amount if amount is not None and amount.is_finite() and amount >= 0 else None


def holding_amount(arguments: dict[str, Any], amount: Decimal | str | None) -> str | None:
    """The argument that is the effect's amount. One in cents, say, must not be shown as if it were in euros."""
    if amount is None:
        return None
    equal = [key for key, value in arguments.items() if number(value) == Decimal(amount)]
    return "amount" if "amount" in equal else equal[0] if len(equal) == 1 else None
