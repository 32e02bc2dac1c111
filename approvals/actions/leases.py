"""Issuing, renewing, using and ending leases."""

from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any

from django.contrib.auth.models import User
from pydantic import Field

from approvals import leasing
from approvals.actions import policies
from approvals.conditions import Patterns
from approvals.models import Lease, Use
from approvals.policy import Currency, Policy, Seconds
from rienda.contracts import Closed, Positive
from rienda.money import Money, spelt
from runs import access, resources, rows
from runs.actions import effects
from runs.actors import Actor
from runs.changes import Change, acting_on, update
from runs.models import Agent, Effect, Run
from runs.notes import for_record
from runs.refusals import Conflict, Invalid, shaped


class Terms(Closed):
    tools: Annotated[list[str], Field(min_length=1, max_length=1000)]
    resources: Patterns | None = None
    seconds: Seconds | None = None
    max_uses: Positive | None = None
    max_amount: Money | None = None
    currency: Currency = ""


def first_terms(tool: str, covered: list[str], lease_seconds: int | None, policy: Policy) -> Terms:
    """The lease that follows from a contract with these resources and `lease_seconds`."""
    allowed = policy.lease_terms(tool)
    narrower = allowed.resources if allowed.resources and resources.within(allowed.resources, covered) else covered
    return Terms(
        tools=[tool],
        resources=narrower,
        seconds=min(lease_seconds or allowed.seconds, allowed.seconds),
        max_uses=allowed.max_uses,
        max_amount=allowed.max_amount,
        currency=allowed.currency,
    )


def issue_first(change: Change, policy: Policy) -> None:
    """From the contract, in the owner's name. A tool that ever had a lease gets no other this way."""
    run, contract = change.run, change.run.contract
    had = {tool for lease in rows.select(Lease, "run_id = %s", run.pk) for tool in lease.tools}
    declared = run.definition.spec["tools"]
    for tool in contract.tools:
        risk = policy.risk(tool, declared[tool]["risk"]) if tool in declared else "read"
        if tool not in had and risk != "read" and not policy.denies(tool):
            _create(
                change, first_terms(tool, contract.resources, contract.lease_seconds, policy), risk, run.owner, "owner"
            )


def follow_contract(change: Change, policy: Policy) -> None:
    """After an amendment. What a lease has used stays used, and none is extended or comes back."""
    contract = change.run.contract
    for lease in Lease.objects.filter(run=change.run, issuer_role="owner", ended_at=None):
        terms = first_terms(lease.tools[0], contract.resources, contract.lease_seconds, policy)
        assert terms.seconds is not None
        expires_at = min(lease.expires_at, change.now + timedelta(seconds=terms.seconds))
        if (lease.resources, lease.seconds) != (terms.resources, terms.seconds):
            update(lease, resources=terms.resources, seconds=terms.seconds, expires_at=expires_at)
            _note(change, lease, "lease.amended", resources=lease.resources, expires_at=expires_at.isoformat())


def issue(run_id: int, terms: dict[str, Any], *, actor: Actor, reason: str = "") -> Lease:
    """An admin's own lease, which is also the only way back from a revoke. `terms` are the fields of `Terms`."""
    with acting_on(run_id, actor, "admin") as change:
        change.require_live()
        run, wanted = change.run, shaped(Terms, terms)
        if stray := [tool for tool in wanted.tools if tool not in run.contract.tools]:
            raise Invalid("invalid_input", f"The contract does not include the tool {stray[0][:110]!r}.", "tools")
        policy = policies.current(run.agent_id).policy
        issue_first(change, policy)
        seconds = wanted.seconds or min(policy.lease_terms(tool).seconds for tool in wanted.tools)
        wanted = wanted.model_copy(update={"seconds": seconds, "resources": wanted.resources or run.contract.resources})
        risks = {policy.risk(tool, run.definition.spec["tools"][tool]["risk"]) for tool in wanted.tools}
        lease = _create(
            change, wanted, "high" if "high" in risks else "low", actor.person, "admin", for_record(reason, "reason")
        )
        change.carry_on()
    return lease


def renew(lease_id: int, *, actor: Actor, reason: str = "") -> Lease:
    run_id = access.one_of_a_run(actor, Lease, lease_id).run_id
    with acting_on(run_id, actor, "admin") as change:
        change.require_live()
        leases = list(Lease.objects.filter(run_id=run_id))
        lease = next(each for each in leases if each.pk == lease_id)
        if leasing.barred_tools(lease, leases):
            raise Conflict("lease_revoked", "A revoke bars this lease, so it cannot be renewed. Issue another.")
        if (standing := lease.standing(change.now)) in ("ended", "spent"):
            raise Conflict(f"lease_{standing}", f"This lease is {standing}, so it cannot be renewed. Issue another.")
        vouch(change, lease, actor.person, "admin", for_record(reason, "reason"))
        change.carry_on()
    return lease


def vouch(change: Change, lease: Lease, person: User, role: str, reason: str) -> None:
    seconds = lease.seconds
    if lease.issuer_role == "owner":
        # It follows from the policy, whose lifetime may be shorter by now.
        seconds = min(seconds, policies.current(change.run.agent_id).policy.lease_terms(lease.tools[0]).seconds)
    update(lease, renewer=person, renewer_role=role, vouched_at=change.now)
    _extend(change, lease, change.now + timedelta(seconds=seconds), reason)


def renew_itself(change: Change, lease: Lease, tool: str, policy: Policy) -> None:
    seconds = min(lease.seconds, policy.lease_terms(tool).seconds)
    ends = [change.now + timedelta(seconds=seconds), leasing.ceiling(lease, tool, policy), change.run.contract.deadline]
    _extend(change, lease, min(filter(None, ends)), "The run is making progress.")


def use(lease: Lease, effect: Effect) -> None:
    currency = lease.currency if lease.currency or lease.uses else effect.currency
    amount = effect.amount if effect.amount is not None and effect.currency == currency else Decimal(0)
    update(lease, uses=lease.uses + 1, amount_used=lease.amount_used + amount, currency=currency)
    rows.insert(rows.new(Use, effect_id=effect.pk, lease_id=lease.pk))


def revoke(lease_id: int, *, actor: Actor, reason: str = "") -> tuple[Lease, list[Effect]]:
    """Gives the lease, and the effects of its tools that were already in flight."""
    run_id = access.one_of_a_run(actor, Lease, lease_id).run_id
    with acting_on(run_id, actor, "admin") as change:
        change.require_live()
        lease = Lease.objects.get(pk=lease_id)
        if lease.revoked_position is not None:
            raise Conflict("already_revoked", f"This lease was already revoked by {lease.ended_by.partition(':')[2]}.")
        return lease, _revoke(change, [lease], for_record(reason, "reason"))


def revoke_run(run_id: int, *, actor: Actor, reason: str = "") -> tuple[list[Lease], list[Effect]]:
    with acting_on(run_id, actor, "admin") as change:
        change.require_live()
        # A run that has not begun has no leases yet, and must not get them later.
        issue_first(change, policies.current(change.run.agent_id).policy)
        leases = list(Lease.objects.filter(run_id=run_id, revoked_position=None))
        _revoke(change, leases, for_record(reason, "reason"))
        return leases, effects.in_flight(run_id=run_id)


def revoke_agent(agent: Agent, *, actor: Actor, reason: str = "") -> tuple[list[Lease], list[Effect]]:
    """Of the runs that exist now. A halt stops later ones too."""
    access.require(actor, agent, "admin")
    for_record(reason, "reason")
    revoked: list[Lease] = []
    for run_id in list(Run.objects.filter(agent=agent, finished_at=None).values_list("pk", flat=True)):
        try:
            revoked += revoke_run(run_id, actor=actor, reason=reason)[0]
        except Conflict:
            continue  # It ended meanwhile, and its leases with it.
    return revoked, effects.in_flight(run__agent=agent)


def end(change: Change, lease: Lease, why: str) -> None:
    update(lease, ended_at=change.now, ended_by=str(change.actor), ended_why=why)
    _note(change, lease, "lease.ended", reason=why)


def lapse(change: Change, lease: Lease, why: str) -> None:
    """Take back a renewal. It cannot renew itself on the strength of it either."""
    ended = {"expires_at": min(lease.expires_at, change.now), "vouched_at": lease.issued_at}
    update(lease, renewer=None, renewer_role="", **ended)
    _note(change, lease, "lease.lapsed", reason=why)


def _revoke(change: Change, leases: list[Lease], reason: str) -> list[Effect]:
    flying = effects.in_flight(run=change.run, tool__in={tool for lease in leases for tool in lease.tools})
    for lease in leases:
        ids = [effect.pk for effect in flying if effect.tool in lease.tools]
        position = _note(change, lease, "lease.revoked", reason=reason, in_flight=ids)
        update(lease, revoked_position=position, ended_at=change.now, ended_by=str(change.actor), ended_why=reason)
    # The run's other leases for those tools are barred too, and must not go on looking live.
    barred = {tool for lease in leases for tool in lease.tools}
    for other in Lease.objects.filter(run=change.run, ended_at=None).order_by("pk"):
        if barred.issuperset(other.tools):
            end(change, other, "Another lease for the same tool was revoked.")
    change.wake()
    return flying


def _create(change: Change, terms: Terms, risk: str, issuer: User, role: str, reason: str = "") -> Lease:
    assert terms.seconds is not None
    lease = rows.new(
        Lease,
        run_id=change.run.pk,
        risk=risk,
        issuer_id=issuer.pk,
        issuer_role=role,
        progress_count=change.run.progress_count,
        position=change.length + 1,
        issued_at=change.now,
        vouched_at=change.now,
        expires_at=change.now + timedelta(seconds=terms.seconds),
        **dict(terms) | {"currency": terms.currency.upper()},
    )
    rows.insert(lease)
    limits = {"max_uses": lease.max_uses, "max_amount": None if lease.max_amount is None else spelt(lease.max_amount)}
    about = {"issuer": issuer.username, "resources": lease.resources, "expires_at": lease.expires_at.isoformat()}
    _note(change, lease, "lease.issued", reason=reason, **about, **limits)
    return lease


def _extend(change: Change, lease: Lease, until: datetime, reason: str) -> None:
    update(lease, expires_at=until, renewals=lease.renewals + 1, progress_count=change.run.progress_count)
    _note(change, lease, "lease.renewed", expires_at=until.isoformat(), reason=reason)


def _note(change: Change, lease: Lease, kind: str, **data: Any) -> int:
    tool = {"tool": lease.tools[0]} if len(lease.tools) == 1 else {"tools": lease.tools}
    return change.record(kind, lease=lease.pk, **tool, **data)
