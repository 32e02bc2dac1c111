"""The form of a connection. A secret that was typed is never sent back to the browser."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django import forms

from governance.connectors.actions import Secret
from governance.connectors.kinds import Kind
from runs.models import Connection
from runs.pages.schema_forms import SchemaForm
from runs.refusals import Refusal

SPARE_SECRETS = 3
_PLAIN = {"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


@dataclass(frozen=True)
class SecretFields:
    value: forms.BoundField
    variable: forms.BoundField
    name: forms.BoundField | None = None
    remove: forms.BoundField | None = None


def line(label: str, help: str = "", required: bool = False, **more: Any) -> forms.CharField:
    return forms.CharField(label=label, help_text=help, required=required, widget=forms.TextInput(_PLAIN), **more)


def blame(refusal: Refusal, form: forms.BaseForm, path: str) -> None:
    """Put the cause beside the field that it names, without repeating that name."""
    if path in form.fields:
        form.add_error(path, str(refusal).removeprefix(f"{path}: "))
    else:
        form.add_error(None, str(refusal))


def schema_form(schema: dict[str, Any], data: Mapping[str, Any] | None, **options: Any) -> SchemaForm:
    """A choice that has a default is always made, so it is not offered as optional."""
    form = SchemaForm(schema, data, **options)
    for field in form.fields.values():
        if isinstance(field.widget, forms.Select) and field.initial:
            field.required = True
            field.widget.choices = [choice for choice in field.widget.choices if choice[0]]
    return form


class ConnectionForm(forms.Form):
    def __init__(self, kind: Kind, row: Connection | None, data: Mapping[str, Any] | None) -> None:
        super().__init__(data, use_required_attribute=False)
        self.kind, self.row = kind, row
        if row is None:
            self.fields["name"] = line("Name", "Such as shop. Its tools are named after it, so it cannot change.", True)
        else:
            self.fields["version"] = forms.IntegerField(widget=forms.HiddenInput, initial=row.version)
        self.fields["address"] = line(kind.address_label, kind.address_help, initial=row and row.address)
        self.fields["address"].required = _refuses_no_address(kind)
        self.main = list(self)
        self.settings_form: SchemaForm | None = None
        if kind.settings.model_config.get("extra") == "allow":
            self.fields["settings"] = forms.JSONField(
                required=False,
                initial=(row and row.settings) or {},
                help_text="A JSON object, for whatever is not secret.",
                widget=forms.Textarea({"rows": 3, "class": "mono"}),
            )
            self.main.append(self["settings"])
        elif kind.settings.model_fields:
            schema = kind.settings.model_json_schema()
            self.settings_form = schema_form(schema, data, value=row.settings if row else None, prefix="settings")
        self.saved = row.secrets if row else {}
        labels = dict(kind.secrets) | {name: name for name in self.saved if name not in kind.secrets}
        self.secrets = {name: self._secret(name, label) for name, label in labels.items()}
        self.spares = [self._spare(index) for index in range(SPARE_SECRETS if kind.other_secrets else 0)]
        self.given: dict[str, Secret] = {}

    def is_valid(self) -> bool:
        return all([super().is_valid(), self.settings_form is None or self.settings_form.is_valid()])

    def clean(self) -> None:
        for name, fields in [*self.secrets.items(), *(("", spare) for spare in self.spares)]:
            value, variable = (self.cleaned_data.get(field.name) for field in (fields.value, fields.variable))
            name = self.cleaned_data.get(fields.name.name, "") if fields.name else name
            named_before = self.saved.get(name, {}).get("env")
            if fields.name and bool(name) != bool(value or variable):
                self.add_error(fields.name.name, "Give both a name and a value.")
            elif value and variable and variable != named_before:
                self.add_error(fields.variable.name, "Give the secret or a variable, not both.")
            elif value or variable:
                self.given[name] = value or {"env": variable}
            elif named_before:
                self.given[name] = None
            if fields.remove and self.cleaned_data.get(fields.remove.name) and not value:
                self.given[name] = None
        if not isinstance(self.cleaned_data.get("settings") or {}, dict):
            self.add_error("settings", 'Write a JSON object, such as {"region": "eu"}.')

    def arguments(self) -> dict[str, Any]:
        data = self.cleaned_data
        return {
            "name": self.row.name if self.row else data["name"],
            "kind": self.kind.name,
            "address": data["address"],
            "settings": self.settings_form.value if self.settings_form else data.get("settings"),
            "secrets": self.given,
            "version": data.get("version", 0),
        }

    def refuse(self, refusal: Refusal) -> None:
        if self.settings_form is not None and refusal.field.startswith("settings."):
            blame(refusal, self.settings_form, refusal.field.removeprefix("settings."))
        else:
            blame(refusal, self, refusal.field)

    def ask_for_secrets_again(self) -> None:
        for fields in (*self.secrets.values(), *self.spares):
            if fields.value.data and not fields.value.errors:
                self.add_error(fields.value.name, "Type it again. A secret is never sent back to the browser.")

    def _secret(self, name: str, label: str) -> SecretFields:
        source, field = self.saved.get(name, {}), f"secrets.{name}"
        kept = "One is saved. Leave this empty to keep it." if "sealed" in source else ""
        self.fields[field] = _password(label, kept)
        self.fields[f"variables.{name}"] = _variable(source.get("env"))
        if source:
            self.fields[f"remove.{name}"] = forms.BooleanField(label="Remove it", required=False)
        return SecretFields(self[field], self[f"variables.{name}"], remove=self[f"remove.{name}"] if source else None)

    def _spare(self, index: int) -> SecretFields:
        names = [f"other.{index}.{part}" for part in ("value", "variable", "name")]
        self.fields.update(zip(names, (_password("Value"), _variable(None), line("Called")), strict=True))
        return SecretFields(*(self[name] for name in names))


def _password(label: str, help: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help, required=False, strip=False, widget=widget)


def _variable(initial: str | None) -> forms.CharField:
    return line("Environment variable", "It must be set for the web server and every worker.", initial=initial)


def _refuses_no_address(kind: Kind) -> bool:
    try:
        kind.check_address("")
    except ValueError:
        return True
    return False
