"""Calls that change the outside world: the intent, each attempt, and the resources they hold."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db import models
from django.db.models import Q

from rienda import values
from runs import moves, reasons
from runs.models.fields import DecimalText, JsonText
from runs.models.runs import Run


class Effect(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="effects", db_index=False)
    name = models.CharField(max_length=300)
    key = models.CharField(max_length=64, unique=True)
    tool = models.CharField(max_length=110)
    position = models.IntegerField()
    # "rienda" if a worker calls the tool, "agent" if an external agent does and reports the outcome.
    executor = models.CharField(max_length=6, default="rienda")

    # A replay is matched with what the agent asked for, which a reviewer may have edited since.
    asked_digest = models.CharField(max_length=64)
    asked = JsonText(default=dict)
    # Other arguments for which the owner has accepted this effect's outcome.
    accepted_digest = models.CharField(max_length=64, default="")
    edited = models.BooleanField(default=False)
    # The canonical text of tool, schema, destination, resources and arguments: what is shown and executed.
    text = models.TextField()
    digest = models.CharField(max_length=64)
    amount = DecimalText(null=True)
    currency = models.TextField(default="")
    cost = DecimalText(default=Decimal(0))
    headline = models.TextField()
    why = models.TextField(default="")
    # The risk under today's policy, and the tool's own options and hooks when it was last asked for.
    risk = models.CharField(max_length=4)
    handling = JsonText(default=dict)
    observed = JsonText(null=True)
    repeat_of = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    # Stayed done across a rewind or recompute, and has not been replayed since.
    kept = models.BooleanField(default=False)

    state = models.CharField(max_length=10, default="proposed")
    attempt = models.IntegerField(default=0)
    stored_result = JsonText(null=True)
    altered = models.BooleanField(default=False)
    # `cause` and `message` of the last failure, or `reason` and `by` of a denial.
    error = JsonText(null=True)
    # The latest look-up: `finding`, `detail`, `observed`, `at`.
    looked = JsonText(null=True)
    tries = models.IntegerField(default=0)
    looks = models.IntegerField(default=0)

    # Why it is not going ahead. When `stuck`, only a person can change that.
    reason_code = models.CharField(max_length=20, default="")
    reason_detail = models.TextField(default="")
    reason_about = JsonText(default=dict)
    due_at = models.DateTimeField(null=True)
    stuck = models.BooleanField(default=False)
    # Uncertain, but safe to send again because the target remembers its key.
    resend = models.BooleanField(default=False)

    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    finished_position = models.IntegerField(default=0)

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["run", "name"], name="effect_name_once"),
            models.CheckConstraint(condition=Q(state__in=sorted(moves.EFFECT)), name="effect_state_known"),
            models.CheckConstraint(
                condition=Q(attempt__gt=0) | Q(state__in=["denied", "failed", "proposed", "withdrawn"]),
                name="effect_applied_was_attempted",
            ),
        )
        indexes = (
            models.Index(fields=["run", "digest"], name="effect_repeats"),
            models.Index(fields=["state", "run"], name="effect_by_state"),
            models.Index(fields=["run"], condition=Q(kept=True), name="effect_kept"),
        )

    def __str__(self) -> str:
        return self.headline

    def get_absolute_url(self) -> str:
        return f"/effects/{self.pk}"

    @property
    def intent(self) -> dict[str, Any]:
        parsed: dict[str, Any] = json.loads(self.text)
        return parsed

    @property
    def arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = self.intent["arguments"]
        return arguments

    @property
    def resources(self) -> list[str]:
        resources: list[str] = self.intent["resources"]
        return resources

    def matches(self, asked_digest: str) -> bool:
        return asked_digest in (self.asked_digest, self.accepted_digest)

    def open_attempts(self) -> list["Attempt"]:
        """Those that may have applied, oldest first."""
        return list(self.attempts.filter(outcome__in=["", "uncertain"]).order_by("number"))

    @property
    def unresolved(self) -> bool:
        return self.state in moves.UNRESOLVED

    @property
    def settled(self) -> bool:
        return not moves.EFFECT[self.state]

    @property
    def result(self) -> Any:
        return values.plain(self.stored_result)

    @property
    def wait(self) -> reasons.Wait | None:
        if not self.reason_code:
            return None
        about: dict[str, Any] = {"effect": self.pk}
        about |= self.reason_about
        if self.reason_code == "effect_conflict":
            about["actions"] = ["resolve", "look_again"] if self.unresolved else ["resume", "rewind", "fail"]
        return reasons.Wait(self.reason_code, self.reason_detail, self.due_at, about)

    @property
    def reason(self) -> dict[str, Any] | None:
        wait = self.wait
        return reasons.shown(wait.code, wait.detail, wait.about) if wait else None


class Attempt(models.Model):
    effect = models.ForeignKey(Effect, models.CASCADE, related_name="attempts", db_index=False)
    number = models.IntegerField()
    by = models.TextField()
    start_id = models.CharField(max_length=200, default="")
    # The rule, policy version, lease, approval and scope that allowed it. Empty for one presumed after a restore.
    authority = JsonText(default=dict)
    # What is known of it: "" in flight, then "applied", "not_applied" or "uncertain".
    outcome = models.CharField(max_length=12, default="")
    # How that became known: "reply", "look-up", "person", "late" or "resend".
    known_by = models.CharField(max_length=8, default="")
    error = JsonText(null=True)
    # What the call reported after Rienda had stopped waiting for it.
    late = JsonText(null=True)
    started_at = models.DateTimeField()
    # From this moment nothing of ours is sending it. It lies in the future, and is renewed, while a call that
    # timed out still runs. For an external agent it is when silence becomes uncertainty.
    abandoned_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["effect", "number"], name="attempt_number_once"),)

    def in_flight(self, now: datetime) -> bool:
        return self.outcome in ("", "uncertain") and (self.abandoned_at is None or self.abandoned_at > now)


class Resource(models.Model):
    """A declared resource. At most one unresolved effect holds it, across runs."""

    # A hash, since a name may be longer than an index allows.
    digest = models.CharField(max_length=64, primary_key=True)
    holder = models.ForeignKey(Effect, models.SET_NULL, null=True, related_name="+")
    # Rises each time an effect lets go, which shows a start that its observed state may be out of date.
    turn = models.BigIntegerField(default=0)
    waiters = JsonText(default=list)

    class Meta:
        default_permissions = ()
