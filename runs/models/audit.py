"""Events and receipts. Triggers refuse to change or delete either."""

from typing import Any

from django.db import models
from django.db.models import Q

from runs.models.agents import Agent
from runs.models.fields import JsonText
from runs.models.runs import Run


class Event(models.Model):
    """One change. Each run has a hash chain, and changes to the deployment have one more."""

    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="events", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    number = models.IntegerField()
    at = models.DateTimeField()
    kind = models.CharField(max_length=40)
    # "person:NAME", "agent:NAME", "worker:NAME" or "operator:NAME".
    actor = models.TextField()
    tool = models.CharField(max_length=110, default="")
    data = JsonText(default=dict)
    hash = models.CharField(max_length=64)

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["run", "number"], name="event_number_once"),
            models.UniqueConstraint(fields=["number"], condition=Q(run=None), name="deployment_event_number_once"),
        )
        indexes = (models.Index(fields=["agent", "id"], name="event_by_agent"),)

    def content(self) -> dict[str, Any]:
        """What its hash covers."""
        return {
            "run": self.run_id,
            "number": self.number,
            "at": self.at.isoformat(timespec="microseconds"),
            "kind": self.kind,
            "actor": self.actor,
            "data": self.data,
        }


class Notice(models.Model):
    """An event that people may want to hear of, until notifications have taken it up."""

    event = models.OneToOneField(Event, models.CASCADE, related_name="+")

    class Meta:
        default_permissions = ()


class Receipt(models.Model):
    run = models.OneToOneField(Run, models.PROTECT, related_name="receipt")
    sealed = JsonText()

    class Meta:
        default_permissions = ()

    def document(self) -> dict[str, Any]:
        """The signed account with the events that it covers, as `rienda verify` reads it."""
        events = Event.objects.filter(run_id=self.run_id, number__lte=self.sealed["chain"]["events"]).order_by("number")
        return {**self.sealed, "events": [event.content() | {"hash": event.hash} for event in events]}
