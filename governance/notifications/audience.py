"""Who hears of a message. Asked when it enters the outbox, and again just before each attempt to send it."""

from collections.abc import Iterable
from datetime import datetime
from functools import cached_property

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q

from approvals import inbox
from governance.notifications import kinds
from governance.notifications.models import EMAIL, Delivery, Destination, Escalation, Message, Preference
from runs import access


def escalation_of(agent_id: int) -> Escalation | None:
    rules = {rule.agent_id: rule for rule in Escalation.objects.filter(Q(agent=agent_id) | Q(agent=None))}
    return rules.get(agent_id) or rules.get(None)


def preference_of(user: User) -> Preference:
    return Preference.objects.filter(user=user).first() or Preference(user=user)


class Audience:
    """Of a message about a run. A test has none: it goes where it was sent."""

    def __init__(self, message: Message, now: datetime) -> None:
        assert message.run is not None
        self.message, self.run, self.now = message, message.run, now

    def deliveries(self) -> list[Delivery]:
        """One for each recipient, not yet saved."""
        found = [
            Delivery(lane=destination.lane, destination=destination, to=destination.name)
            for destination in Destination.objects.filter(enabled=True).select_related("person")
        ]
        if settings.RIENDA_SENDS_MAIL:
            found += [Delivery(lane=EMAIL, user=user, to=user.username) for user in self._candidates.values()]
        return [delivery for delivery in found if not self.objection(delivery)]

    def objection(self, delivery: Delivery) -> str:
        """Why this must not be sent, or nothing."""
        destination = delivery.destination
        for_a_program = destination is not None and destination.channel == "webhook"
        # A program keeps its own account of what happened. To a person, a call for help that is over is noise.
        if (not for_a_program or self.message.kind in (kinds.REMINDER, kinds.ESCALATED)) and self._is_over():
            return "It no longer needs anyone."
        user = destination.person if destination else delivery.user
        wanted = set(kinds.CHOICES)
        if destination is not None:
            if not destination.enabled:
                return "The destination is paused."
            if destination.agents and self.run.agent_id not in destination.agents:
                return "The destination no longer follows this agent."
            wanted &= set(destination.kinds)
        if user is not None:
            if not self._concerns(user):
                return "They may no longer see it, or it is no longer theirs to act on."
            preference = preference_of(user)
            if destination is None and not user.email:
                return "They have no email address."
            if self.run.agent_id in preference.muted_agents or (destination is None and not preference.by_email):
                wanted.clear()
            wanted -= set(preference.declined)
        if self.message.kind not in wanted:
            return "It was turned off."
        if self.message.data.get("code") == "approval_expired" and kinds.EXPIRED in wanted and not for_a_program:
            return "They are told that the request lapsed."
        return ""

    def _is_over(self) -> bool:
        message = self.message
        if message.kind in kinds.ASK_FOR_A_DECISION:
            return message.approval is None or message.approval.standing(self.now) != "pending"
        if message.kind in (kinds.BLOCKED, kinds.NEEDS_PERSON):
            # A run that a worker is looking at again may be about to stop for the same reason.
            return not self.run.live or (
                self.run.reason_code != message.data["code"] and not self.run.claimed(self.now)
            )
        return False

    def _concerns(self, user: User) -> bool:
        if user.pk not in self._candidates:
            return False
        if self.message.kind == kinds.ESCALATED and "reviewer" not in access.roles(user, self.run):
            # One who may only look can still fetch a reviewer.
            return True
        return self.message.kind not in kinds.ASK_FOR_A_DECISION or self._may_decide(user)

    @cached_property
    def _candidates(self) -> dict[int, User]:
        return {user.pk: user for user in self._holders()}

    def _holders(self) -> Iterable[User]:
        kind, run = self.message.kind, self.run
        if kind in (kinds.REQUESTED, kinds.REMINDER):
            return access.holders(run, "reviewer", without_group=self._spared_group())
        if kind == kinds.ESCALATED:
            rule = escalation_of(run.agent_id)
            return access.holders(run).filter(groups=rule.group_id) if rule else []
        owner = access.holders(run).filter(pk=run.owner_id)
        if kind == kinds.FINISHED:
            return owner
        return [*owner, *access.holders(run, "admin" if self.message.data.get("code") == "lease" else "owner")]

    def _spared_group(self) -> int | None:
        """Those who review only through the fallback group are left in peace, if anyone else was given the role."""
        rule = escalation_of(self.run.agent_id)
        if rule is None:
            return None
        others = access.holders(self.run, "reviewer", superusers=False, without_group=rule.group_id)
        return rule.group_id if any(map(self._may_decide, others)) else None

    def _may_decide(self, user: User) -> bool:
        return inbox.approvals(user, self.now).filter(pk=self.message.approval_id or 0).exists()
