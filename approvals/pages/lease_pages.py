"""A lease's history, and issuing, renewing and taking back authority."""

from functools import partial
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from approvals import leasing
from approvals.actions import decisions, leases, policies
from approvals.models import Lease, Scope, Use
from approvals.pages import flight
from approvals.pages.notes import ReasonForm
from approvals.pages.scope_form import Patterns, whole_seconds
from runs import access, actors, clock
from runs.models import Run
from runs.pages.frame import PageRequest, act, page, polled, posted
from runs.pages.lookup import name_of, visible_run
from runs.paging import paginate
from runs.refusals import Invalid
from runs.typed import AmountField, DurationField
from runs.visible import visible


class IssueForm(ReasonForm):
    """Its fields are named as those of `leases.Terms`, so that a refusal lands on the right one."""

    resources = Patterns(help_text="One pattern to a line. A * stands for any text.")
    seconds = DurationField(label="Lasts", required=False)
    max_uses = forms.IntegerField(label="Most uses", required=False, min_value=1)
    max_amount = AmountField(label="Most in total", required=False)
    currency = forms.CharField(required=False, widget=forms.TextInput({"class": "short"}))

    def __init__(self, run: Run, data: Any) -> None:
        super().__init__(data)
        policy, declared = policies.current(run.agent_id).policy, run.definition.spec["tools"]
        risks = {tool: policy.risk(tool, declared[tool]["risk"]) for tool in run.contract.tools if tool in declared}
        self.leasable = [tool for tool, risk in risks.items() if risk != "read"]
        waiting = run.effects.filter(state="proposed", reason_code="lease").values_list("tool", flat=True)
        ticked = self.leasable if len(self.leasable) == 1 else sorted(set(waiting))
        self.fields["tools"] = forms.MultipleChoiceField(
            choices=[(tool, f"{visible(tool)} ({risks[tool]} risk)") for tool in self.leasable],
            widget=forms.CheckboxSelectMultiple,
            initial=ticked,
        )
        covered = run.contract.resources
        if len(ticked) == 1:
            usual = leases.first_terms(ticked[0], covered, run.contract.lease_seconds, policy)
            self.initial, covered = usual.model_dump(), usual.resources or covered
        self.initial["resources"] = "\n".join(covered)

    def terms(self) -> dict[str, Any]:
        given = {name: value for name, value in self.cleaned_data.items() if name != "reason"}
        return given | {"seconds": whole_seconds(self, "seconds")}


@page
def lease_page(request: PageRequest, id: int) -> HttpResponse:
    lease = _lease(request, id)
    run, standing = lease.run, lease.standing(clock.now())

    def context() -> dict[str, Any]:
        barred = bool(leasing.barred_tools(lease, list(run.leases.all())))
        # An event's data is stored as compact JSON text, in which a quote inside a string is escaped.
        events = run.events.filter(kind__startswith="lease.", data__regex=f'[{{,]"lease":{lease.pk}[,}}]')
        history = paginate(events, request.GET.get("cursor"))
        uses = Use.objects.filter(lease=lease).select_related("effect")
        return {
            "lease": lease,
            "run": run,
            "standing": standing if run.live or lease.ended_at else "ended",
            "barred": barred and lease.ended_at is None,
            "may_act": run.live and "admin" in access.roles(request.user, run),
            "renewable": not barred and standing in ("live", "lapsed"),
            "history": history,
            "events": [(event, name_of(event.actor)) for event in history.items],
            "uses": paginate(uses, request.GET.get("uses"), size=20),
        }

    return polled(request, "approvals/lease.html", context, version=(run.version, standing), every=2)


@page("GET", "POST")
def renew(request: PageRequest, id: int) -> HttpResponse:
    lease = _lease(request, id, "admin")
    done = f"Lease {id} is renewed."
    return flight.confirm(
        request, "renew", lambda: {"lease": lease}, partial(leases.renew, id), to=_of_run(lease.run_id), done=done
    )


@page("GET", "POST")
def revoke(request: PageRequest, id: int) -> HttpResponse:
    lease = _lease(request, id, "admin")
    return flight.confirm(
        request,
        "revoke",
        lambda: {"lease": lease, "flying": flight.listed(run=lease.run, tool__in=lease.tools)},
        partial(leases.revoke, id),
        to=_of_run(lease.run_id),
        done=lambda result: flight.report(request, f"Lease {id} is revoked.", result[1]),
    )


@page("GET", "POST")
def revoke_run(request: PageRequest, id: int) -> HttpResponse:
    run = visible_run(request, id)
    access.require(request.user, run, "admin")
    return flight.confirm(
        request,
        "revoke",
        lambda: {"run": run, "flying": flight.listed(run=run)},
        partial(leases.revoke_run, id),
        to=_of_run(id),
        done=partial(_revoked, request, f"run {id}"),
    )


@page("GET", "POST")
def revoke_agent(request: PageRequest, name: str) -> HttpResponse:
    agent = access.one(access.agents(request.user), name=name)
    access.require(request.user, agent, "admin")
    live = agent.runs.filter(finished_at=None)
    return flight.confirm(
        request,
        "revoke",
        lambda: {"agent": agent, "live_runs": live.count(), "flying": flight.listed(run__agent=agent)},
        partial(leases.revoke_agent, agent),
        to="/authority",
        done=partial(_revoked, request, agent.name),
    )


@page("GET", "POST")
def issue(request: PageRequest, id: int) -> HttpResponse:
    run = visible_run(request, id)
    access.require(request.user, run, "admin")
    form = IssueForm(run, posted(request))

    def show() -> HttpResponse:
        return render(request, "approvals/issue.html", {"run": run, "form": form, "back": _of_run(id)})

    def call() -> Lease:
        actor, reason = actors.person(request.user), form.cleaned_data["reason"]
        try:
            return leases.issue(id, form.terms(), actor=actor, reason=reason)
        except Invalid as refusal:
            # One box holds all the patterns, and the refusal names one of them: "resources.2".
            refusal.field = refusal.field.partition(".")[0]
            raise

    if not form.is_bound:
        return show()
    return act(request, call, to=_of_run(id), done=lambda lease: f"Lease {lease.pk} is issued.", form=form, show=show)


@page("GET", "POST")
def withdraw_scope(request: PageRequest, id: int) -> HttpResponse:
    scope = access.one(access.of_runs(request.user, Scope), pk=id)
    access.require(request.user, scope.run, "reviewer", "admin")
    return flight.confirm(
        request,
        "withdraw_scope",
        lambda: {"scope": scope, "flying": flight.listed(uses__scope=scope)},
        partial(decisions.withdraw_scope, id),
        to=_of_run(scope.run_id),
        done=lambda result: flight.report(request, "The scope is withdrawn.", result[1]),
    )


def _lease(request: PageRequest, id: int, role: str = "viewer") -> Lease:
    lease = access.one(access.of_runs(request.user, Lease).select_related("run__agent", "issuer", "renewer"), pk=id)
    access.require(request.user, lease.run, role)
    return lease


def _of_run(run_id: int) -> str:
    return f"/authority?run={run_id}"


def _revoked(request: PageRequest, whose: str, result: tuple[list[Lease], list[Any]]) -> str:
    count = len(result[0])
    return flight.report(request, f"Revoked {count} lease{'s' * (count != 1)} of {whose}.", result[1])
