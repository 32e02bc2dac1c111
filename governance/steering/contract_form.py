"""A contract as a form, for starting a run and for amending one."""

from datetime import time, timedelta
from typing import Any

from django import forms
from django.conf import settings

from approvals.actions import contracts
from approvals.arguments import same
from approvals.policy import Policy
from governance.steering.fields import Count
from rienda.contracts import Budget, Contract, Stop
from runs.models import Definition
from runs.pages.schema_controls import unix_lines
from runs.pages.schema_forms import SchemaForm
from runs.pages.words import Words
from runs.typed import AmountField, DurationField, MomentField
from runs.visible import visible

_STOP = Stop().model_dump()
_NESTED = dict.fromkeys(Budget.model_fields, "budget") | dict.fromkeys(_STOP, "stop")
# The fields behind each disclosure, which opens if one of them is at fault or was changed.
_SECTIONS = {
    "authority": ("tools", "resources", "lease_seconds"),
    "more": ("start_at", "expected_outcome", "steps", "tokens", *_STOP),
}


class ContractForm(forms.Form):
    """`input` is a form of its own, made from the agent's types. This one is valid only if that one is."""

    objective = Words(required=False, help_text="What this run is for. Reviewers see it beside each request.")
    expected_outcome = Words(required=False, help_text="How you will know that it is done.")
    cost = AmountField(required=False)
    deadline = MomentField(required=False, day_at=time(23, 59))
    start_at = MomentField(label="Start", required=False, day_at=time.min, help_text="Leave it empty to start now.")
    steps = Count(label="Most steps", least=0, most=10**15)
    tokens = Count(label="Most tokens", least=0, most=10**15)
    tools = forms.MultipleChoiceField(required=False, widget=forms.CheckboxSelectMultiple)
    resources = Words(required=False, help_text="One pattern to a line, such as “order:*”.")
    lease_seconds = DurationField(label="Length of a lease", required=False, help_text="The policy may shorten it.")
    checkpoint_steps = Count(label="Steps between checkpoints")
    checkpoint_minutes = Count(label="Working minutes between checkpoints")
    on_stall = forms.ChoiceField(
        label="If it makes no progress",
        choices=[("block", "Block it for my review"), ("pause", "Pause it"), ("slow", "Slow it down")],
        required=False,
    )
    after_effects = Count(label="Stop after this many effects")
    after_failures = Count(label="Stop after this many failures")
    after_denials = Count(label="Stop after this many denials")

    def __init__(self, data: Any, definition: Definition, policy: Policy, contract: Contract | None = None) -> None:
        """`contract` gives the values to begin with."""
        usual = contracts.default_tools(definition)
        blank = {"tools": usual, "resources": "\n".join(policy.resources)} | _STOP
        super().__init__(data, initial=_initial(contract) if contract else blank, use_required_attribute=False)
        self.input = SchemaForm(
            definition.spec["schema"], data, value=contract.input if contract else {}, prefix="input"
        )
        # The fields that the reader has come for.
        self.wanted: set[str] = set()
        self._input_before = contract and contract.input
        tools: Any = self.fields["tools"]
        tools.choices = [(name, visible(name)) for name in dict.fromkeys([*usual, *self.initial["tools"]])]
        self.fields["cost"].label = f"Budget in {settings.RIENDA_CURRENCY}"
        self.fields["cost"].help_text = "What models and tools may cost."
        for name, most in policy.budget:
            if most is not None:
                self.fields[name].help_text = f"The policy allows at most {most}."

    def is_valid(self) -> bool:
        return all([super().is_valid(), self.input.is_valid()])

    def clean_lease_seconds(self) -> int | None:
        length = self.cleaned_data["lease_seconds"]
        if length is not None and not 1 <= length.total_seconds() <= 10**9:
            raise forms.ValidationError("A lease lasts from a second to 30 years.")
        return None if length is None else int(length.total_seconds())

    def clean_resources(self) -> list[str] | None:
        return [line.strip() for line in self.cleaned_data["resources"].split("\n") if line.strip()] or None

    def asked(self, *, only_changes: bool = False) -> dict[str, Any]:
        """The fields of `contracts.Request`."""
        asked: dict[str, Any] = {}
        for name in self.changed_data if only_changes else self.fields:
            value = self.cleaned_data[name]
            if name in _NESTED:
                asked.setdefault(_NESTED[name], {})[name] = _STOP.get(name) if value in (None, "") else value
            elif name in contracts.Request.model_fields:
                asked[name] = value
        if not only_changes or not same(self.input.value, self._input_before):
            asked["input"] = self.input.value
        return asked

    @property
    def input_shown(self) -> bool:
        return bool(self.input.errors or self.input.value or self._input_before)

    @property
    def open(self) -> dict[str, bool]:
        touched = {*self.errors, *self.changed_data} if self.is_bound else self.wanted
        return {section: not touched.isdisjoint(names) for section, names in _SECTIONS.items()}


def _initial(contract: Contract) -> dict[str, Any]:
    """As each field would read its own text back, so that one left alone does not count as changed."""
    return {
        "objective": unix_lines(contract.objective).strip(),
        "expected_outcome": unix_lines(contract.expected_outcome).strip(),
        "deadline": contract.deadline and contract.deadline.replace(microsecond=0),
        "start_at": contract.start_at and contract.start_at.replace(microsecond=0),
        "tools": contract.tools,
        "resources": "\n".join(contract.resources),
        "lease_seconds": contract.lease_seconds and timedelta(seconds=contract.lease_seconds),
        **dict(contract.budget),
        **dict(contract.stop),
    }
