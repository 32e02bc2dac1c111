"""Form fields that the steering pages share."""

from typing import Any

from django import forms

from runs.pages.schema_controls import unix_lines
from runs.refusals import MAX_WORDS
from runs.typed import AmountField


class Words(forms.CharField):
    """A person's own sentences."""

    widget = forms.Textarea({"rows": 2})

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_WORDS, **options)

    def to_python(self, value: Any) -> str:
        return unix_lines(super().to_python(value) or "")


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
