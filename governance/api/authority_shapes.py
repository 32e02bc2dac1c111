"""Approvals, scopes, leases and halts, as replies show them. A `state` counts an expiry that nothing has recorded."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Self

from django.db.models import prefetch_related_objects
from pydantic import Field

from approvals import cards
from approvals.models import Approval, Halt, Lease, Scope
from governance.api.shapes import Shape
from rienda.money import spelt
from runs import clock


class ScopeOut(Shape):
    id: int
    run: int
    approval: int
    tool: str
    state: str = Field(description="live, lapsed, spent or ended.")
    terms: dict[str, Any]
    sentence: str
    uses: int
    amount_used: str
    created_at: datetime
    expires_at: datetime
    ended_at: datetime | None
    ended_why: str

    @classmethod
    def of(cls, scope: Scope, now: datetime, **more: Any) -> Self:
        own = {"run": scope.run_id, "approval": scope.approval_id, "amount_used": spelt(scope.amount_used)}
        return cls.copying(scope, state=scope.standing(now), **own, **more)


class VoteOut(Shape):
    by: str
    approves: bool
    note: str
    counts: bool = Field(description="False once the arguments were edited, or the voter lost the role.")
    created_at: datetime


class ApprovalOut(Shape):
    id: int
    run: int
    agent: str
    effect: int
    name: str = Field(description="The effect's.")
    state: str = Field(description="pending, approved, used, denied, void, expired or withdrawn.")
    review_digest: str = Field(description="Quote it to approve. It covers all that is shown here of the request.")
    tool: str
    headline: str
    arguments: dict[str, Any] = Field(description="Exactly what the tool will receive.")
    resources: list[str]
    destination: Any
    amount: str | None
    currency: str
    observed: Any = Field(description="What the tool read from its target.")
    why: str = Field(description="The agent's own claim.")
    risk: str
    rule: str
    rule_why: str
    quorum: int
    self_approval: bool
    undoable: bool
    resend: bool = Field(description="An earlier attempt may have applied, and this would send the same key again.")
    repeat_of: int | None = Field(description="An earlier effect of the run with the same digest.")
    revision: int
    contract: dict[str, Any]
    checkpoint: int | None
    renews_lease: int | None = Field(description="The lapsed lease that approving also renews.")
    replaces: int | None = Field(description="The earlier request for this effect.")
    again: str = Field(description="Why that one no longer stands.")
    changed: dict[str, dict[str, Any]] = Field(description="What differs from that one, each with `was` and `is`.")
    edited_by: str
    votes: list[VoteOut]
    scope: ScopeOut | None
    requested_at: datetime
    decide_by: datetime
    decided_at: datetime | None
    use_by: datetime | None
    ended_why: str

    @classmethod
    def all(cls, approvals: list[Approval]) -> list[Self]:
        prefetch_related_objects(approvals, "run__agent", "effect", "replaces", "scope", "votes__user")
        now = clock.now()
        renewals = cards.renewals(approvals, now)
        return [cls._of(approval, renewals.get(approval.pk), now) for approval in approvals]

    @classmethod
    def _of(cls, approval: Approval, renewing: Lease | None, now: datetime) -> Self:
        card, votes = approval.card, sorted(approval.votes.all(), key=lambda vote: vote.pk)
        return cls.copying(
            approval,
            run=approval.run_id,
            agent=approval.run.agent.name,
            effect=approval.effect_id,
            name=approval.effect.name,
            state=approval.standing(now),
            review_digest=cards.review_digest(approval, renewing),
            renews_lease=renewing and renewing.pk,
            replaces=approval.replaces_id,
            changed=cards.changed(approval.replaces.card, card) if approval.replaces else {},
            votes=[VoteOut.copying(vote, by=vote.user.username) for vote in votes],
            scope=ScopeOut.of(approval.scope, now) if hasattr(approval, "scope") else None,
            **{name: value for name, value in card.items() if name in cls.model_fields},
        )


class LeaseOut(Shape):
    id: int
    run: int
    state: str = Field(description="live, lapsed, spent, revoked or ended.")
    tools: list[str]
    resources: list[str]
    risk: str
    max_uses: int | None
    uses: int
    max_amount: str | None
    amount_used: str
    currency: str
    seconds: int
    issuer: str
    issuer_role: str
    renewer: str | None
    renewals: int
    issued_at: datetime
    expires_at: datetime
    ended_at: datetime | None
    ended_by: str
    ended_why: str

    @classmethod
    def of(cls, lease: Lease, now: datetime, **more: Any) -> Self:
        return cls.copying(
            lease,
            run=lease.run_id,
            state=lease.standing(now),
            max_amount=_money(lease.max_amount),
            amount_used=_money(lease.amount_used),
            issuer=lease.issuer.username,
            renewer=lease.renewer.username if lease.renewer else None,
            **more,
        )

    @classmethod
    def all(cls, leases: list[Lease]) -> list[Self]:
        prefetch_related_objects(leases, "issuer", "renewer")
        now = clock.now()
        return [cls.of(lease, now) for lease in leases]


class HaltOut(Shape):
    id: int
    state: str = Field(description="holding or lifted.")
    agent: str | None = Field(description="Null for every agent.")
    tool: str | None = Field(description="Null for every tool.")
    reason: str
    by: str
    created_at: datetime
    lifted_at: datetime | None
    lifted_by: str

    @classmethod
    def of(cls, halt: Halt, **more: Any) -> Self:
        covers = {"agent": halt.agent.name if halt.agent else None, "tool": halt.tool or None}
        return cls.copying(halt, state="lifted" if halt.lifted_at else "holding", **covers, **more)


def _money(amount: Decimal | None) -> str | None:
    return None if amount is None else spelt(amount)
