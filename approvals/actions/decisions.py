"""A reviewer approves, denies or takes back. Only a person can, and only for the card that they were shown."""

from datetime import timedelta
from decimal import Decimal
from typing import Any

from approvals import cards, consent, scopes
from approvals.actions import edits, leases, policies, requests
from approvals.models import Approval, Scope, Use, Vote
from runs import access, rows
from runs.actions import effects
from runs.actors import Actor
from runs.changes import Change, acting_on, update
from runs.models import Effect
from runs.notes import for_record
from runs.refusals import Conflict, Forbidden, shaped, storable


def approve(
    approval_id: int,
    *,
    actor: Actor,
    review_digest: str,
    note: str = "",
    arguments: dict[str, Any] | None = None,
    scope: dict[str, Any] | None = None,
) -> Approval:
    """One vote. The approval stays pending until its quorum is reached. `arguments` replace the agent's, whole."""
    seen = _for_reviewer(approval_id, actor)
    note = for_record(note, "note")
    storable(scope, "scope")
    terms = None if scope is None else shaped(scopes.ScopeTerms, scope, "invalid_scope")
    edited = None if arguments is None or seen.state != "pending" else edits.prepare(seen, arguments)
    with acting_on(seen.run_id, actor, "reviewer") as change:
        approval, person = _pending(change, approval_id), actor.person
        policy = policies.current(change.run.agent_id).policy
        renewing = cards.renews(approval, change.now)
        if review_digest != cards.review_digest(approval, renewing):
            raise Conflict(
                "stale_review", "The request has changed since you read it. Read it again before you decide."
            )
        if edited is not None and edited.digest != approval.effect.digest:
            edits.apply(change, approval, edited, policy)
            # An edit can reach for another lease than the one that the card named.
            renewing = renewing if renewing == cards.renews(approval, change.now) else None
        ruling = policies.judge(policy, approval.effect)
        if not ruling.self_approval and person.pk == change.run.owner_id:
            raise Forbidden("self_approval", "The policy does not let you approve a run of your own.")
        if rows.first(Vote, "approval_id = %s AND user_id = %s AND counts", approval.pk, person.pk):
            raise Conflict("already_voted", "You have approved this already. It waits for another reviewer.")
        if terms is not None:
            scopes.check(terms, cards.subject(approval.card))
        offered = terms and terms.model_dump(mode="json")
        _vote(change, approval, True, note, cards.review_digest(approval, renewing), offered)
        votes = consent.votes(approval, change.run, ruling.self_approval, access.Holders(change.run))
        if len(votes) >= ruling.quorum:
            requests.move(
                approval, "approved", decided_at=change.now, use_by=change.now + timedelta(seconds=policy.use_seconds)
            )
            requests.note(change, approval, "approval.approved", by=[vote.user.username for vote in votes])
            if renewing is not None:
                leases.vouch(change, renewing, person, "reviewer", f"Renewed with approval {approval.pk}.")
            # A scope needs the whole quorum's consent to the same terms.
            if terms is not None and all(vote.scope == offered for vote in votes):
                _grant(change, approval, terms)
            _let_go(change, approval.effect)
    return approval


def deny(approval_id: int, *, actor: Actor, reason: str) -> Approval:
    """One reviewer's refusal decides, whatever the quorum. The agent receives the reason."""
    seen = _for_reviewer(approval_id, actor)
    reason = for_record(reason, "reason", required=True)
    with acting_on(seen.run_id, actor, "reviewer") as change:
        approval = _pending(change, approval_id)
        approval.votes.filter(user=actor.person).update(counts=False)
        _vote(change, approval, False, reason, cards.review_digest(approval, None), None)
        requests.move(approval, "denied", decided_at=change.now, ended_at=change.now, ended_why=reason)
        requests.note(change, approval, "approval.denied", reason=reason)
        effects.deny(change, approval.effect, reason, str(actor))
        change.carry_on()
    return approval


def withdraw(approval_id: int, *, actor: Actor, reason: str = "") -> Approval:
    """Take back an approval that has not been used. Reviewers are asked again."""
    seen = access.one_of_a_run(actor, Approval, approval_id)
    with acting_on(seen.run_id, actor, "reviewer", "admin") as change:
        approval = Approval.objects.select_related("effect").get(pk=approval_id)
        if not approval.withdrawable:
            raise Conflict("not_withdrawable", f"This approval is {approval.state}, so it cannot be withdrawn.")
        requests.close(change, approval, "withdrawn", _taken_back(actor, reason))
        change.wake()
    return approval


def withdraw_scope(scope_id: int, *, actor: Actor, reason: str = "") -> tuple[Scope, list[Effect]]:
    """Gives the scope, and the effects under it that were already in flight."""
    seen = access.one_of_a_run(actor, Scope, scope_id)
    with acting_on(seen.run_id, actor, "reviewer", "admin") as change:
        if Scope.objects.get(pk=scope_id).ended_at is not None:
            raise Conflict("scope_ended", "This scope has already ended.")
        requests.end_scopes(change, _taken_back(actor, reason), pk=scope_id)
        change.wake()
        return Scope.objects.get(pk=scope_id), effects.in_flight(uses__scope=scope_id)


def _for_reviewer(approval_id: int, actor: Actor) -> Approval:
    approval = access.one_of_a_run(actor, Approval, approval_id)
    access.require(actor, approval.run, "reviewer")
    return approval


def _pending(change: Change, approval_id: int) -> Approval:
    approval = rows.get(Approval, approval_id)
    approval.run, approval.effect = change.run, rows.get(Effect, approval.effect_id)
    standing = approval.standing(change.now)
    if approval.decided_at is not None:
        vote = approval.votes.select_related("user").latest("pk")
        verb, at = "approved" if vote.approves else "denied", approval.decided_at
        message = f"{vote.user.username} already {verb} this, at {at:%H:%M} UTC on {at:%Y-%m-%d}."
        raise Conflict(
            "already_decided", message, state=standing, decided_by=vote.user.username, decided_at=at.isoformat()
        )
    if standing == "expired":
        raise Conflict(
            "approval_expired", "The time to decide has run out. The run's owner can ask again.", state=standing
        )
    if standing != "pending":
        raise Conflict(f"approval_{standing}", f"This request is {standing}. {approval.ended_why}", state=standing)
    if approval.effect.settled:
        raise Conflict("approval_withdrawn", requests.NOT_NEEDED, state="withdrawn")
    return approval


def _vote(change: Change, approval: Approval, approves: bool, note: str, digest: str, scope: Any) -> None:
    vote = {"approves": approves, "note": note, "review_digest": digest, "scope": scope}
    rows.insert(rows.new(Vote, approval_id=approval.pk, user_id=change.actor.person.pk, created_at=change.now, **vote))
    requests.note(change, approval, "approval.voted", **vote)


def _grant(change: Change, approval: Approval, terms: scopes.ScopeTerms) -> None:
    scope = Scope.objects.create(
        run=change.run,
        approval=approval,
        tool=approval.tool,
        terms=terms.model_dump(mode="json"),
        sentence=scopes.sentence(terms, approval.tool, cards.subject(approval.card)),
        uses=1,
        amount_used=approval.effect.amount or Decimal(0),
        created_at=change.now,
        expires_at=change.now + timedelta(seconds=terms.seconds),
    )
    Use.objects.create(effect=approval.effect, scope=scope)
    requests.note(change, approval, "scope.granted", scope=scope.pk, sentence=scope.sentence)


def _let_go(change: Change, effect: Effect) -> None:
    if effect.reason_code == "approval":
        update(effect, **effects.FREE)
    change.carry_on()


def _taken_back(actor: Actor, reason: str) -> str:
    return f"{actor.name} withdrew it. {for_record(reason, 'reason')}".strip()
