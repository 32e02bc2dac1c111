"""Costs and amounts: finite, non-negative decimals, never floats."""

from decimal import Decimal, InvalidOperation
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer

# Sums of such numbers stay exact within the default decimal precision of 28 digits.
_LARGEST = Decimal(10) ** 16
_FINEST = Decimal(10) ** -10


def money(value: Any) -> Decimal:
    """The value as a decimal, or `ValueError`. Anything finer than ten places is rounded up."""
    if isinstance(value, bool) or not isinstance(value, Decimal | int | float | str):
        raise ValueError(f"{value!r} is not a number")
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        raise ValueError(f"{value!r} is not a number") from None
    if not number.is_finite() or number < 0:
        raise ValueError(f"{value} is not a finite, non-negative number")
    if number >= _LARGEST:
        raise ValueError(f"{value} has more than 16 digits before the point")
    if int(number.as_tuple().exponent) < -10:
        number = number.quantize(_FINEST, rounding="ROUND_UP")
    return abs(number)


def spelt(number: Decimal) -> str:
    """The digits, without an exponent."""
    return format(number, "f")


Money = Annotated[Decimal, BeforeValidator(money), PlainSerializer(spelt, return_type=str, when_used="json")]
