"""One request as one person sees it now: the card, what has changed, who has voted and what they may do."""

from functools import cached_property
from typing import Any

from django.contrib.auth.models import User

from approvals import cards, halts, scopes
from approvals.arguments import holding_amount, same
from approvals.models import Approval, Scope, Vote
from approvals.pages import urgency
from rienda import canonical
from runs import access, clock
from runs.models import Effect
from runs.reasons import Wait

LONG_STATE = 800
# What can differ between a request and the one that it replaces.
_COMPARED = {
    "arguments": "Arguments",
    "observed": "Observed state",
    "contract": "Contract",
    "destination": "Destination",
    "quorum": "Approvals needed",
}


class Review:
    def __init__(self, user: User, approval_id: int) -> None:
        rows = access.of_runs(user, Approval).select_related("run__agent", "run__owner", "effect")
        self.approval = approval = access.one(rows, pk=approval_id)
        self.user, self.run, self.effect, self.card = user, approval.run, approval.effect, approval.card
        self.url = approval.get_absolute_url()
        self.roles = access.roles(user, self.run)
        self.now = clock.now()
        self.standing = approval.standing(self.now)
        self.renews = cards.renews(approval, self.now) if self.pending else None
        self.digest = cards.review_digest(approval, self.renews)

    @property
    def version(self) -> object:
        scope = self.scope and self.scope.standing(self.now)
        return self.run.version, self.standing, self.digest, sorted(self.roles), self.next, self.halt, scope

    @property
    def pending(self) -> bool:
        return self.standing == "pending"

    @cached_property
    def next(self) -> dict[str, Any] | None:
        return urgency.following(self.user, self.now, self.approval.decide_by, self.approval.pk)

    @cached_property
    def halt(self) -> Wait | None:
        return halts.obstacle(self.run, self.approval.tool) if self.standing in ("pending", "approved") else None

    @cached_property
    def votes(self) -> list[Vote]:
        return list(self.approval.votes.select_related("user").order_by("pk"))

    @property
    def in_favour(self) -> list[Vote]:
        return [vote for vote in self.votes if vote.counts and vote.approves]

    @property
    def deciders(self) -> list[str]:
        deciding = self.votes[-1:] if self.standing == "denied" else self.in_favour
        return [vote.user.username for vote in deciding]

    @property
    def voted(self) -> bool:
        return any(vote.user_id == self.user.pk for vote in self.in_favour)

    @property
    def own_run(self) -> bool:
        return self.approval.barred_id == self.user.pk

    @property
    def may_deny(self) -> bool:
        return self.pending and "reviewer" in self.roles

    @property
    def may_approve(self) -> bool:
        return self.may_deny and not self.own_run and not self.voted

    @property
    def may_edit(self) -> bool:
        return bool(self.card["arguments"]) and not self.effect.attempt

    @property
    def may_take_back(self) -> bool:
        return bool(self.roles & {"reviewer", "admin"})

    @property
    def withdrawable(self) -> bool:
        return self.may_take_back and self.standing != "expired" and self.approval.withdrawable

    @cached_property
    def scope(self) -> Scope | None:
        return Scope.objects.filter(approval=self.approval).first()

    @property
    def scope_standing(self) -> str:
        return self.scope.standing(self.now) if self.scope else ""

    @cached_property
    def offer(self) -> dict[str, Any] | None:
        """The scope that everyone so far has asked for. It is granted only if the rest ask for it too."""
        votes = self.in_favour
        if not self.pending or not votes or not votes[0].scope or any(vote.scope != votes[0].scope for vote in votes):
            return None
        terms = votes[0].scope
        sentence = self.restate(scopes.ScopeTerms.model_validate(terms))
        return {"terms": terms, "sentence": sentence, "digest": canonical.digest(terms)}

    def restate(self, terms: scopes.ScopeTerms) -> str:
        return scopes.sentence(terms, self.approval.tool, cards.subject(self.card))

    @cached_property
    def successor(self) -> int | None:
        return Approval.objects.filter(replaces=self.approval).values_list("pk", flat=True).first()

    @cached_property
    def differences(self) -> list[tuple[str, Any, Any]]:
        earlier = self.approval.replaces.card if self.approval.replaces else self.card
        changed = [key for key in _COMPARED if not same(earlier[key], self.card[key])]
        return [(_COMPARED[key], earlier[key], self.card[key]) for key in changed]

    @property
    def edited(self) -> bool:
        return self.effect.edited and self.effect.digest == self.card["digest"]

    @property
    def observer(self) -> str:
        return "As the agent reports it" if self.effect.executor == "agent" else "Read from the target"

    @property
    def observed_is_long(self) -> bool:
        return len(canonical.text(self.card["observed"])) > LONG_STATE

    @cached_property
    def repeated(self) -> Effect | None:
        return self.card["repeat_of"] and Effect.objects.filter(pk=self.card["repeat_of"]).first()

    @cached_property
    def tool(self) -> dict[str, Any]:
        described: dict[str, Any] = self.run.definition.spec["tools"].get(self.approval.tool, {})
        return described

    @property
    def artifacts(self) -> str:
        return f"/runs/{self.run.pk}/artifacts/"

    @property
    def amount_argument(self) -> str | None:
        return holding_amount(self.card["arguments"], self.card["amount"])

    @property
    def raw(self) -> dict[str, Any]:
        return {key: self.card[key] for key in ("tool", "arguments", "resources", "destination", "digest")}
