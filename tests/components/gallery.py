"""Pages that exist only to show the components. A test sets what `/live` shows through `world`."""

from datetime import timedelta

from django import forms
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import include, path

from runs import clock, typed
from runs.pages.frame import act, page, polled
from runs.pages.schema_forms import SchemaForm
from runs.paging import Page
from runs.refusals import Conflict, Forbidden, Invalid, NotFound
from runs.templatetags.badges import STATES

world = {}

HOSTILE = '<img src=x onerror="alert(1)"> pay\u202egpj.exe' + " " * 400 + "W" * 120
ORDER = {
    "type": "object",
    "required": ["customer", "lines"],
    "properties": {
        "customer": {"type": "string", "description": "As the billing system knows them."},
        "urgent": {"type": "boolean", "default": False},
        "tags": {"type": "array", "items": {"type": "string"}},
        "lines": {
            "type": "array",
            "items": {
                "type": "object",
                "required": ["sku"],
                "properties": {"sku": {"type": "string"}, "count": {"type": "integer", "minimum": 1}},
            },
        },
    },
}
REFUSALS = {
    "conflict": Conflict("decided", "Someone decided first."),
    "field": Invalid("too_much", "That is over the limit.", "amount"),
    "forbidden": Forbidden("role", "Only a reviewer may."),
    "missing": NotFound("run"),
}


class TermsForm(forms.Form):
    amount = typed.AmountField(help_text="In EUR.")
    length = typed.DurationField(required=False)
    deadline = typed.MomentField(required=False)
    note = forms.CharField(widget=forms.Textarea, required=False)
    stall = forms.ChoiceField(choices=[("block", "Block"), ("slow", "Slow")], widget=forms.RadioSelect, required=False)
    notify = forms.BooleanField(required=False)


class Filters(forms.Form):
    search = forms.CharField(widget=forms.SearchInput, required=False)
    state = forms.ChoiceField(choices=[("", "Any"), ("running", "Running")], required=False)
    since = typed.MomentField(required=False)


@page
def components(request):
    now = clock.now()
    text = "".join(f"line {number}\n" for number in range(20))
    artifact = {"sha256": "ab" * 32, "name": "report.pdf", "size": 123456, "media_type": "application/pdf"}
    context = {
        "states": STATES,
        "past": now - timedelta(minutes=3),
        "future": now + timedelta(minutes=18),
        "hostile": HOSTILE,
        "filters": Filters(request.GET),
        "page": Page([], "7"),
        "email": {"to": ["customer@example.com"], "subject": "Your refund", "body": "Hello,\n\nIt is on its way."},
        "refund": {"amount": "1420.5", "reason": HOSTILE, "lines": [{"sku": "A", "gift": None}], "proof": artifact},
        "edit": {"path": "notes.txt", "content": text.replace("line 12", "line twelve")},
        "observed": {"content": text},
    }
    return render(request, "gallery/components.html", context)


@page("GET", "POST")
def terms(request):
    form = TermsForm(request.POST or None)

    def show():
        return render(request, "gallery/form.html", {"form": form})

    def save():
        if refusal := REFUSALS.get(form.cleaned_data["note"]):
            raise refusal
        world["saved"].append(form.cleaned_data)

    return act(request, save, to="/terms", done="Saved.", form=form, show=show) if request.POST else show()


@page("GET", "POST")
def order(request):
    form = SchemaForm(ORDER, request.POST or None, value={"customer": "c-1", "lines": [{"sku": "A"}]}, prefix="input")
    return JsonResponse(form.value) if form.is_valid() else render(request, "gallery/form.html", {"form": form})


@page
def live(request):
    if world.get("down"):
        return HttpResponse(status=503)
    shown = dict(world)
    return polled(request, "gallery/live.html", shown, version=shown, every=0.2)


urlpatterns = [
    path("components", components),
    path("terms", terms),
    path("order", order),
    path("live", live),
    path("", include("governance.urls")),
]
