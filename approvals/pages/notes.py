"""What a person types to explain a decision."""

from typing import Any

from django import forms

from runs.pages.schema_controls import unix_lines


class Note(forms.CharField):
    """Its length is the action's to check, since a `maxlength` would cut a pasted text short without a word."""

    widget = forms.Textarea({"rows": 2})

    def to_python(self, value: Any) -> str:
        return unix_lines(super().to_python(value) or "")


class NoteForm(forms.Form):
    note = Note(required=False)


class DecisionForm(NoteForm):
    note = Note(required=False, help_text="Needed to deny: the agent is told why.")


class ReasonForm(forms.Form):
    reason = Note(required=False, help_text="Kept in the audit log.")
