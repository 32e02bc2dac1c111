"""Listing, adding, editing, testing and deleting connections."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from governance.connectors import actions, stored, summaries
from governance.connectors.kinds import KINDS, Kind
from governance.connectors.pages.forms import ConnectionForm
from runs import access
from runs.actors import person
from runs.models import Connection
from runs.pages.frame import PageRequest, act, page, posted
from runs.refusals import Conflict, Invalid, NotFound


@page
def connection_list(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    rows = [(row, KINDS[row.kind]) for row in Connection.objects.order_by("name")]
    return render(request, "connections/list.html", {"rows": rows, "kinds": KINDS.values()})


@page("GET", "POST")
def add(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    name = request.GET.get("kind")
    if name is None:
        return render(request, "connections/choose.html", {"kinds": KINDS.values()})
    if name not in KINDS:
        raise NotFound("kind of connection")
    return _form(request, KINDS[name], None)


@page("GET", "POST")
def edit(request: PageRequest, name: str) -> HttpResponse:
    row = actions.find(name, actor=person(request.user))
    return _form(request, KINDS[row.kind], row)


@page
def detail(request: PageRequest, name: str) -> HttpResponse:
    row = actions.find(name, actor=person(request.user))
    kind = KINDS[row.kind]
    titles = {name: field.title for name, field in kind.settings.model_fields.items()}
    tools = summaries.tools(row)
    if row.kind == "mcp":
        for tool in tools:
            suggested = "suggest" in request.GET and tool["server_says"] == "read-only"
            tool["chosen"] = "read" if suggested else tool["risk"]
    context = {
        "row": row,
        "kind": kind,
        "settings": [
            (titles.get(name) or name, value) for name, value in row.settings.items() if value not in ("", None)
        ],
        "secrets": [(kind.secrets.get(name, name), source.get("env")) for name, source in row.secrets.items()],
        "tools": tools,
        "suggestions": sum(tool.get("server_says") == "read-only" and tool["risk"] != "read" for tool in tools),
        "agents": stored.agents_using(row.name),
    }
    return render(request, "connections/detail.html", context)


@page("POST")
def test(request: PageRequest, name: str) -> HttpResponse:
    return act(request, lambda: actions.try_connection(name, actor=person(request.user)), to=f"/connections/{name}")


@page("GET", "POST")
def delete(request: PageRequest, name: str) -> HttpResponse:
    actor = person(request.user)
    row = actions.find(name, actor=actor)
    if request.method == "POST":
        return act(
            request,
            lambda: actions.delete_connection(name, actor=actor, version=version(request)),
            to="/connections",
            done=f"Deleted {name}.",
        )
    context = {"row": row, "agents": stored.agents_using(name), "runs": stored.unfinished_runs_using(name).count()}
    return render(request, "connections/delete.html", context)


def version(request: PageRequest) -> int:
    """The version that the admin was looking at. No connection has the one given for a form without it."""
    text = request.POST.get("version", "")
    return int(text) if text.isdecimal() and len(text) < 10 and int(text) else -1


def submitted(
    request: PageRequest, form: Any, action: Callable[[], str], refuse: Callable[[Conflict | Invalid], None]
) -> HttpResponse | int:
    """The redirect to where the action leads, or else the status with which to show the form."""
    if request.method != "POST":
        return 200
    if not form.is_valid():
        return 422
    try:
        return HttpResponseRedirect(action())
    except (Conflict, Invalid) as refusal:
        refuse(refusal)
        return refusal.status


def _form(request: PageRequest, kind: Kind, row: Connection | None) -> HttpResponse:
    form = ConnectionForm(kind, row, posted(request))

    def save() -> str:
        saved = actions.save_connection(**form.arguments(), actor=person(request.user))
        actions.try_connection(saved.name, actor=person(request.user))
        messages.success(request, f"Saved {saved.name}.")
        return f"/connections/{saved.name}"

    outcome = submitted(request, form, save, form.refuse)
    if isinstance(outcome, HttpResponse):
        return outcome
    if form.is_bound:
        form.ask_for_secrets_again()
    return render(request, "connections/form.html", {"form": form, "kind": kind, "row": row}, status=outcome)
