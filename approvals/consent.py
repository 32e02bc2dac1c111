"""Whether what reviewers agreed to still stands for an effect: its own approval, or a scope."""

from datetime import datetime
from typing import Any

from django.contrib.auth.models import User

from approvals import cards, scopes
from approvals.models import Approval, Scope, Use, Vote
from approvals.policy import Ruling
from runs import rows
from runs.access import Holders
from runs.models import Effect, Run


def votes(approval: Approval, run: Run, self_approval: bool, holders: Holders) -> list[Vote]:
    """The votes in favour from people who may still give them."""
    given = rows.select(Vote, "approval_id = %s AND counts AND approves ORDER BY id", approval.pk)
    for vote in given:
        vote.user = rows.get(User, vote.user_id)
    return [
        vote
        for vote in given
        if holders.has(vote.user_id, "reviewer") and (self_approval or vote.user_id != run.owner_id)
    ]


def outdated(approval: Approval, run: Run, effect: Effect, ruling: Ruling) -> str | None:
    """Why the card no longer shows what is being asked."""
    card = approval.card
    if card["digest"] != effect.digest:
        return "The arguments changed."
    if card["revision"] != run.revision:
        return "The contract changed."
    if approval.state == "pending" and (card["quorum"], card["self_approval"]) != (ruling.quorum, ruling.self_approval):
        return "The policy changed who must approve."
    return None


def shadow(effect: Effect) -> Effect | None:
    """An effect on the same tool and resource that stayed done across a rewind and has not been replayed."""
    kept = rows.select(Effect, "run_id = %s AND kept AND tool = %s AND id <> %s", effect.run_id, effect.tool, effect.pk)
    mine = set(effect.resources)
    return next((other for other in kept if not mine or not other.resources or mine & set(other.resources)), None)


def scope_for(
    run: Run, effect: Effect, ruling: Ruling, now: datetime, holders: Holders
) -> tuple[Scope, list[Vote]] | None:
    if effect.repeat_of_id is not None:
        return None
    live = Scope.objects.filter(run=run, tool=effect.tool, ended_at=None, expires_at__gt=now)
    intent = effect.intent
    later = scopes.Subject(intent["arguments"], intent["resources"], effect.amount, effect.currency)
    for scope in live.filter(approval__effect__position__lt=effect.position).select_related("approval").order_by("pk"):
        card = scope.approval.card
        same_target = card["schema"] == intent["schema"] and _system(card["destination"]) == _system(
            intent["destination"]
        )
        if card["revision"] != run.revision or not same_target:
            continue
        terms = scopes.ScopeTerms.model_validate(scope.terms)
        counted = effect.attempt > 0 and Use.objects.filter(effect=effect, scope=scope).exists()
        if not counted and scopes.misfit(
            terms, cards.subject(card), later, uses=scope.uses, amount_used=scope.amount_used
        ):
            continue
        standing = votes(scope.approval, run, ruling.self_approval, holders)
        if len(standing) >= ruling.quorum:
            return scope, standing
    return None


def _system(destination: dict[str, Any]) -> dict[str, Any]:
    """Without the part that follows from the arguments, which the scope's own rules govern."""
    return {name: where for name, where in destination.items() if name != "to"}
