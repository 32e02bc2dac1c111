"""Who wants to hear of what, and the outbox."""

import uuid

from django.contrib.auth.models import Group, User
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from approvals.models import Approval
from runs.models import Agent, Run
from runs.models.fields import JsonText

EMAIL = "email"


class Preference(models.Model):
    """What a person has turned off. With no row they hear of everything that concerns them."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    by_email = models.BooleanField(default=True)
    declined = JsonText(default=list)
    muted_agents = JsonText(default=list)

    class Meta:
        default_permissions = ()


class Destination(models.Model):
    """A chat address or a webhook. One that belongs to a person follows their access and their choices."""

    CHANNELS = ("chat", "webhook")

    name = models.CharField(max_length=60, unique=True)
    channel = models.CharField(max_length=7)
    # All that is ever shown of the address, such as "Slack".
    service = models.TextField()
    sealed_address = models.TextField()
    sealed_secret = models.TextField(default="")
    # A replaced secret signs too for a while, so that the receiver can change over without losing a message.
    sealed_old_secret = models.TextField(default="")
    old_secret_until = models.DateTimeField(null=True)
    person = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    kinds = JsonText(default=list)
    # Ids. With none it hears of every agent.
    agents = JsonText(default=list)
    enabled = models.BooleanField(default=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/destinations/{self.pk}"

    @property
    def lane(self) -> str:
        return f"destination:{self.pk}"


class Escalation(models.Model):
    """The group that hears of a request which nobody has decided. With no agent it serves all that have none."""

    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="+")
    group = models.ForeignKey(Group, models.CASCADE, related_name="+")
    after_seconds = models.IntegerField()

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(Coalesce("agent", 0), name="escalation_once"),)


class Message(models.Model):
    """Something to tell. It holds no wording: that is made at the moment of sending."""

    kind = models.CharField(max_length=40)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    approval = models.ForeignKey(Approval, models.CASCADE, null=True, related_name="+")
    # The data of the event that it tells of.
    data = JsonText(default=dict)
    at = models.DateTimeField(db_index=True)
    # When to choose its recipients, and empty once they are chosen. A reminder or an escalation waits here.
    route_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["route_at"], condition=Q(route_at__isnull=False), name="message_due"),)


class Delivery(models.Model):
    """One message on its way to one person's email or to one destination."""

    STATES = ("queued", "sending", "sent", "failed", "skipped")
    OPEN = ("queued", "sending")

    # The same in every attempt, so that a receiver can tell a repeat.
    uid = models.UUIDField(default=uuid.uuid4)
    message = models.ForeignKey(Message, models.CASCADE, related_name="deliveries")
    # Deliveries that wait on the same server share a lane, and no lane waits for another.
    lane = models.CharField(max_length=40)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    destination = models.ForeignKey(Destination, models.SET_NULL, null=True, related_name="deliveries")
    # The person's or the destination's name, which outlasts a removed destination.
    to = models.TextField()
    state = models.CharField(max_length=7, default="queued")
    # Rises with each claim, and fences a worker that lost its own.
    attempts = models.IntegerField(default=0)
    # The next attempt or, while it is being sent, the end of the claim.
    due_at = models.DateTimeField(null=True)
    # Each item has `at` and `outcome`.
    log = JsonText(default=list)

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["message", "user"], name="delivery_once_to_a_person"),
            models.UniqueConstraint(fields=["message", "destination"], name="delivery_once_to_a_destination"),
            models.CheckConstraint(
                condition=Q(state__in=["queued", "sending"], due_at__isnull=False)
                | Q(state__in=["sent", "failed", "skipped"], due_at=None),
                name="delivery_open_is_due",
            ),
        )
        indexes = (models.Index(fields=["due_at", "lane"], condition=Q(due_at__isnull=False), name="delivery_due"),)

    @property
    def outcome(self) -> str:
        return str(self.log[-1]["outcome"]) if self.log else ""
