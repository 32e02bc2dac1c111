"""From the notices that runs leave to one delivery for each recipient. Any number of workers may do this at once.

A notice becomes a message in the transaction that deletes it, and a message gets its deliveries in the transaction that
clears its `route_at`. So each is told once, whoever dies when. Nothing here locks a run or the gate.
"""

import logging
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction

from approvals.models import Approval
from governance.notifications import kinds
from governance.notifications.audience import Audience, escalation_of
from governance.notifications.models import Delivery, Destination, Message
from runs import clock
from runs.models import Event, Notice

BATCH = 200
# The share of the time to decide that has passed when reviewers are reminded.
REMIND_AT = 0.75
KEPT_FOR = timedelta(days=30)

logger = logging.getLogger(__name__)


def take_up() -> None:
    """A duty of every worker."""
    while Notice.objects.exists() and _take_notices() == BATCH:
        pass
    while _route_due() == BATCH:
        pass


def forget_old() -> None:
    """A duty of every worker: trim the delivery log."""
    old = Message.objects.filter(at__lt=clock.now() - KEPT_FOR, route_at=None)
    while ids := list(old.exclude(deliveries__state__in=Delivery.OPEN).values_list("pk", flat=True)[:BATCH]):
        Message.objects.filter(pk__in=ids).delete()


def _take_notices() -> int:
    has_channel = _has_channel()
    with transaction.atomic():
        notices = dict(
            Notice.objects.select_for_update(skip_locked=True).order_by("pk").values_list("pk", "event")[:BATCH]
        )
        events = list(Event.objects.filter(pk__in=notices.values()).order_by("pk"))
        approvals = Approval.objects.defer("card").in_bulk([event.data.get("approval") or 0 for event in events])
        messages = []
        for event in events:
            approval = approvals.get(event.data.get("approval"))
            due = {event.kind: event.at} if has_channel else {}
            if event.kind == kinds.REQUESTED and approval is not None:
                due |= {kinds.ESCALATED: event.at, kinds.REMINDER: _reminder_time(approval)}
            messages += [
                Message(kind=kind, run_id=event.run_id, approval=approval, data=event.data, at=at, route_at=at)
                for kind, at in due.items()
            ]
        Message.objects.bulk_create(messages)
        Notice.objects.filter(pk__in=notices).delete()
    return len(notices)


def _has_channel() -> bool:
    return settings.RIENDA_SENDS_MAIL or Destination.objects.filter(enabled=True).exists()


def _route_due() -> int:
    now = clock.now()
    due = Message.objects.filter(route_at__lte=now).select_related("run", "approval").order_by("route_at", "pk")
    messages, unheard = list(due[:BATCH]), []
    for message in messages:
        # Only one of the workers that read it gets to change it.
        unchanged = Message.objects.filter(pk=message.pk, route_at=message.route_at)
        try:
            if later := _postponement(message, now):
                unchanged.update(route_at=later)
            elif deliveries := Audience(message, now).deliveries():
                for delivery in deliveries:
                    delivery.message, delivery.due_at = message, now
                with transaction.atomic():
                    if unchanged.update(route_at=None, at=now if message.kind == kinds.ESCALATED else message.at):
                        Delivery.objects.bulk_create(deliveries)
            else:
                unheard.append(message.pk)
        except Exception:
            logger.exception("Could not choose who hears of %s", message.kind, extra={"run": message.run_id})
            unchanged.update(route_at=now + timedelta(minutes=1))
    if unheard:
        with transaction.atomic():
            still = Message.objects.select_for_update(skip_locked=True).filter(pk__in=unheard, route_at__lte=now)
            Message.objects.filter(pk__in=list(still.values_list("pk", flat=True))).delete()
    return len(messages)


def _postponement(message: Message, now: datetime) -> datetime | None:
    """When an escalation is due, if not yet. Changing the fallback groups has it worked out again."""
    approval = message.approval
    if message.kind != kinds.ESCALATED or approval is None or approval.standing(now) != "pending":
        return None
    assert message.run is not None
    rule = escalation_of(message.run.agent_id)
    if rule is None:
        return approval.decide_by
    due = min(approval.requested_at + timedelta(seconds=rule.after_seconds), _reminder_time(approval))
    return due if due > now else None


def _reminder_time(approval: Approval) -> datetime:
    return approval.requested_at + (approval.decide_by - approval.requested_at) * REMIND_AT
