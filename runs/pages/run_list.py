"""Every run that a person may see, with search and filters."""

import re
from datetime import time
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Left
from django.http import HttpResponse

from runs import access, moves, reasons
from runs.models import Agent, Checkpoint, Effect, Run
from runs.pages.frame import PageRequest, page, polled
from runs.paging import paginate
from runs.typed import MomentField

LIVE = sorted(set(moves.RUN) - moves.FINAL)
FOR_PEOPLE = [name for name, code in reasons.CODES.items() if code.who != "nobody"]
_GROUPS = {
    "live": ("Not finished", Q(state__in=LIVE)),
    "attention": ("Needs a person", Q(reason_code__in=FOR_PEOPLE)),
    "finished": ("Finished", Q(state__in=moves.FINAL)),
}
_STATES = ["prepared", "running", "waiting", "blocked", "paused", "cancelling", "completed", "failed", "cancelled"]


class Filters(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Objective, effect, checkpoint or number"}),
    )
    state = forms.ChoiceField(
        required=False,
        choices=[
            ("", "Any"),
            *((name, label) for name, (label, _) in _GROUPS.items()),
            ("One state", [(state, state.capitalize()) for state in _STATES]),
        ],
    )
    agent = forms.ChoiceField(required=False, error_messages={"invalid_choice": "You can see no agent of that name."})
    owner = forms.CharField(required=False, max_length=150)
    since = MomentField(label="Started after", required=False, day_at=time.min)
    until = MomentField(label="Started before", required=False, day_at=time.max)

    def __init__(self, data: Any, user: User) -> None:
        super().__init__(data)
        shared = Exists(access.runs(user).filter(agent=OuterRef("pk")))
        names = (access.agents(user) | Agent.objects.filter(shared)).order_by("name").values_list("name", flat=True)
        field: Any = self.fields["agent"]
        field.choices = [("", "Any"), *((name, name) for name in names)]
        for name in ("since", "until"):
            self.fields[name].widget.attrs["placeholder"] = "3d ago"

    def by_owner_or_date(self) -> bool:
        return any(self.data.get(name) for name in ("owner", "since", "until"))

    def narrow(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        if not self.is_valid():
            return runs.none()
        given = self.cleaned_data
        if state := given["state"]:
            runs = runs.filter(_GROUPS[state][1] if state in _GROUPS else Q(state=state))
        lookups = {
            "agent__name": given["agent"],
            "owner__username__iexact": given["owner"],
            "created_at__gte": given["since"],
            "created_at__lte": given["until"],
        }
        runs = runs.filter(**{lookup: value for lookup, value in lookups.items() if value})
        if number := re.fullmatch(r"(?i)(?:#|run )([0-9]{1,18})", given["q"]):
            return runs.filter(pk=int(number[1]))
        return runs.filter(*(_mentions(word) for word in given["q"].split()[:10]))


def with_latest_summary(runs: QuerySet[Run]) -> QuerySet[Run]:
    """Ready to be listed: with agent, owner and `summary`, and without the columns that may be large."""
    latest = Checkpoint.objects.filter(run=OuterRef("pk"), superseded=False).order_by("-position")
    summary = Subquery(latest.annotate(start=Left("summary", 200)).values("start")[:1])
    return runs.select_related("agent", "owner").defer("contract_text", "stored_result").annotate(summary=summary)


@page
def run_list(request: PageRequest) -> HttpResponse:
    form = Filters(request.GET, request.user)
    shown = paginate(form.narrow(access.runs(request.user)).values("id", "version"), request.GET.get("cursor"))

    def context() -> dict[str, Any]:
        return {
            "form": form,
            "page": shown,
            "runs": with_latest_summary(Run.objects.filter(pk__in=[row["id"] for row in shown.items])).order_by("-pk"),
            "filtered": any(request.GET.get(name) for name in (*form.fields, "cursor")),
            "may_start": access.agents(request.user, "owner").exists(),
        }

    return polled(request, "runs/list.html", context, version=shown, every=10 if request.GET.get("q") else 2)


def _mentions(word: str) -> Q:
    found = Q(objective__icontains=word) | Q(agent__name__icontains=word) | Q(key=word)
    found |= Q(Exists(Effect.objects.filter(run=OuterRef("pk"), headline__icontains=word)))
    found |= Q(Exists(Checkpoint.objects.filter(run=OuterRef("pk"), summary__icontains=word)))
    return found | Q(pk=int(word)) if re.fullmatch("[0-9]{1,18}", word) else found
