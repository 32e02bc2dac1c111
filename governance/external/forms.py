"""The forms that register an external agent and a gateway agent."""

import json
from typing import Any

from django import forms

from rienda import canonical
from rienda.errors import UnfitValue
from runs.models import Agent

_CODE = {"autocapitalize": "none", "autocomplete": "off", "spellcheck": "false"}


class RegistrationForm(forms.Form):
    name = forms.CharField(
        max_length=100,
        help_text="Letters, digits, '_', '.' and '-'. It cannot be changed later.",
        widget=forms.TextInput(_CODE),
    )
    description = forms.CharField(required=False, max_length=500)
    owner = forms.CharField(
        max_length=150,
        help_text="The person who answers for the runs that the agent starts. They get the owner role.",
        widget=forms.TextInput(_CODE),
    )

    def __init__(self, data: Any, agent: Agent | None, me: str) -> None:
        saved = agent.spec["config"] if agent else {"unlisted": True}
        super().__init__(data, initial=saved | {"owner": agent.owner.username if agent and agent.owner else me})
        if agent is not None:
            del self.fields["name"]

    @property
    def config(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name not in ("name", "owner")}


class ToolList(forms.CharField):
    """A name and a risk on each line, or JSON as the API takes it."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, list):
            return value
        if all(tool.keys() <= {"name", "risk"} for tool in value):
            return "\n".join(f"{tool['name']} {tool.get('risk', 'high')}" for tool in value)
        return json.dumps(value, indent=2, ensure_ascii=False)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        if text.startswith(("[", "{")):
            try:
                return canonical.parse(text)
            except UnfitValue as error:
                raise forms.ValidationError(str(error)) from None
        tools = []
        for number, line in enumerate(text.splitlines(), 1):
            words = line.replace(",", " ").replace(":", " ").split()
            if len(words) > 2 or (len(words) == 2 and words[1].lower() not in ("read", "low", "high")):
                raise forms.ValidationError(f"Line {number} should be a tool's name, then read, low or high.")
            if words:
                tools.append({"name": words[0], "risk": words[1].lower() if words[1:] else "high"})
        return tools


class ExternalForm(RegistrationForm):
    tools = ToolList(
        required=False,
        max_length=1_000_000,
        widget=forms.Textarea({"rows": 6, "class": "mono", "placeholder": "get_order read\nrefund high"} | _CODE),
        help_text="One on each line, with its risk: read, low or high. For schemas and resources, paste a JSON list.",
    )
    unlisted = forms.BooleanField(
        required=False,
        label="Treat any other tool as high risk",
        help_text="Each call of one then needs an approval. Otherwise it is refused.",
    )


class GatewayForm(RegistrationForm):
    # The action checks the choices, and says which one no longer exists.
    tools = forms.Field(required=False, widget=forms.CheckboxSelectMultiple)
