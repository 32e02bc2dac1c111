"""The field in which a person writes their own sentences."""

from typing import Any

from django import forms
from django.core.validators import MaxLengthValidator

from runs.pages.schema_controls import unix_lines
from runs.refusals import MAX_WORDS


class Words(forms.CharField):
    widget = forms.Textarea({"rows": 2})
    # Not `max_length`, with which the browser would cut a pasted text short without a word.
    default_validators = [MaxLengthValidator(MAX_WORDS, f"This is longer than {MAX_WORDS:,} characters.")]

    def to_python(self, value: Any) -> str:
        return unix_lines(super().to_python(value) or "")
