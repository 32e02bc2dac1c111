"""What a reviewer is shown, and the digest that a decision must quote."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from approvals import leasing, scopes
from approvals.actions import policies
from approvals.models import Approval, Lease
from approvals.policy import Ruling
from rienda import canonical
from rienda.money import spelt
from runs.access import Holders
from runs.models import Effect, Run


def make(run: Run, effect: Effect, ruling: Ruling, *, again: str = "", edited_by: str = "") -> dict[str, Any]:
    """`again` says why an earlier request for the effect no longer stands."""
    intent = effect.intent
    latest = run.checkpoints.filter(superseded=False).order_by("position").values_list("pk", flat=True).last()
    return {
        "tool": effect.tool,
        "headline": effect.headline,
        "digest": effect.digest,
        "arguments": intent["arguments"],
        "resources": intent["resources"],
        "destination": intent["destination"],
        "schema": intent["schema"],
        "amount": None if effect.amount is None else spelt(effect.amount),
        "currency": effect.currency,
        "observed": effect.observed,
        "why": effect.why,
        "risk": ruling.risk,
        "rule": ruling.rule,
        "rule_why": ruling.why,
        "quorum": ruling.quorum,
        "self_approval": ruling.self_approval,
        "undoable": "undo" in effect.handling["hooks"],
        "repeat_of": effect.repeat_of_id,
        "resend": effect.unresolved,
        "revision": run.revision,
        "contract": run.contract.model_dump(mode="json", exclude={"input"}) | {"input_digest": run.input_digest},
        "checkpoint": latest,
        "again": again,
        "edited_by": edited_by,
    }


def subject(card: dict[str, Any]) -> scopes.Subject:
    amount = None if card["amount"] is None else Decimal(card["amount"])
    return scopes.Subject(card["arguments"], card["resources"], amount, card["currency"])


def renews(approval: Approval, now: datetime) -> Lease | None:
    """The lapsed lease that approving now would renew as well."""
    if approval.state != "pending":
        return None
    run = approval.run
    policy = policies.current(run.agent_id).policy
    cover = leasing.cover(run, approval.effect, approval.card["risk"], policy, now, Holders(run))
    return cover.lease if cover.status == "lapsed" else None


def review_digest(approval: Approval, renewing: Lease | None) -> str:
    """`renewing` comes from `renews`."""
    return canonical.digest({"approval": approval.pk, "card": approval.card, "renews": renewing and renewing.pk})
