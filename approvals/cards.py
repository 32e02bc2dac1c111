"""What a reviewer is shown, and the digest that a decision must quote."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db.models import prefetch_related_objects

from approvals import leasing, scopes
from approvals.actions import policies
from approvals.arguments import same
from approvals.models import Approval, Lease
from approvals.policy import Policy, Ruling
from rienda import canonical
from rienda.money import spelt
from runs.access import Holders
from runs.models import Effect, Run

_COMPARED = ("tool", "arguments", "observed", "destination", "contract", "quorum")


class _AsRecorded(Holders):
    """Losing a role ends or lapses its leases in the same change, so their rows already tell."""

    def has(self, user_id: int, role: str) -> bool:
        return True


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
    return _lapsed(approval, policies.current(run.agent_id).policy, now, Holders(run))


def renewals(approvals: list[Approval], now: datetime) -> dict[int, Lease | None]:
    """`renews` by approval's id, in a fixed number of queries. For showing only: it leaves leases on the runs."""
    pending = [approval for approval in approvals if approval.state == "pending"]
    prefetch_related_objects(pending, "run__leases", "effect__uses")
    today = policies.current_of({approval.run.agent_id for approval in pending})
    return {each.pk: _lapsed(each, today[each.run.agent_id].policy, now, _AsRecorded(each.run)) for each in pending}


def changed(earlier: dict[str, Any], card: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """What a reviewer who is asked again must look at."""
    differing = [part for part in _COMPARED if not same(earlier.get(part), card.get(part))]
    return {part: {"was": earlier.get(part), "is": card.get(part)} for part in differing}


def review_digest(approval: Approval, renewing: Lease | None) -> str:
    """`renewing` comes from `renews`."""
    return canonical.digest({"approval": approval.pk, "card": approval.card, "renews": renewing and renewing.pk})


def _lapsed(approval: Approval, policy: Policy, now: datetime, holders: Holders) -> Lease | None:
    cover = leasing.cover(approval.run, approval.effect, approval.card["risk"], policy, now, holders)
    return cover.lease if cover.status == "lapsed" else None
