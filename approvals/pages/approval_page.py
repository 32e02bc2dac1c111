"""What exactly am I allowing? Only a POST decides: mail scanners open links."""

from typing import Any

from django.http import HttpResponse

from approvals.actions import decisions
from approvals.models import Approval
from approvals.pages.notes import DecisionForm, NoteForm
from approvals.pages.review import Review
from runs import access, actors
from runs.pages.frame import PageRequest, act, is_poll, page, polled
from runs.refusals import Conflict, Invalid


@page
def approval_page(request: PageRequest, id: int) -> HttpResponse:
    return show(request, id, DecisionForm())


@page("POST")
def approve(request: PageRequest, id: int) -> HttpResponse:
    review, form = for_reviewer(request, id), DecisionForm(request.POST)

    def vote() -> Approval:
        if "offer" not in request.POST:
            return cast_vote(request, id, form)
        if review.pending and (review.offer is None or review.offer["digest"] != request.POST["offer"]):
            raise Conflict("stale_review", "The scope on offer has changed. Read it again before you decide.")
        return cast_vote(request, id, form, scope=review.offer and review.offer["terms"])

    return act(request, vote, to=review.url, form=form, show=lambda: show(request, id, form))


@page("POST")
def deny(request: PageRequest, id: int) -> HttpResponse:
    review, form = for_reviewer(request, id), DecisionForm(request.POST)

    def refuse() -> Approval:
        if review.pending and not form.cleaned_data["note"]:
            raise Invalid("invalid_input", "Say why you deny it.", "note")
        return decisions.deny(id, actor=actors.person(request.user), reason=form.cleaned_data["note"])

    return act(request, refuse, to=review.url, form=form, show=lambda: show(request, id, form))


@page("POST")
def withdraw(request: PageRequest, id: int) -> HttpResponse:
    review, form = Review(request.user, id), DecisionForm(request.POST)
    access.require(request.user, review.run, "reviewer", "admin")
    return act(
        request,
        lambda: decisions.withdraw(id, actor=actors.person(request.user), reason=form.cleaned_data["note"]),
        to=review.url,
        form=form,
        show=lambda: show(request, id, form),
    )


def for_reviewer(request: PageRequest, id: int) -> Review:
    review = Review(request.user, id)
    access.require(request.user, review.run, "reviewer")
    return review


def cast_vote(request: PageRequest, id: int, form: NoteForm, **terms: Any) -> Approval:
    quoted, note = request.POST.get("review_digest", ""), form.cleaned_data["note"]
    return decisions.approve(id, actor=actors.person(request.user), review_digest=quoted, note=note, **terms)


def show(request: PageRequest, id: int, form: NoteForm) -> HttpResponse:
    """The card is never updated in place. A poll quotes the one on screen, and is told when that is out of date."""
    review = Review(request.user, id)
    outdated = is_poll(request) and review.pending and request.GET.get("shown", review.digest) != review.digest
    context = {"review": review, "form": form, "outdated": outdated}
    url = f"{review.url}?shown={review.digest}"
    return polled(request, "approvals/approval.html", context, version=review.version, url=url, every=2)
