"""May this effect start? Every start, whoever executes it, is decided and recorded here, in one change.

That change shares the gate and holds the run's lock, so no halt, revoke, pause or change of policy or access can be
acknowledged between the answer and the record of the start.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from approvals import consent, halts, leasing
from approvals.actions import leases, policies, requests
from approvals.arguments import same
from approvals.models import Approval, Scope, Use, Vote
from approvals.policy import Ruling
from runs import limits, rows
from runs.access import Holders
from runs.actions import effects, findings, holds, ledger
from runs.changes import Change, update
from runs.models import Attempt, Effect
from runs.reasons import Wait


@dataclass(frozen=True)
class Seen:
    """What `observe` read, and the resources' turns from just before it did. With no turns, none are compared."""

    observed: Any = None
    turns: holds.Turns | None = None


@dataclass(frozen=True)
class Verdict:
    """With none of these set, `effect.wait` says why it waits, or else it has an outcome or is in flight."""

    effect: Effect
    # The caller must observe, and ask again.
    look: bool = False
    ready: bool = False
    attempt: Attempt | None = None


@dataclass(frozen=True)
class _Consent:
    votes: list[Vote]
    approval: Approval | None = None
    scope: Scope | None = None


class _Stop(Exception):
    def __init__(self, wait: Wait | None = None, *, look: bool = False) -> None:
        self.wait, self.look = wait, look


def advance(
    change: Change,
    effect: Effect,
    seen: Seen | None,
    *,
    start: bool = True,
    start_id: str = "",
    silent_at: datetime | None = None,
) -> Verdict:
    """Take the effect as far as its authority goes: deny it, ask a reviewer, or start it.

    `effect` was read in this change, which shares the gate. With `start` false it stops just short, as `ready`.
    `silent_at` is when an attempt that nobody reports on becomes uncertain.
    """
    sendable = effect.state == "proposed" or (effect.state == "uncertain" and effect.resend)
    backing_off = effect.reason_code == "retry" and effect.due_at is not None and effect.due_at > change.now
    if not change.run.may_work or not sendable or effect.stuck or backing_off:
        return Verdict(effect)
    question = _Question(change, effect, seen)
    try:
        question.answer()
    except _Stop as stop:
        if stop.wait is not None:
            effects.hold_back(change, effect, stop.wait)
        return Verdict(effect, look=stop.look)
    if not start:
        update(effect, **effects.FREE)
        return Verdict(effect, ready=True)
    return Verdict(effect, attempt=question.start(start_id, silent_at))


class _Question:
    def __init__(self, change: Change, effect: Effect, seen: Seen | None) -> None:
        self.change, self.run, self.effect = change, change.run, effect
        # Sending again repeats the request that was authorised, and the first one may have changed what was observed.
        self.seen = Seen(effect.observed) if seen and effect.unresolved else seen
        self.current = policies.current(self.run.agent_id)
        self.policy = self.current.policy
        self.ruling: Ruling = policies.judge(self.policy, effect)
        self.holders = Holders(self.run)
        self.approvals = rows.select(Approval, "effect_id = %s ORDER BY id", effect.pk)
        self.open = next((each for each in self.approvals if each.state in Approval.OPEN), None)
        self.cover: leasing.Cover | None = None
        self.consent: _Consent | None = None

    def answer(self) -> None:
        """Returns only if the effect may start."""
        update(self.effect, risk=self.ruling.risk)
        self._check_history()
        self._check_rules()
        self._check_lease()
        self._check_consent()
        if self.cover is not None and self.cover.status == "lapsed":
            raise _Stop(_lease_wait(self.cover))
        self._check_resources()

    def start(self, start_id: str, silent_at: datetime | None) -> Attempt:
        change, effect = self.change, self.effect
        authority: dict[str, Any] = {"rule": self.ruling.rule, "policy": self.current.version}
        if self.cover is not None and (lease := self.cover.lease) is not None:
            if self.cover.status == "renewable":
                leases.renew_itself(change, lease, effect.tool, self.policy)
            if not self.cover.counted:
                leases.use(lease, effect)
            authority["lease"] = lease.pk
        if self.consent is not None:
            authority |= self._use(self.consent)
        if self.open is not None and self.open.state != "used":
            requests.close(change, self.open, "withdrawn", requests.NOT_NEEDED)
        holds.take(effect, self.resources)
        change.move("running")
        return effects.begin(change, effect, authority, start_id=start_id, silent_at=silent_at)

    def _check_history(self) -> None:
        change, effect = self.change, self.effect
        if effects.may_predate_restore(change, effect):
            effects.presume_sent(change, effect)
            change.wake()
            raise _Stop(
                Wait("reconciling", "The database was restored, so Rienda checks whether this was sent already.")
            )
        if effect.unresolved and not findings.target_remembers(change, effect):
            findings.without_proof(change, effect, "The target may have forgotten its key by now.")
            raise _Stop
        latest = self.approvals[-1] if self.approvals else None
        if latest is not None and latest.state == "denied" and latest.card["digest"] == effect.digest:
            effects.deny(change, effect, latest.ended_why, "a reviewer")
            raise _Stop

    def _check_rules(self) -> None:
        change, run, effect = self.change, self.run, self.effect
        if wait := limits.out_of_scope(run, effect.tool, None):
            raise _Stop(wait)
        if self.ruling.outcome == "deny":
            if self.open is not None:
                requests.close(change, self.open, "withdrawn", self.ruling.why)
            effects.deny(change, effect, self.ruling.why, f"rule:{self.ruling.rule}")
            raise _Stop
        first = effect.started_at is None
        cost = Decimal(0) if ledger.of_effect(effect.name) in run.reserved else effect.cost
        if wait := (
            limits.out_of_scope(run, effect.tool, effect.resources)
            or limits.obstacle(run, change.now, steps=first, effects=first, cost=cost)
            or halts.obstacle(run, effect.tool)
        ):
            raise _Stop(wait)
        twins = "run_id = %s AND digest = %s AND id <> %s AND state IN ('started', 'uncertain', 'conflict')"
        if (twin := rows.first(Effect, twins, run.pk, effect.digest, effect.pk)) is not None:
            raise _Stop(Wait("reconciling", f"This repeats {twin.name}, which is not resolved yet."))

    def _check_lease(self) -> None:
        if self.ruling.risk == "read":
            return
        self.cover = self._cover()
        if self.cover.lease is None:
            leases.issue_first(self.change, self.policy)
            self.cover = self._cover()
        if self.cover.status == "none":
            raise _Stop(_lease_wait(self.cover))

    def _cover(self) -> leasing.Cover:
        return leasing.cover(self.run, self.effect, self.ruling.risk, self.policy, self.change.now, self.holders)

    def _check_consent(self) -> None:
        change, effect = self.change, self.effect
        kept = consent.shadow(effect)
        if kept is not None:
            why = f"{kept.name} stays done from before a rewind or recompute, and this would act on the same thing."
            self.ruling = replace(self.ruling, outcome="review", rule="kept_effect", why=why)
        if self.ruling.outcome != "review":
            return
        if self.open is not None and (why_void := self._void_because(self.open)):
            requests.close(change, self.open, "void", why_void)
            self.open = None
        if self.open is not None and (self.open.use_by or self.open.decide_by) <= change.now:
            requests.expire(change, self.open, effect)
            raise _Stop
        if self.open is not None and self.open.state != "pending":
            self.consent = _Consent(self.votes, approval=self.open)
            return
        # An effect that people have had in hand is theirs to decide. A card can also renew a lease, as a scope cannot.
        untouched = all(each.state == "pending" or each.ended_why == requests.NOT_NEEDED for each in self.approvals)
        if untouched and kept is None and not effect.edited and (self.cover is None or self.cover.status != "lapsed"):
            covering = consent.scope_for(self.run, effect, self.ruling, change.now, self.holders)
            if covering is not None:
                self.consent = _Consent(covering[1], scope=covering[0])
                return
        raise _Stop(self._await(self.open or self._ask()))

    def _void_because(self, approval: Approval) -> str | None:
        if why := consent.outdated(approval, self.run, self.effect, self.ruling):
            return why
        if self.seen is not None and not same(self.seen.observed, approval.card["observed"]):
            return "The observed state changed."
        if approval.state == "pending":
            return None
        self.votes = consent.votes(approval, self.run, self.ruling.self_approval, self.holders)
        if len(self.votes) < self.ruling.quorum:
            return "Those who approved it are no longer enough under today's roles and policy."
        return None

    def _ask(self) -> Approval:
        waiting = Approval.objects.filter(run=self.run, state="pending", decide_by__gt=self.change.now).count()
        if waiting >= self.policy.max_open_approvals:
            raise _Stop(Wait("approval", f"The run has {waiting} open requests, the most that its policy allows."))
        if self.seen is None:
            raise _Stop(look=True)
        update(self.effect, observed=self.seen.observed)
        earlier = self.approvals[-1] if self.approvals else None
        return requests.ask(self.change, self.effect, self.ruling, self.policy, earlier)

    def _await(self, approval: Approval) -> Wait:
        detail = f"Waiting for a reviewer to approve: {self.effect.headline}."
        return Wait("approval", detail, approval.decide_by, {"approval": approval.pk})

    def _check_resources(self) -> None:
        self.resources = holds.lock(self.effect)
        if wait := holds.obstacle(self.change, self.effect, self.resources):
            raise _Stop(wait)
        if self.seen is None or (self.seen.turns is not None and holds.moved(self.resources, self.seen.turns)):
            raise _Stop(look=True)
        update(self.effect, observed=self.seen.observed)

    def _use(self, given: _Consent) -> dict[str, Any]:
        effect, scope, approval = self.effect, given.scope, given.approval
        used: dict[str, Any] = {"approved_by": [vote.user.username for vote in given.votes]}
        if approval is not None:
            if approval.state == "approved":
                requests.move(approval, "used")
            return used | {"approval": approval.pk}
        assert scope is not None
        if Use.objects.get_or_create(effect=effect, scope=scope)[1]:
            update(scope, uses=scope.uses + 1, amount_used=scope.amount_used + (effect.amount or 0))
        return used | {"approval": scope.approval_id, "scope": scope.pk}


def _lease_wait(cover: leasing.Cover) -> Wait:
    about: dict[str, Any] = {"actions": ["renew", "issue"] if cover.status == "lapsed" else ["issue"]}
    return Wait("lease", cover.why, about=about | ({"lease": cover.lease.pk} if cover.lease else {}))
