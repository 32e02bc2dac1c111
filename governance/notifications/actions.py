"""What people change about notifications. No event holds an address or a secret."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.auth.models import Group, User

from governance.notifications import kinds as known
from governance.notifications.channels import chat, webhook
from governance.notifications.models import EMAIL, Delivery, Destination, Escalation, Message, Preference
from runs import access, keys
from runs.actors import Actor
from runs.changes import Record, changing_deployment
from runs.models import Agent
from runs.refusals import Conflict, Invalid

OLD_SECRET_SIGNS_FOR = timedelta(hours=24)
LONGEST_ADDRESS = 2000
LONGEST_NAME = 60


def choose(*, actor: Actor, by_email: bool, kinds: Sequence[str], muted: Sequence[Agent] = ()) -> None:
    """Set what the person acting hears of."""
    declined = sorted(set(known.CHOICES) - set(_kinds(kinds)))
    chosen = {"by_email": by_email, "declined": declined, "muted_agents": sorted(agent.pk for agent in muted)}
    with changing_deployment(actor) as record:
        Preference.objects.update_or_create(user=actor.person, defaults=chosen)
        record.record("notifications.chosen", by_email=by_email, declined=declined, muted=[one.name for one in muted])


def send_test_email(*, actor: Actor) -> None:
    """To the person acting."""
    user = actor.person
    if not settings.RIENDA_SENDS_MAIL:
        raise Conflict("no_mail", "Rienda has no mail server. Its operator can set RIENDA_SMTP_URL.")
    if not user.email:
        raise Conflict("no_address", "Your account has no email address. An admin can add one.")
    with changing_deployment(actor) as record:
        _queue_test(Delivery(lane=EMAIL, user=user, to=user.username), record.now)
        record.record("notifications.tested")


def add_destination(
    *,
    actor: Actor,
    channel: str,
    name: str,
    address: str,
    kinds: Sequence[str],
    agents: Sequence[Agent] = (),
    person: User | None = None,
) -> tuple[Destination, str]:
    """The destination and, for a webhook, its signing secret, which cannot be had again."""
    access.require(actor, None, "admin")
    if channel not in Destination.CHANNELS:
        raise Invalid("invalid_input", "A destination is either chat or a webhook.", "channel")
    secret = webhook.new_secret() if channel == "webhook" else ""
    destination = Destination(channel=channel, sealed_secret=secret and keys.encrypt(secret))
    destination.service, destination.sealed_address = _sealed(channel, address)
    with _administering(actor) as record:
        _save(record, "destination.added", destination, name, kinds, agents, person)
    return destination, secret


def change_destination(
    destination_id: int,
    *,
    actor: Actor,
    name: str,
    kinds: Sequence[str],
    agents: Sequence[Agent] = (),
    person: User | None = None,
    enabled: bool = True,
    address: str = "",
) -> None:
    """With no address it keeps the one that it has."""
    access.require(actor, None, "admin")
    # Before the gate is taken: loading Apprise is slow, and no effect can start meanwhile.
    moved = _sealed(_destination(destination_id).channel, address) if address else None
    with _administering(actor) as record:
        destination = _destination(destination_id)
        destination.enabled = enabled
        if moved:
            destination.service, destination.sealed_address = moved
            destination.deliveries.filter(state="queued").update(due_at=record.now)
        _save(record, "destination.changed", destination, name, kinds, agents, person, new_address=bool(moved))


def remove_destination(destination_id: int, *, actor: Actor) -> None:
    with _administering(actor) as record:
        destination = _destination(destination_id)
        destination.deliveries.filter(state="queued").update(due_at=record.now)
        record.record("destination.removed", name=destination.name)
        destination.delete()


def replace_secret(destination_id: int, *, actor: Actor) -> str:
    with _administering(actor) as record:
        destination, secret = _destination(destination_id), webhook.new_secret()
        if destination.channel != "webhook":
            raise Conflict("not_a_webhook", "Only a webhook has a signing secret.")
        destination.sealed_old_secret, destination.sealed_secret = destination.sealed_secret, keys.encrypt(secret)
        destination.old_secret_until = record.now + OLD_SECRET_SIGNS_FOR
        try:
            keys.decrypt(destination.sealed_old_secret)
        except keys.UnusableKey:
            destination.old_secret_until = None
        destination.save()
        record.record("destination.secret_replaced", name=destination.name)
    return secret


def send_test(destination_id: int, *, actor: Actor) -> None:
    """Through the outbox, so that it proves what a worker can reach."""
    with _administering(actor) as record:
        destination = _destination(destination_id)
        _queue_test(Delivery(lane=destination.lane, destination=destination, to=destination.name), record.now)
        record.record("destination.tested", name=destination.name)


def retry_delivery(delivery_id: int, *, actor: Actor) -> None:
    with _administering(actor) as record:
        delivery = access.one(Delivery.objects.all(), pk=delivery_id)
        if not Delivery.objects.filter(pk=delivery_id, state__in=["queued", "failed"]).update(
            state="queued", due_at=record.now
        ):
            raise Conflict("not_failed", "Only a delivery that failed can be tried again.")
        record.record("delivery.retried", delivery=delivery_id, to=delivery.to)


def set_escalation(*, actor: Actor, agent: Agent | None, group: Group, after: timedelta) -> None:
    with _administering(actor) as record:
        if not timedelta(seconds=1) <= after <= timedelta(days=365):
            raise Invalid("invalid_input", "Give a time between a second and a year.", "after")
        seconds = int(after.total_seconds())
        Escalation.objects.update_or_create(agent=agent, defaults={"group": group, "after_seconds": seconds})
        _reconsider_escalations(record.now)
        record.record("escalation.set", agent=agent, group=group.name, after_seconds=seconds)


def remove_escalation(escalation_id: int, *, actor: Actor) -> None:
    with _administering(actor) as record:
        rule = access.one(Escalation.objects.all(), pk=escalation_id)
        record.record("escalation.removed", agent=rule.agent, group=rule.group.name)
        rule.delete()
        _reconsider_escalations(record.now)


@contextmanager
def _administering(actor: Actor) -> Iterator[Record]:
    with changing_deployment(actor) as record:
        access.require(actor, None, "admin")
        yield record


def _destination(destination_id: int) -> Destination:
    return access.one(Destination.objects.all(), pk=destination_id)


def _kinds(kinds: Sequence[str]) -> list[str]:
    if unknown := set(kinds) - set(known.CHOICES):
        raise Invalid("invalid_input", f"There is no kind of notification called {min(unknown)}.", "kinds")
    return [kind for kind in known.CHOICES if kind in kinds]


def _sealed(channel: str, address: str) -> tuple[str, str]:
    """The service at the address, and the address encrypted."""
    address = address.strip()
    if len(address) > LONGEST_ADDRESS:
        raise Invalid("too_long", f"The address is longer than {LONGEST_ADDRESS:,} characters.", "address")
    if " " in address or not address.isprintable():
        raise Invalid("invalid_input", "Give one address, with no space or hidden character in it.", "address")
    try:
        service = chat.service_of(address) if channel == "chat" else webhook.service_of(address)
    except ValueError as fault:
        raise Invalid("invalid_input", str(fault), "address") from None
    return service, keys.encrypt(address)


def _save(
    record: Record,
    event: str,
    destination: Destination,
    name: str,
    kinds: Sequence[str],
    agents: Sequence[Agent],
    person: User | None,
    new_address: bool = True,
) -> None:
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise Invalid("invalid_input", f"Give a name of up to {LONGEST_NAME} visible characters.", "name")
    if Destination.objects.filter(name=name).exclude(pk=destination.pk or 0).exists():
        raise Invalid("name_taken", f"There is already a destination called {name}.", "name")
    if not kinds:
        raise Invalid("invalid_input", "Choose at least one thing for it to hear of.", "kinds")
    destination.name, destination.kinds, destination.person = name, _kinds(kinds), person
    destination.agents = sorted(agent.pk for agent in agents)
    destination.save()
    record.record(
        event,
        name=name,
        service=destination.service,
        kinds=destination.kinds,
        agents=sorted(agent.name for agent in agents),
        person=person.username if person else None,
        enabled=destination.enabled,
        new_address=new_address,
    )


def _queue_test(delivery: Delivery, now: datetime) -> None:
    waiting = Delivery.objects.filter(due_at__isnull=False, message__kind=known.TEST)
    if waiting.filter(lane=delivery.lane, user=delivery.user).exists():
        raise Conflict("test_waiting", "The last test has not been sent yet. If it stays queued, no worker is running.")
    delivery.message, delivery.due_at = Message.objects.create(kind=known.TEST, at=now), now
    delivery.save()


def _reconsider_escalations(now: datetime) -> None:
    Message.objects.filter(kind=known.ESCALATED, route_at__isnull=False).update(route_at=now)
