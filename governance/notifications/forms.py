"""The forms of the notification pages."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group, User

from governance.notifications.kinds import CHOICES
from governance.notifications.models import Delivery, Destination
from runs import access
from runs.models import Agent
from runs.typed import DurationField

_ADDRESS_HELP = {
    "chat": "An Apprise URL, such as slack://TOKEN_A/TOKEN_B/TOKEN_C or ntfys://HOST/TOPIC, "
    "or the webhook address that Slack or Discord gave you.",
    "webhook": "The https:// address that Rienda posts signed JSON to.",
}


def _kinds(label: str) -> forms.MultipleChoiceField:
    return forms.MultipleChoiceField(
        label=label, choices=list(CHOICES.items()), required=False, widget=forms.CheckboxSelectMultiple
    )


def _agents(label: str, agents: Any, help_text: str) -> "forms.ModelMultipleChoiceField[Agent]":
    return forms.ModelMultipleChoiceField(
        agents.order_by("name"), label=label, required=False, widget=forms.CheckboxSelectMultiple, help_text=help_text
    )


class PreferenceForm(forms.Form):
    kinds = _kinds("Tell me when")
    by_email = forms.BooleanField(label="Send these by email", required=False)

    def __init__(self, user: User, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if (agents := access.agents(user)).exists():
            self.fields["muted"] = _agents("Mute these agents", agents, "Their requests still reach your inbox.")


class DestinationForm(forms.Form):
    name = forms.CharField(max_length=60)
    # A password's box, so that not even a form that was refused shows it again.
    address = forms.CharField(widget=forms.PasswordInput({"autocomplete": "new-password"}))
    person = forms.ModelChoiceField(
        User.objects.order_by("username"),
        label="Belongs to",
        required=False,
        empty_label="Nobody: it is shared",
        help_text="A person's destination hears only of what they may see and have chosen. "
        "A shared one hears of every run of its agents, whoever reads it.",
    )
    kinds = _kinds("Tell it when")

    def __init__(self, channel: str, data: Any, existing: Destination | None = None) -> None:
        initial: dict[str, Any] = {"kinds": list(CHOICES)}
        if existing:
            initial = {name: getattr(existing, name) for name in ("name", "person", "kinds", "agents", "enabled")}
        super().__init__(data, initial=initial)
        address = self.fields["address"]
        address.help_text = f"{_ADDRESS_HELP[channel]} It is stored encrypted and never shown again."
        if Agent.objects.exists():
            self.fields["agents"] = _agents("Only for these agents", Agent.objects, "With none ticked, every agent.")
        if existing:
            address.label, address.required = "New address", False
            address.help_text = f"Leave it empty to keep the stored one. {_ADDRESS_HELP[channel]}"
            self.fields["enabled"] = forms.BooleanField(label="Send to this destination", required=False)


class EscalationForm(forms.Form):
    agent = forms.ModelChoiceField(Agent.objects.order_by("name"), required=False, empty_label="Default for all agents")
    group = forms.ModelChoiceField(Group.objects.order_by("name"), label="Fallback group", empty_label="Choose a group")
    after = DurationField(label="Undecided for")


class LogFilter(forms.Form):
    to = forms.CharField(label="Sent to", required=False, widget=forms.SearchInput)
    state = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((state, state.capitalize()) for state in Delivery.STATES)]
    )
    run = forms.IntegerField(required=False, min_value=1, max_value=2**63 - 1)
