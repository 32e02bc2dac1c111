"""The pages that start a run and amend its contract."""

import uuid
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from approvals.actions import contracts, policies
from governance.steering import handover
from governance.steering.contract_form import ContractForm
from governance.steering.controls import steered
from runs import access
from runs.actors import person
from runs.models import Agent, Definition, Run
from runs.pages.frame import PageRequest, act, page, posted
from runs.pages.lookup import position
from runs.pages.schema_forms import SchemaForm
from runs.pages.words import Words
from runs.refusals import Conflict

SHOWN_ALIKE = 5
_FIELDS_FOR = {"budget_exhausted": {"steps"}, "tool_out_of_scope": {"tools"}}


class StartForm(ContractForm):
    # The same in every sending of one form, so that it starts one run.
    key = forms.UUIDField(widget=forms.HiddenInput, initial=uuid.uuid4)


class AmendForm(ContractForm):
    revision = forms.IntegerField(widget=forms.HiddenInput)
    reason = Words(required=False, help_text="Kept for good in the run's history.")


@page("GET", "POST")
def start(request: PageRequest) -> HttpResponse:
    """`like` is a run whose contract the form begins with."""
    if not request.GET.get("agent"):
        offered = access.agents(request.user, "owner").filter(kind__in=["hosted", "builtin", "gateway"])
        return render(
            request, "runs/choose_agent.html", {"agents": offered.select_related("definition").order_by("name")}
        )
    agent = _startable(request)
    assert agent.definition is not None
    definition, policy, actor = agent.definition, policies.current(agent.pk).policy, person(request.user)
    model = None
    if like := position(request, "like"):
        contract = access.one(access.runs(request.user), pk=like, agent=agent).contract
        tools = [tool for tool in contract.tools if tool in definition.spec["tools"]]
        model = contract.model_copy(update={"start_at": None, "deadline": None, "tools": tools})
    form = StartForm(posted(request), definition, policy, model)
    if agent.kind == "builtin":
        form.fields["objective"].required = True
        form.fields["objective"].help_text = "What the agent is to do. Reviewers see it beside each request."
    alike: list[Run] = []

    def show() -> HttpResponse:
        context = {"agent": agent, "form": form, "alike": alike, "handover": handover.of(form, definition, policy)}
        return render(request, "runs/start.html", context | {"live": _live(request, agent).count()})

    def begin() -> tuple[Run, bool]:
        key, asked = f"form:{form.cleaned_data['key']}", form.asked()
        # "In 2h" is another moment each time that it is sent, so the key alone decides.
        if earlier := access.runs(request.user).filter(agent=agent, key=key).first():
            return earlier, False
        if "anyway" not in request.POST:
            alike.extend(_alike(request, agent, asked).exclude(key=key).order_by("-pk")[:SHOWN_ALIKE])
        if alike:
            raise Conflict("like_run_live", "A run like this one is already live. Nothing was started.")
        try:
            return contracts.start(agent.name, asked, actor=actor, key=key)
        except Conflict as conflict:
            if conflict.code != "key_reused":
                raise
            return access.one(access.runs(request.user), pk=conflict.extra["run"]), False

    def done(started: tuple[Run, bool]) -> str:
        return "Started." if started[1] else "This form had already started this run, so no other was started."

    if not form.is_bound:
        return show()
    return act(request, begin, to=lambda started: started[0].get_absolute_url(), done=done, form=form, show=show)


@page
def authority_preview(request: PageRequest) -> HttpResponse:
    """The start form's account of authority, as its tools, resources and lease are edited."""
    agent = _startable(request)
    assert agent.definition is not None
    policy = policies.current(agent.pk).policy
    form = ContractForm(request.GET, agent.definition, policy)
    return render(request, "runs/handover.html", {"handover": handover.of(form, agent.definition, policy)})


@page("GET", "POST")
def amend(request: PageRequest, id: int) -> HttpResponse:
    run = steered(request, id, "owner")
    policy = policies.current(run.agent_id).policy
    form = AmendForm(posted(request), _definition_for(run), policy, run.contract)
    form.initial["revision"] = run.revision
    if run.undoes_id is not None:
        # It works from the effect that it undoes, and has none of the agent's input.
        form.input = SchemaForm({"type": "object"}, form.data if form.is_bound else None, value={})
    form.wanted = _FIELDS_FOR.get(run.reason_code, set())
    if run.started_at is not None:
        del form.fields["start_at"]

    def show() -> HttpResponse:
        stale = form.is_bound and form.cleaned_data.get("revision") != run.revision
        return render(request, "runs/amend.html", {"run": run, "form": form, "stale": stale})

    def revise() -> Run:
        revision, reason = form.cleaned_data["revision"], form.cleaned_data["reason"]
        return contracts.amend(id, revision, form.asked(only_changes=True), actor=person(request.user), reason=reason)

    def done(after: Run) -> str:
        same = after.revision == run.revision
        return "Nothing was changed." if same else f"Amended. The contract is at revision {after.revision}."

    return act(request, revise, to=f"/runs/{id}", done=done, form=form, show=show) if form.is_bound else show()


def _definition_for(run: Run) -> Definition:
    """A quarantined run's input must fit the version that it would move to."""
    return (run.reason_code == "quarantined" and run.agent.definition) or run.definition


def _startable(request: PageRequest) -> Agent:
    agent = access.one(access.agents(request.user).select_related("definition"), name=request.GET.get("agent", ""))
    access.require(request.user, agent, "owner")
    return agent


def _live(request: PageRequest, agent: Agent) -> QuerySet[Run]:
    return access.runs(request.user).filter(agent=agent, finished_at=None, undoes=None)


def _alike(request: PageRequest, agent: Agent, asked: dict[str, Any]) -> QuerySet[Run]:
    """Live runs with the same input. An agent that is not Python code works from its objective, so that too."""
    same = _live(request, agent).filter(input_digest=contracts.input_digest(agent, asked["input"]))
    return same if agent.kind == "hosted" else same.filter(objective__iexact=asked["objective"])
