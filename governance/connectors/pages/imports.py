"""Importing an MCP server's tools, and choosing each one's risk and look-up."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render

from governance.connectors import placeholders, summaries
from governance.connectors.actions import find, require_kind
from governance.connectors.mcp import actions
from governance.connectors.pages.connections import submitted, version
from governance.connectors.pages.forms import blame, line
from rienda import canonical
from runs.actors import person
from runs.pages.frame import PageRequest, act, page, posted
from runs.refusals import NotFound, Refusal
from runs.visible import visible

RISKS = [
    ("high", "High: a reviewer approves each call"),
    ("low", "Low: a lease is enough"),
    ("read", "Read: it changes nothing, and may be repeated freely"),
]
PROOFS = [
    ("nothing", "Nothing: ask a person"),
    ("an unchanged answer", "The answer is the same as before the call. The reviewer sees it, and a change asks again"),
    ("the text is missing", "The answer does not hold that text"),
]


class ToolForm(forms.Form):
    risk = forms.ChoiceField(choices=RISKS, widget=forms.RadioSelect)
    resource = line("Resource", "What it touches, such as file:{path}. Otherwise the whole tool is one resource.")
    errors_change_nothing = forms.BooleanField(
        label="When it reports an error, it has changed nothing",
        required=False,
        help_text="The agent is then told of the error. Otherwise the call is looked up, or a person is asked.",
    )
    tool = forms.ChoiceField(label="Read tool", required=False, help_text="Only tools whose risk is read are listed.")
    arguments = forms.CharField(
        label="Its arguments",
        required=False,
        widget=forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false"}),
        help_text="One to a line, such as path = {path}.",
    )
    shows = line("Text that shows the call happened", "Such as {content}. It must appear more often than before.")
    missing_error = line("Error that means there is nothing yet", "Part of its text, such as ENOENT.")
    absent_on = forms.ChoiceField(
        label="What proves that the call did not happen", choices=PROOFS, widget=forms.RadioSelect
    )

    def __init__(self, pins: dict[str, Any], verb: str, data: Mapping[str, Any] | None) -> None:
        choices = pins[verb]["choices"]
        lookup = choices["lookup"] or {"absent_on": "nothing", "arguments": {}}
        lines = "\n".join(f"{name} = {placeholders.spelt(value)}" for name, value in lookup["arguments"].items())
        super().__init__(data, initial=choices | lookup | {"arguments": lines}, use_required_attribute=False)
        self.readers = {
            other: pin["schema"].get("properties") or {}
            for other, pin in pins.items()
            if other != verb and pin["choices"]["risk"] == "read"
        }
        options = [(other, visible(f"{other} ({', '.join(names)})")) for other, names in self.readers.items()]
        self.fields["tool"].choices = [("", "None"), *options]  # type: ignore[attr-defined]

    def clean_arguments(self) -> dict[str, Any]:
        rules, found = self.readers.get(self.cleaned_data.get("tool", ""), {}), {}
        for text in filter(str.strip, self.cleaned_data["arguments"].splitlines()):
            name, equals, value = (part.strip() for part in text.partition("="))
            if not (name and equals) or name in found:
                raise forms.ValidationError("Write each argument once, as name = value.")
            found[name] = value
            if not (isinstance(rules.get(name), dict) and rules[name].get("type") == "string"):
                with suppress(ValueError):
                    found[name] = canonical.parse(value)
        return found

    def choices(self) -> dict[str, Any]:
        data = dict(self.cleaned_data)
        own = {name: data.pop(name) for name in ("risk", "resource", "errors_change_nothing")}
        return own | {"lookup": data if data["tool"] else None}

    def refuse(self, refusal: Refusal) -> None:
        blame(refusal, self, refusal.field.removeprefix("lookup.").partition(".")[0])


@page("POST")
def import_tools(request: PageRequest, name: str) -> HttpResponse:
    return act(
        request,
        lambda: actions.import_tools(name, actor=person(request.user)),
        to=f"/connections/{name}",
        done=lambda outcome: visible(summaries.imported(outcome)),
    )


@page("POST")
def set_risks(request: PageRequest, name: str) -> HttpResponse:
    risks = {key.removeprefix("risk."): {"risk": risk} for key, risk in request.POST.items() if key.startswith("risk.")}
    return act(
        request,
        lambda: actions.configure_tools(name, risks, actor=person(request.user), version=version(request)),
        to=f"/connections/{name}",
        done="Saved the risks.",
    )


@page("GET", "POST")
def tool(request: PageRequest, name: str, verb: str) -> HttpResponse:
    actor = person(request.user)
    row = find(name, actor=actor)
    require_kind(row, "mcp")
    pins = row.catalog.get("tools", {})
    if verb not in pins:
        raise NotFound("tool")
    form = ToolForm(pins, verb, posted(request))

    def save() -> str:
        actions.configure_tools(name, {verb: form.choices()}, actor=actor, version=version(request))
        messages.success(request, f"Saved {name}_{verb}.")
        return f"/connections/{name}"

    outcome = submitted(request, form, save, form.refuse)
    if isinstance(outcome, HttpResponse):
        return outcome
    context = {
        "row": row,
        "verb": verb,
        "pin": pins[verb],
        "server_says": summaries.server_says(pins[verb]),
        "form": form,
        "version": request.POST.get("version", row.version),
    }
    return render(request, "connections/tool.html", context, status=outcome)
