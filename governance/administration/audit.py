"""The audit log: the events that the reader may see, filtered, as a page or a download."""

import re
from datetime import time
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from governance.administration import exports
from runs import access, actors
from runs.models import Event
from runs.pages.frame import PageRequest, page
from runs.paging import LARGEST_KEY, paginate
from runs.refusals import Invalid
from runs.typed import MomentField

FORMATS = {
    "csv": (exports.as_csv, "text/csv; charset=utf-8"),
    "jsonl": (exports.as_json_lines, "application/jsonl; charset=utf-8"),
}
BRIEF = 120
DIGEST = re.compile("[0-9a-f]{64}")


class Filters(forms.Form):
    kind = forms.CharField(
        label="Event", required=False, widget=forms.SearchInput({"placeholder": "lease, or lease.revoked"})
    )
    text = forms.CharField(label="Details contain", required=False, widget=forms.SearchInput)
    actor = forms.CharField(required=False)
    agent = forms.CharField(required=False)
    run = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_KEY)
    tool = forms.CharField(required=False)
    since = MomentField(label="From", required=False, day_at=time.min)
    until = MomentField(label="To", required=False, day_at=time.max)

    def events(self, user: User) -> QuerySet[Event]:
        given, rows = self.cleaned_data, access.events(user)
        if kind := given["kind"].lower().rstrip("."):
            rows = rows.filter(Q(kind=kind) | Q(kind__startswith=f"{kind}."))
        if actor := given["actor"]:
            rows = rows.filter(actor__in=actors.spellings(actor))
        if given["text"]:
            rows = rows.filter(data__icontains=given["text"])
        columns = {"agent": "agent__name", "run": "run_id", "tool": "tool", "since": "at__gte", "until": "at__lte"}
        return rows.filter(**{column: given[field] for field, column in columns.items() if given[field]})


@page
def log(request: PageRequest) -> HttpResponse:
    form = Filters(request.GET)
    if not form.is_valid():
        return render(request, "administration/audit.html", {"form": form}, status=422)
    found = paginate(form.events(request.user).select_related("agent"), request.GET.get("cursor"))
    query = request.GET.copy()
    query.pop("cursor", None)
    context = {
        "form": form,
        "page": found,
        "events": [(event, _brief(event.data)) for event in found.items],
        "query": query.urlencode(),
        "filtered": any(form.cleaned_data.values()),
    }
    return render(request, "administration/audit.html", context)


@page
def export(request: PageRequest, extension: str) -> StreamingHttpResponse:
    form = Filters(request.GET)
    if not form.is_valid():
        causes = (f"{form[field].label}: {' '.join(map(str, errors))}" for field, errors in form.errors.items())
        raise Invalid("invalid_input", " ".join(causes))
    write, content_type = FORMATS[extension]
    headers = {"Content-Disposition": f'attachment; filename="rienda-audit.{extension}"'}
    return StreamingHttpResponse(write(form.events(request.user)), content_type=content_type, headers=headers)


def _brief(data: dict[str, Any]) -> list[tuple[str, str]]:
    """What fits in a row. The whole is behind a disclosure."""
    shown = []
    for key, value in data.items():
        items = value if isinstance(value, list) else [value]
        text = ", ".join(str(item) for item in items if isinstance(item, str | int | float))
        if text and key != "agent" and not DIGEST.fullmatch(text):
            shown.append((key.replace("_", " "), text if len(text) <= BRIEF else f"{text[:BRIEF]}…"))
    return shown[:6]
