"""The form that defines a built-in agent."""

from dataclasses import dataclass
from typing import Any

from django import forms

from governance.builtin import definitions
from governance.builtin.definitions import MOST_INSTRUCTIONS, Config
from rienda import Tool
from runs.models import Connection


@dataclass(frozen=True)
class Choice:
    """A tool as plain values, since a template would call the tool itself."""

    value: str
    name: str
    risk: str
    summary: str
    checked: bool


def _choice(source: str, tool: Tool, checked: set[str]) -> Choice:
    value = f"{source}/{tool.name}"
    return Choice(
        value, tool.name, tool.risk, " ".join(tool.description.partition("\n\n")[0].split()), value in checked
    )


class AgentForm(forms.Form):
    name = forms.CharField(
        max_length=100,
        help_text="Letters, digits, '_', '.' and '-'. It cannot be changed later.",
        widget=forms.TextInput({"autocapitalize": "none", "autocomplete": "off", "spellcheck": "false"}),
    )
    description = forms.CharField(required=False, max_length=500, help_text="Shown to owners when they start a run.")
    instructions = forms.CharField(
        max_length=MOST_INSTRUCTIONS,
        widget=forms.Textarea({"rows": 10, "class": "instructions"}),
        help_text="How to work, in every run. Each run brings its own objective. Limits belong in the agent's policy.",
    )
    connection = forms.ChoiceField(label="Model")
    # The action checks the choices, and says which one no longer exists.
    tools = forms.Field(required=False, widget=forms.CheckboxSelectMultiple)
    plain_text = forms.ChoiceField(
        label="A reply that calls no tool",
        choices=[("ask", "Is a question for the owner"), ("finish", "Ends the run, as its result")],
        widget=forms.RadioSelect,
    )
    checkpoint_turns = forms.IntegerField(
        label="Most turns between checkpoints",
        min_value=2,
        max_value=100,
        help_text="If the model writes none by then, Rienda writes one from the record.",
    )
    version = forms.IntegerField(widget=forms.HiddenInput, min_value=0)

    def __init__(self, data: Any, saved: Config | None, version: int, *, may_widen: bool) -> None:
        defaults = {name: field.default for name, field in Config.model_fields.items() if not field.is_required()}
        super().__init__(data, initial=(saved.model_dump() if saved else defaults) | {"version": version})
        # Someone who cannot add tools or models is not shown what else the deployment is connected to.
        self._allowed = None if may_widen or saved is None else saved.tools
        models = Connection.objects.filter(kind="model").order_by("name")
        if saved is not None:
            del self.fields["name"]
            models = models if may_widen else models.filter(name=saved.connection)
        self.models = [(row.name, f"{row.name} ({row.settings['model']})") for row in models]
        # A browser would otherwise preselect another model in place of one that was deleted.
        unset = [] if saved is None or saved.connection in dict(self.models) else [("", "Choose a model")]
        self.fields["connection"].choices = unset + self.models  # type: ignore[attr-defined]

    def clean_instructions(self) -> str:
        return str(self.cleaned_data["instructions"]).replace("\r\n", "\n")

    @property
    def config(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in Config.model_fields}

    def groups(self) -> tuple[list[dict[str, Any]], list[str]]:
        return tool_groups(set(self["tools"].value() or ()), self._allowed)


def tool_groups(checked: set[str], allowed: list[str] | None) -> tuple[list[dict[str, Any]], list[str]]:
    """The tools to choose from, by where they come from, and the chosen ones that no longer exist."""
    groups, present = [], set()
    for source, tools in definitions.sources().items():
        kind, _, name = source.partition("/")
        choices = [_choice(source, tool, checked) for tool in tools]
        choices = [choice for choice in choices if allowed is None or choice.value in allowed]
        present |= {choice.value for choice in choices}
        if choices:
            count = sum(choice.checked for choice in choices)
            groups.append({"kind": kind, "name": name, "choices": choices, "open": count or len(choices) <= 8})
    return groups, sorted(choice.rpartition("/")[2] for choice in checked - present)
