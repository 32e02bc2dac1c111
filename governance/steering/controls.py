"""Steering a run. A GET explains what would happen, and only a POST acts."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from approvals.actions import ending, resuming, rewinding
from governance.steering.ways_out import rewindable
from runs import access
from runs.actions import effects, pausing, steps
from runs.actors import person
from runs.models import Effect, Run
from runs.pages.frame import PageRequest, act, page, posted
from runs.pages.lookup import position, visible_run
from runs.pages.words import Words
from runs.paging import paginate
from runs.refusals import Conflict
from runs.visible import visible

NAMED = 3
PREVIEWED = 100


class ReasonForm(forms.Form):
    reason = Words(required=False, help_text="Kept for good in the run's history.")


class RewindForm(forms.Form):
    reason = Words(help_text="Kept for good in the run's history.", error_messages={"required": "Give a reason."})


class AnswerForm(forms.Form):
    name = forms.CharField(widget=forms.HiddenInput, strip=False)
    answer = Words(label="Your answer", error_messages={"required": "Give an answer."})


@page("POST")
def pause(request: PageRequest, id: int) -> HttpResponse:
    return act(
        request,
        lambda: pausing.pause(id, actor=person(request.user)),
        to=f"/runs/{id}",
        done=lambda flying: f"Paused. {_in_flight(flying)}",
    )


@page("POST")
def resume(request: PageRequest, id: int) -> HttpResponse:
    return act(request, lambda: resuming.resume(id, actor=person(request.user)), to=f"/runs/{id}", done="Resumed.")


@page("GET", "POST")
def cancel(request: PageRequest, id: int) -> HttpResponse:
    return _confirmed(request, id, "cancel", ending.cancel, _ended, "owner", "admin")


@page("GET", "POST")
def fail(request: PageRequest, id: int) -> HttpResponse:
    return _confirmed(request, id, "fail", ending.fail, _ended, "owner")


@page("GET", "POST")
def accept(request: PageRequest, id: int) -> HttpResponse:
    return _confirmed(request, id, "accept", ending.accept, "Accepted. The run is completed.", "owner")


@page("GET", "POST")
def migrate(request: PageRequest, id: int) -> HttpResponse:
    return _confirmed(request, id, "migrate", rewinding.migrate, "Moved to the agent's current version.", "owner")


@page("GET", "POST")
def answer(request: PageRequest, id: int) -> HttpResponse:
    run = steered(request, id, "owner")
    form = AnswerForm(posted(request))

    def show() -> HttpResponse:
        asked = run.steps.filter(kind="ask", superseded=False).order_by("position")
        question = asked.filter(name=form.data.get("name", "")).last() or asked.last()
        return render(request, "runs/answer.html", {"run": run, "form": form, "step": question})

    def send() -> None:
        steps.answer(id, form.cleaned_data["answer"], name=form.cleaned_data["name"], actor=person(request.user))

    return act(request, send, to=f"/runs/{id}", done="Answered.", form=form, show=show) if form.is_bound else show()


@page("GET", "POST")
def rewind(request: PageRequest, id: int) -> HttpResponse:
    """`to` is a checkpoint's id, or 0 for the start. Without it the page offers the choice."""
    run, to = steered(request, id, "owner"), position(request, "to")
    if not rewindable(run):
        raise Conflict("not_rewindable", "Rienda does not run this agent's steps, so it cannot rewind them.")
    standing = run.checkpoints.filter(superseded=False).defer("evidence")
    if to is None:
        return render(
            request, "runs/rewind_to.html", {"run": run, "page": paginate(standing, request.GET.get("cursor"))}
        )
    target = access.one(run.checkpoints.all(), pk=to) if to else None
    form = RewindForm(posted(request))

    def show() -> HttpResponse:
        kept, later = rewinding.staying_done(run, target), {"position__gt": target.position if target else 0}
        preview = {
            "kept": list(kept.defer("text", "stored_result")[:PREVIEWED]),
            "kept_count": kept.count(),
            "steps": run.steps.filter(superseded=False, **later).count(),
            "checkpoints": standing.filter(**later).count(),
            "proposals": run.effects.filter(state="proposed").count(),
        }
        return render(request, "runs/rewind.html", {"run": run, "form": form, "target": target} | preview)

    def go_back() -> list[Effect]:
        return rewinding.rewind(id, to or None, actor=person(request.user), **form.cleaned_data)[1]

    def done(kept: list[Effect]) -> str:
        staying = f"These stay done: {_named(kept)}." if kept else "No effect had to be kept."
        return f"Rewound. {staying}"

    return act(request, go_back, to=f"/runs/{id}", done=done, form=form, show=show) if form.is_bound else show()


def steered(request: PageRequest, id: int, *any_of: str) -> Run:
    """The run, for someone who may see the form. The action asks again, under its locks."""
    run = visible_run(request, id)
    access.require(request.user, run, *any_of)
    return run


def _confirmed(
    request: PageRequest, id: int, verb: str, action: Callable[..., Any], done: str | Callable[[Any], str], *any_of: str
) -> HttpResponse:
    steered(request, id, *any_of)
    form = ReasonForm(posted(request))

    def show() -> HttpResponse:
        run = visible_run(request, id)
        context = {"run": run, "form": form, "flying": effects.in_flight(run_id=id), "at": f"/runs/{id}/artifacts/"}
        return render(request, f"runs/{verb}.html", context | {"conflicts": run.effects.filter(state="conflict")})

    def do() -> Any:
        return action(id, actor=person(request.user), **form.cleaned_data)

    return act(request, do, to=f"/runs/{id}", done=done, form=form, show=show) if form.is_bound else show()


def _ended(outcome: tuple[Run, list[Effect]]) -> str:
    run, flying = outcome
    state = {"cancelled": "Cancelled.", "failed": "The run has ended as failed."}.get(run.state, "The run is stopping.")
    return f"{state} {_in_flight(flying)}"


def _in_flight(flying: list[Effect]) -> str:
    return f"Already in flight, and may still happen: {_named(flying)}." if flying else "Nothing was in flight."


def _named(some: list[Effect]) -> str:
    more = f"; and {len(some) - NAMED} more" if len(some) > NAMED else ""
    return "; ".join(visible(effect.headline) for effect in some[:NAMED]) + more
