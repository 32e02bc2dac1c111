"""The field for a contract's counts."""

from typing import Any

from django import forms

from runs.typed import AmountField


class Count(AmountField):
    """A whole number, with or without separators between its thousands."""

    def __init__(self, *, least: int = 1, most: int = 10**9, **options: Any) -> None:
        super().__init__(required=False, **options)
        self.least, self.most = least, most

    def to_python(self, value: Any) -> Any:
        number = super().to_python(None if value is None else str(value))
        if number is not None and (number != int(number) or not self.least <= number <= self.most):
            raise forms.ValidationError(f"Give a whole number from {self.least} to {self.most:,}.")
        return None if number is None else int(number)
