"""Finding the run that a page is about, and naming it and the people in it."""

import re
from typing import Any

from runs import access
from runs.models import Run
from runs.pages.frame import PageRequest
from runs.refusals import Invalid


def visible_run(request: PageRequest, id: int) -> Run:
    return access.one(access.runs(request.user).select_related("agent", "owner"), pk=id)


def position(request: PageRequest, name: str) -> int | None:
    """A place in a run's history, from the address."""
    text = request.GET.get(name, "")
    if text and not re.fullmatch("[0-9]{1,9}", text):
        raise Invalid("invalid_cursor", f"“{name}” in the address should be a whole number.", name)
    return int(text) if text else None


def ended_by(ending: dict[str, Any] | None) -> str:
    """A worker ends a run only when its agent gives up."""
    if ending is None:
        return ""
    return "the agent" if ending["by"].startswith("worker:") else name_of(ending["by"])


def name_of(actor: str) -> str:
    """An event's actor, as a sentence would name them."""
    kind, _, name = actor.partition(":")
    return {"worker": "Rienda", "agent": "the agent", "operator": f"the operator {name}"}.get(kind, name or kind)
