"""Effects that were sent and may still land. No revoke or halt can call them back, so every reply names them."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.db.models import prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import render

from approvals.pages.notes import ReasonForm
from runs import actors
from runs.actions import effects
from runs.models import Effect
from runs.pages.frame import PageRequest, act, posted

MOST_NAMED = 10


def listed(**where: Any) -> list[Effect]:
    found = effects.in_flight(**where)
    prefetch_related_objects(found, "run__agent")
    return found


def report(request: PageRequest, done: str, flying: list[Effect]) -> str:
    """The message of success, unless it had to be a warning."""
    if not flying:
        return f"{done} Nothing was in flight."
    names = "; ".join(f"{effect.headline[:120]} (run {effect.run_id})" for effect in flying[:MOST_NAMED])
    more = f"; and {len(flying) - MOST_NAMED} more, listed under “In flight”" if len(flying) > MOST_NAMED else ""
    messages.warning(request, f"{done} Already in flight, and may still land: {names}{more}.")
    return ""


def confirm(
    request: PageRequest,
    template: str,
    context: Callable[[], dict[str, Any]],
    action: Callable[..., Any],
    *,
    to: str,
    done: str | Callable[[Any], str],
) -> HttpResponse:
    """A page that says what an action would do and asks for a reason. Its POST calls the action with both."""
    form = ReasonForm(posted(request))

    def show() -> HttpResponse:
        return render(request, f"approvals/{template}.html", {"form": form, "back": to} | context())

    def call() -> Any:
        return action(actor=actors.person(request.user), reason=form.cleaned_data["reason"])

    return act(request, call, to=to, done=done, form=form, show=show) if form.is_bound else show()
