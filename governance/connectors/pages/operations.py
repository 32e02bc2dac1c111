"""Declaring the operations of an HTTP connection through fields."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render

from governance.connectors.actions import find, require_kind
from governance.connectors.http import actions
from governance.connectors.http.operations import Operation
from governance.connectors.pages.connections import submitted, version
from governance.connectors.pages.forms import blame, schema_form
from runs.actors import person
from runs.pages.frame import PageRequest, act, page, posted
from runs.refusals import NotFound

_SECTIONS = {
    "Limits": ("resource", "amount", "currency"),
    "What the reviewer sees": ("observe", "observed_fields"),
    "After a crash": ("lookup", "remembers", "key_field"),
}


@page("GET", "POST")
def edit(request: PageRequest, name: str, operation: str = "") -> HttpResponse:
    actor = person(request.user)
    row = find(name, actor=actor)
    require_kind(row, "http")
    saved = row.catalog.get("operations", {}).get(operation)
    if operation and saved is None:
        raise NotFound("operation")
    data = posted(request)
    form = schema_form(Operation.model_json_schema(), data, value=saved)

    def save() -> str:
        value = dict(form.value)
        # Emptying its path is how a look-up is taken away.
        if isinstance(value.get("lookup"), dict) and value["lookup"].get("path") == "":
            value["lookup"] = None
        called = actions.save_operation(name, value, actor=actor, version=version(request), was=operation)
        messages.success(request, f"Saved {name}_{called}.")
        return f"/connections/{name}"

    outcome = submitted(request, form, save, lambda refusal: blame(refusal, form, refusal.field))
    if isinstance(outcome, HttpResponse):
        return outcome
    nodes = {node.name: node for node in form.schema_root.children}
    context = {
        "row": row,
        "operation": operation,
        "form": form,
        "version": request.POST.get("version", row.version),
        "nodes": nodes,
        "sections": [(title, [nodes[field] for field in fields]) for title, fields in _SECTIONS.items()],
    }
    return render(request, "connections/operation.html", context, status=outcome)


@page("POST")
def delete(request: PageRequest, name: str, operation: str) -> HttpResponse:
    return act(
        request,
        lambda: actions.delete_operation(name, operation, actor=person(request.user), version=version(request)),
        to=f"/connections/{name}",
        done=f"Deleted {name}_{operation}.",
    )
