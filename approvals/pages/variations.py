"""Approving with a scope, or with edited arguments. Either is restated first, and only what was restated is sent.

The restatement carries its value and a digest of the fields that it came from. If they have changed since, the
reviewer gets a new restatement instead of a decision.
"""

import json
from collections.abc import Callable
from typing import Any

from django.forms import Form
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from approvals import cards
from approvals.actions import edits
from approvals.pages import approval_page, scope_form
from approvals.pages.notes import NoteForm
from approvals.pages.review import Review
from rienda import canonical
from runs.pages.frame import PageRequest, act, page
from runs.pages.schema_forms import SchemaForm
from runs.refusals import Conflict, Forbidden, Invalid

# What the page shows of the form as it stands, with the `value` to send. None if the form is at fault.
Restate = Callable[[Review, Any], dict[str, Any] | None]
_TOO_LATE = "Nothing was sent: you cannot approve this request now."
_NOT_TERMS = ("csrfmiddlewaretoken", "note", "review_digest", "step", "restated", "restated_from")


@page("GET", "POST")
def scope(request: PageRequest, id: int) -> HttpResponse:
    def form(review: Review, data: Any) -> Form:
        return scope_form.ScopeForm(cards.subject(review.card), data)

    return _vary(request, id, "scope", form, _restate_scope)


@page("GET", "POST")
def edit(request: PageRequest, id: int) -> HttpResponse:
    def form(review: Review, data: Any) -> Form:
        schema = review.tool.get("schema", {"type": "object"})
        return SchemaForm(schema, data, value=review.card["arguments"], prefix="argument")

    return _vary(request, id, "arguments", form, _restate_edit)


def _restate_scope(review: Review, form: scope_form.ScopeForm) -> dict[str, Any] | None:
    if form.errors:
        return None
    terms = form.terms if form.is_bound else scope_form.first_terms(form.subject)
    advice = scope_form.advice(terms, form.subject)
    return {"value": terms.model_dump(mode="json"), "sentence": review.restate(terms), "advice": advice}


def _restate_edit(review: Review, form: SchemaForm) -> dict[str, Any] | None:
    if not form.is_valid():
        return None
    try:
        intent = edits.prepare(review.approval, form.value)
    except (Conflict, Invalid) as refusal:
        form.add_error(None, str(refusal))
        return None
    return {"value": intent.arguments, "intent": intent, "same": intent.digest == review.card["digest"]}


def _vary(
    request: PageRequest, id: int, part: str, make_form: Callable[[Review, Any], Form], restate: Restate
) -> HttpResponse:
    review, sent = approval_page.for_reviewer(request, id), request.POST
    note, step, live = NoteForm(sent), sent.get("step", "restate"), "HX-Request" in request.headers
    note.is_valid()
    if not review.may_approve:
        if live:
            raise Conflict("cannot_approve", _TOO_LATE)
        return _too_late(request, review, note) if request.method == "POST" else HttpResponseRedirect(review.url)
    terms = sent if request.method == "POST" and step != "open" else None

    def show() -> HttpResponse:
        now = Review(request.user, id)
        if not now.may_approve:
            return approval_page.show(request, id, note)
        form = make_form(now, terms)
        restated = restate(now, form)
        context: dict[str, Any] = {"review": now, "form": form, "note": note, "restated": restated, "live": live}
        if restated and terms:
            context |= {"value": json.dumps(restated["value"]), "source": _source(sent)}
        fragment = "_restated" if live else ""
        status = 422 if form.errors and not live else 200
        return render(request, f"approvals/{part}{fragment}.html", context, status=status)

    def decide() -> object:
        if sent.get("review_digest") != review.digest:
            raise Conflict("stale_review", "The request has changed since you read it. Read it again below.")
        if sent.get("restated_from") != _source(sent):
            raise Conflict("not_restated", "Nothing was approved, because the fields changed. Check the result first.")
        try:
            value = json.loads(sent.get("restated", ""))
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise Invalid("not_restated", "Nothing was approved. Check the result first.")
        return approval_page.cast_vote(request, id, note, **{part: value})

    stale = request.method == "POST" and sent.get("review_digest") != review.digest
    if live or not (stale or step == "approve"):
        return show()
    return act(request, decide, to=review.url, form=note, show=show)


def _too_late(request: PageRequest, review: Review, note: NoteForm) -> HttpResponse:
    """The request's own page says why, and keeps the note."""
    note.add_error(None, _TOO_LATE)
    response = approval_page.show(request, review.approval.pk, note)
    response.status_code = Forbidden.status if review.pending and review.own_run else Conflict.status
    return response


def _source(sent: Any) -> str:
    # A browser sends line breaks as CRLF, and htmx as LF.
    return canonical.digest({name: sent[name].splitlines() for name in sent if name not in _NOT_TERMS})
