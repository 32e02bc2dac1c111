"""Sending what is due: claim a delivery, check that it may still go, send it outside any transaction, record it.

Each lane has a thread of its own for as long as it has work, so a server that hangs holds up only its own deliveries.
A worker that dies after sending and before recording leaves a claim to expire, and the delivery is sent again.
"""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from django.conf import settings
from django.db import connection

from governance.notifications import kinds
from governance.notifications.audience import Audience
from governance.notifications.channels import NotSent, chat, mail, webhook
from governance.notifications.models import EMAIL, Delivery
from governance.notifications.wording import wording
from runs import clock, keys
from runs.calls import Flight

# Seconds from each failed attempt to the next.
RETRIES = (10, 60, 300, 1800, 7200, 18000, 36000)
# A server that keeps dripping bytes outlasts any socket's timeout.
LONGEST_ATTEMPT = 60.0
CLAIM = timedelta(minutes=2)

logger = logging.getLogger(__name__)
_lanes: dict[str, threading.Thread] = {}
_starting = threading.Lock()


def send_due() -> list[threading.Thread]:
    """A duty of every worker. It waits for nothing, and returns the threads that it started."""
    due = set(Delivery.objects.filter(due_at__lte=clock.now()).values_list("lane", flat=True).distinct())
    if not settings.RIENDA_SENDS_MAIL:
        due.discard(EMAIL)
    started = []
    with _starting:
        for lane in due - {lane for lane, thread in _lanes.items() if thread.is_alive()}:
            _lanes[lane] = threading.Thread(target=drain, args=[lane], name=f"notifications {lane}", daemon=True)
            _lanes[lane].start()
            started.append(_lanes[lane])
    return started


def drain(lane: str) -> None:
    try:
        while delivery := _claim(lane):
            _attempt(delivery)
    except Exception:
        logger.exception("Could not send notifications")
    finally:
        connection.close()


def _claim(lane: str) -> Delivery | None:
    while True:
        now = clock.now()
        due = Delivery.objects.filter(lane=lane, due_at__lte=now)
        found = due.order_by("due_at", "pk").values_list("pk", "attempts").first()
        if found is None:
            return None
        pk, attempts = found
        if due.filter(pk=pk, attempts=attempts).update(state="sending", attempts=attempts + 1, due_at=now + CLAIM):
            claimed = Delivery.objects.filter(pk=pk, attempts=attempts + 1)
            if delivery := claimed.select_related("message__run__agent", "user", "destination__person").first():
                return delivery


def _attempt(delivery: Delivery) -> None:
    try:
        now = clock.now()
        if objection := _objection(delivery, now):
            return _record(delivery, "skipped", objection)
        outcome = _bounded(_sender(delivery, now))
    except NotSent as failure:
        return _record_failure(delivery, failure)
    except keys.UnusableKey:
        return _record_failure(delivery, NotSent("This worker's key cannot decrypt the address or the secret."))
    except Exception as error:
        # Only its type: the message may quote the address.
        return _record_failure(delivery, NotSent(f"Sending failed with {type(error).__name__}."))
    _record(delivery, "sent", outcome)


def _objection(delivery: Delivery, now: datetime) -> str:
    if delivery.user is None and delivery.destination is None:
        return "The destination was removed."
    return "" if delivery.message.kind == kinds.TEST else Audience(delivery.message, now).objection(delivery)


def _sender(delivery: Delivery, now: datetime) -> Callable[[], str]:
    destination, said = delivery.destination, wording(delivery.message, now)
    if destination is None:
        assert delivery.user is not None
        return partial(mail.send, delivery.user.email, delivery.uid, said)
    address = keys.decrypt(destination.sealed_address)
    if destination.channel == "chat":
        return partial(chat.send, address, said)
    signing = [keys.decrypt(destination.sealed_secret)]
    if destination.old_secret_until and destination.old_secret_until > now:
        signing.append(keys.decrypt(destination.sealed_old_secret))
    return partial(webhook.send, address, signing, delivery.uid, delivery.message, said, now)


def _bounded(send: Callable[[], str]) -> str:
    flight = Flight(send)
    if not flight.done.wait(LONGEST_ATTEMPT):
        raise NotSent(f"There was no answer within {LONGEST_ATTEMPT:g} seconds.")
    if flight.error is not None:
        raise flight.error
    return str(flight.value)


def _record_failure(delivery: Delivery, failure: NotSent) -> None:
    logger.warning("Could not notify %s: %s", delivery.to, failure, extra={"run": delivery.message.run_id})
    # Whoever sent a test is watching, and wants its answer now.
    if failure.final or delivery.attempts > len(RETRIES) or delivery.message.kind == kinds.TEST:
        _record(delivery, "failed", str(failure))
    else:
        _record(delivery, "queued", str(failure), wait=max(RETRIES[delivery.attempts - 1], failure.wait))


def _record(delivery: Delivery, state: str, outcome: str, wait: float = 0) -> None:
    now = clock.now()
    Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts, state="sending").update(
        state=state,
        due_at=now + timedelta(seconds=wait) if state == "queued" else None,
        log=[*delivery.log, {"at": now.isoformat(), "outcome": outcome}],
    )
