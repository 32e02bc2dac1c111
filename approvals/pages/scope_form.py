"""The terms of a scope as fields. Left as they are, they cover the effect under review and nothing else."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django import forms

from approvals import scopes
from approvals.arguments import countable, number
from runs.pages.schema_controls import Lines, Number, Text
from runs.refusals import Invalid, shaped
from runs.typed import AmountField, DurationField
from runs.visible import visible

# Django refuses a request with over 1,000 fields.
MOST_ARGUMENTS = 100
FIRST_SECONDS = 900
_LONGEST_CHOICE = 200


class Patterns(forms.CharField):
    """Resource patterns, one to a line."""

    widget = forms.Textarea({"rows": 2, "class": "mono", "spellcheck": "false"})

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(value).splitlines() if line.strip()]


def whole_seconds(form: forms.Form, name: str) -> int | None:
    length = form.cleaned_data.get(name)
    return None if length is None else int(length.total_seconds())


@dataclass(frozen=True)
class Argument:
    path: str
    value: Any
    rule: forms.BoundField
    at_most: forms.BoundField | None
    one_of: forms.BoundField | None

    @property
    def shown(self) -> str:
        return json.dumps(self.value, ensure_ascii=False)


class ScopeForm(forms.Form):
    """Once valid, `.terms` is the scope."""

    count = forms.IntegerField(
        label="Calls", min_value=1, max_value=scopes.MAX_COUNT, initial=1, help_text="Counting this one."
    )
    total_amount = AmountField(required=False, help_text="Of all the calls.")
    seconds = DurationField(label="Within", initial=FIRST_SECONDS, help_text="Of being granted.")
    patterns = Patterns(required=False, help_text="One to a line. A * stands for any text.")

    def __init__(self, subject: scopes.Subject, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(data, use_required_attribute=False)
        self.subject = subject
        self.kinds = sorted({f"{name.partition(':')[0]}:*" for name in subject.resources if _has_kind(name)})
        self._offer_resources()
        if subject.amount is None:
            del self.fields["total_amount"]
        else:
            total = self.fields["total_amount"]
            total.label, total.initial = f"Total {subject.currency or 'amount'}", subject.amount
        leaves = list(scopes.paths(subject.arguments).items())
        self.left_out = max(len(leaves) - MOST_ARGUMENTS, 0)
        self.arguments = [self._offer_rules(index, *leaf) for index, leaf in enumerate(leaves[:MOST_ARGUMENTS])]

    def _offer_resources(self) -> None:
        named = self.subject.resources
        more = f" and {len(named) - 3} more" if len(named) > 3 else ""
        choices = [("same", f"Only {', '.join(named[:3])}{more}" if named else "None, like this call")]
        if named and all(map(_has_kind, named)):
            choices.append(("kind", f"Any of the kind: {', '.join(self.kinds)}"))
        choices.append(("patterns", "Those that match patterns"))
        self.fields["reach"] = forms.ChoiceField(
            label="Resources",
            choices=[(key, visible(words)) for key, words in choices],
            widget=forms.RadioSelect,
            initial="same",
        )
        self.fields["patterns"].initial = "\n".join(named)

    def _offer_rules(self, index: int, path: str, value: Any) -> Argument:
        rule, at_most, one_of = (f"{part}-{index}" for part in ("rule", "at_most", "one_of"))
        choices = [("same", "Stays the same")]
        if lines := _lines_for(value):
            choices.append(("one_of", "Is one of…"))
            self.fields[one_of] = forms.CharField(
                label=f"Values of {path}",
                required=False,
                initial=lines.write([value]),
                widget=lines.widget(),
                help_text=lines.hint,
            )
        if (size := countable(number(value))) is not None:
            choices.append(("at_most", "Is at most…"))
            self.fields[at_most] = AmountField(label=f"Limit of {path}", required=False, initial=size)
        choices.append(("any", "May be anything"))
        self.fields[rule] = forms.ChoiceField(label=path or "(no name)", choices=choices, initial="same")
        bound = (self[name] if name in self.fields else None for name in (at_most, one_of))
        return Argument(path, value, self[rule], *bound)

    def clean(self) -> None:
        given = self.cleaned_data
        rules = {argument.path: self._rule(index, argument) for index, argument in enumerate(self.arguments)}
        if given.get("reach") == "patterns" and not given.get("patterns"):
            self.add_error("patterns", "Give at least one pattern.")
        seconds = whole_seconds(self, "seconds")
        if seconds is not None and not 1 <= seconds <= scopes.MAX_SECONDS:
            self.add_error("seconds", f"A scope lasts from a second to {scopes.MAX_SECONDS // 86400} days.")
        if self.errors:
            return
        wanted = {
            "count": given["count"],
            "seconds": seconds,
            "total_amount": given.get("total_amount"),
            "resources": {"same": None, "kind": self.kinds, "patterns": given["patterns"]}[given["reach"]],
            "arguments": {path: rule for path, rule in rules.items() if rule != "same"},
        }
        try:
            self.terms = shaped(scopes.ScopeTerms, wanted, "invalid_scope")
            scopes.check(self.terms, self.subject)
        except Invalid as refusal:
            name = refusal.field.removeprefix("scope.").partition(".")[0].replace("resources", "patterns")
            self.add_error(name if name in self.fields else None, str(refusal))

    def _rule(self, index: int, argument: Argument) -> Any:
        rule, limit = self.cleaned_data.get(f"rule-{index}"), f"at_most-{index}"
        if rule != "at_most":
            # Its box is out of sight, so what is left in it must not hold the form up.
            self.errors.pop(limit, None)
        if rule not in ("at_most", "one_of"):
            return rule
        name, lines = f"{rule}-{index}", _lines_for(argument.value)
        try:
            given = self.cleaned_data.get(name)
            given = lines.read(given or "") if lines and rule == "one_of" else given
            if given in (None, []) and name not in self.errors:
                raise forms.ValidationError("Fill this in, or choose another rule.")
        except forms.ValidationError as error:
            self.add_error(name, error)
        return {rule: given}


def first_terms(subject: scopes.Subject) -> scopes.ScopeTerms:
    return scopes.ScopeTerms(count=1, seconds=FIRST_SECONDS, total_amount=subject.amount)


def advice(terms: scopes.ScopeTerms, subject: scopes.Subject) -> list[str]:
    """Why these terms would cover less than their author probably means."""
    found = []
    if terms.count == 1:
        found.append("Allow more calls, or it covers only this one.")
    if subject.amount and terms.total_amount == subject.amount:
        found.append("Raise the total: this call uses all of it.")
    if not terms.arguments:
        found.append("Open an argument. A call with the very same ones is a repeat, which no scope covers.")
    named = {name.partition(":")[2] for name in subject.resources}
    leaves = scopes.paths(subject.arguments)
    if terms.resources is None and (tied := [path for path in terms.arguments if str(leaves[path]) in named]):
        found.append(f"Widen the resources too: another {tied[0]} is another resource.")
    return found


def _has_kind(resource: str) -> bool:
    """All of "https:" is the whole web, which nobody should grant with one tap."""
    return ":" in resource and "://" not in resource


def _lines_for(value: Any) -> Lines | None:
    """A box for other values of the same type, if this one survives being written on a line."""
    kinds = {str: Text("", None), int: Number("integer"), float: Number("number")}
    if type(value) not in kinds or len(str(value)) > _LONGEST_CHOICE or visible(str(value)) != str(value):
        return None
    lines = Lines(kinds[type(value)], [value])
    return lines if lines.can_hold([value]) else None
