"""One effect: what was intended beside what was observed, and what a person can do about it."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from approvals.actions import rewinding
from approvals.arguments import holding_amount, same
from governance.steering.controls import ReasonForm
from governance.steering.timeline import Item, with_decisions
from runs import access
from runs.actions import findings
from runs.actors import person
from runs.models import Effect, Run
from runs.pages.frame import PageRequest, act, page, polled, posted
from runs.pages.schema_forms import SchemaForm
from runs.pages.words import Words

_RESULT = {
    "type": "object",
    "properties": {
        "result": {"title": "Result", "description": "If it happened: what the agent gets as the tool's reply."}
    },
}


class FindingForm(forms.Form):
    attempt = forms.IntegerField(widget=forms.HiddenInput)
    outcome = forms.ChoiceField(
        label="What did you find at the target?",
        widget=forms.RadioSelect,
        choices=[
            ("applied", "It happened. Do not send it again."),
            ("not_applied", "It did not happen. It may be sent again."),
        ],
        error_messages={"required": "Say whether it happened."},
    )
    note = Words(required=False, help_text="Where you looked and what you saw. Kept for good in the run's history.")

    def __init__(self, data: Any, effect: Effect) -> None:
        super().__init__(data, initial={"attempt": effect.attempt})
        self.reply = SchemaForm(_RESULT, data)

    def is_valid(self) -> bool:
        return all([super().is_valid(), self.reply.is_valid()])


@page
def effect_page(request: PageRequest, id: int) -> HttpResponse:
    version = access.one(access.runs(request.user).only("version", "pruned_at"), effects__pk=id)
    return polled(
        request, "runs/effect.html", lambda: _context(request, id), version=(version.version, version.pruned_at)
    )


@page("POST")
def resolve(request: PageRequest, id: int) -> HttpResponse:
    effect = _steered(request, id, "owner", "admin")
    form = FindingForm(request.POST, effect)

    def record() -> Effect:
        result = form.reply.value.get("result")
        return findings.resolve(id, actor=person(request.user), result=result, **form.cleaned_data)

    def show() -> HttpResponse:
        context = _context(request, id)
        if form.cleaned_data.get("attempt") != context["effect"].attempt:
            # The form is now about another attempt, so the person must choose afresh.
            form.data = {name: value for name, value in form.data.items() if name != "outcome"}
        return render(request, "runs/effect.html", context | {"form": form})

    def done(after: Effect) -> str:
        return f"Recorded that it {'happened' if after.state == 'succeeded' else 'did not happen'}."

    return act(request, record, to=f"/runs/{effect.run_id}", done=done, form=form, show=show)


@page("POST")
def look_again(request: PageRequest, id: int) -> HttpResponse:
    return act(
        request,
        lambda: findings.look_again(id, actor=person(request.user)),
        to=f"/effects/{id}",
        done="Rienda will look again. This page shows what it finds.",
    )


@page("GET", "POST")
def undo(request: PageRequest, id: int) -> HttpResponse:
    effect = _steered(request, id, "owner")
    form = ReasonForm(posted(request))

    def show() -> HttpResponse:
        return render(request, "runs/undo.html", {"run": effect.run, "effect": effect, "form": form})

    def begin() -> Run:
        return rewinding.undo(id, actor=person(request.user), **form.cleaned_data)

    if not form.is_bound:
        return show()
    return act(request, begin, to=Run.get_absolute_url, done="Started a run to undo it.", form=form, show=show)


def _steered(request: PageRequest, id: int, *any_of: str) -> Effect:
    effect = access.one(access.of_runs(request.user, Effect), pk=id)
    access.require(request.user, effect.run, *any_of)
    return effect


def _context(request: PageRequest, id: int) -> dict[str, Any]:
    effect = access.one(with_decisions(access.of_runs(request.user, Effect).select_related("run__agent")), pk=id)
    run = effect.run
    roles, tools = access.roles(request.user, run), run.definition.spec["tools"]
    undoable = effect.state == "succeeded" and f"{effect.tool}.undo" in run.agent.spec["tools"] and not run.pruned_at
    return {
        "effect": effect,
        "run": run,
        "schema": tools.get(effect.tool, {}).get("schema"),
        "amount_argument": holding_amount(effect.arguments, effect.amount),
        "artifacts": f"/runs/{run.pk}/artifacts/",
        "in_question": effect.state in ("uncertain", "conflict"),
        "steers": bool(roles & {"owner", "admin"}),
        "can_look": "reconcile" in effect.handling["hooks"] and not run.finished,
        "may_undo": undoable and "owner" in roles,
        "undo_runs": access.runs(request.user).filter(undoes=effect).order_by("pk"),
        "history": _history(effect),
        "differences": None if run.pruned_at else _differences(effect),
        "form": FindingForm(None, effect),
    }


def _history(effect: Effect) -> list[tuple[str, Any]]:
    """Its requests, its attempts and what people found, oldest first."""
    resolved = effect.run.events.filter(kind="effect.resolved", number__gt=effect.position, tool=effect.tool)
    entries: list[tuple[Any, int, str, Any]] = [
        *((approval.requested_at, 0, "approval", approval) for approval in effect.approvals.all()),
        *((attempt.started_at, 2 * attempt.number, "attempt", attempt) for attempt in effect.attempts.all()),
        *(
            (event.at, 2 * event.data["attempt"] + 1, "finding", Item(event))
            for event in resolved
            if event.data["effect"] == effect.pk
        ),
    ]
    return [(kind, entry) for *_, kind, entry in sorted(entries, key=lambda each: each[:2])]


def _differences(effect: Effect) -> dict[str, Any] | None:
    """The arguments that a look-up found under the same names, with other values."""
    found, intended = (effect.looked or {}).get("observed"), effect.arguments
    if not isinstance(found, dict):
        return None
    names = [name for name in found if name in intended and not same(intended[name], found[name])]
    if not names:
        return None
    return {"intended": {name: intended[name] for name in names}, "found": {name: found[name] for name in names}}
