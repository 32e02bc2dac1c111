"""What a person types to explain a decision."""

from django import forms

from runs.pages.words import Words


class NoteForm(forms.Form):
    note = Words(required=False)


class DecisionForm(NoteForm):
    note = Words(required=False, help_text="Needed to deny: the agent is told why.")


class ReasonForm(forms.Form):
    reason = Words(required=False, help_text="Kept in the audit log.")
