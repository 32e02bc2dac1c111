"""Asking for an approval, and the ways in which one ends without a reviewer's decision."""

from datetime import datetime, timedelta
from typing import Any

from approvals import cards
from approvals.models import Approval, Scope
from approvals.policy import Policy, Ruling
from runs import moves, rows
from runs.actions import effects
from runs.changes import Change, update
from runs.models import Effect
from runs.reasons import Wait

NOT_NEEDED = "The effect no longer needs it."
_AWAITED = ("proposed", *moves.UNRESOLVED)


def note(change: Change, approval: Approval, kind: str, /, **data: Any) -> None:
    change.record(kind, approval=approval.pk, effect=approval.effect_id, tool=approval.tool, **data)


def move(approval: Approval, state: str, **fields: Any) -> None:
    moves.check(Approval.MOVES, approval.state, state)
    update(approval, state=state, **fields)


def ask(change: Change, effect: Effect, ruling: Ruling, policy: Policy, earlier: Approval | None) -> Approval:
    run = change.run
    card = cards.make(run, effect, ruling, again=earlier.ended_why if earlier else "")
    approval = Approval.objects.create(
        run=run,
        effect=effect,
        tool=effect.tool,
        rule=ruling.rule,
        card=card,
        barred_id=None if ruling.self_approval else run.owner_id,
        checkpoint_id=card["checkpoint"],
        replaces=earlier,
        requested_at=change.now,
        decide_by=change.now + timedelta(seconds=policy.decide_seconds),
    )
    note(change, approval, "approval.requested", rule=ruling.rule, digest=effect.digest)
    return approval


def close(change: Change, approval: Approval, state: str, why: str) -> None:
    """As "void", "expired" or "withdrawn". A scope that was granted with it goes too."""
    move(approval, state, ended_at=change.now, ended_why=why)
    note(change, approval, f"approval.{state}", reason=why)
    end_scopes(change, why, approval=approval)


def close_all(change: Change, state: str, why: str, **where: Any) -> None:
    """Every approval that could still start something."""
    unused = Approval.objects.filter(run=change.run, state__in=Approval.OPEN, effect__state__in=_AWAITED, **where)
    for approval in unused.order_by("pk"):
        close(change, approval, state, why)


def expire(change: Change, approval: Approval, effect: Effect) -> None:
    why = "Nobody decided in time." if approval.state == "pending" else "It was not used in time."
    close(change, approval, "expired", why)
    effects.hold_back(
        change, effect, Wait("approval_expired", f"The approval lapsed: {effect.headline}. {why}"), stuck=True
    )


def end_scopes(change: Change, why: str, **where: Any) -> None:
    for scope in Scope.objects.filter(run=change.run, ended_at=None, **where):
        update(scope, ended_at=change.now, ended_why=why)
        change.record("scope.ended", scope=scope.pk, tool=scope.tool, reason=why)


def tidy(change: Change) -> datetime | None:
    """Record what has expired or lost its purpose. Gives the moment at which the next approval expires."""
    limits = []
    for approval in rows.select(Approval, "run_id = %s AND state IN ('pending', 'approved')", change.run.pk):
        approval.effect = rows.get(Effect, approval.effect_id)
        if approval.effect.settled:
            close(change, approval, "withdrawn", NOT_NEEDED)
        elif approval.standing(change.now) == "expired":
            expire(change, approval, approval.effect)
        else:
            limits.append(approval.use_by or approval.decide_by)
    return min(limits, default=None)
