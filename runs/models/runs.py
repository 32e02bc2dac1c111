"""A run, and what it has done apart from effects."""

import uuid
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q

from rienda import values
from rienda.contracts import Contract
from runs import clock, moves, reasons
from runs.models.agents import Agent, Definition, role_permissions
from runs.models.fields import DecimalText, JsonText

OUT_OF_CONTACT = timedelta(minutes=5)
_parse_contract = lru_cache(maxsize=256)(Contract.model_validate_json)


class Run(models.Model):
    # Effect keys derive from this, since a restored database would hand out the same `id` again.
    uid = models.UUIDField(default=uuid.uuid4, unique=True)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="runs", db_index=False)
    definition = models.ForeignKey(Definition, models.PROTECT, related_name="+", db_index=False)
    owner = models.ForeignKey(User, models.PROTECT, related_name="runs")
    key = models.CharField(max_length=200, null=True)
    request_digest = models.CharField(max_length=64)
    input_digest = models.CharField(max_length=64)
    objective = models.TextField()
    contract_text = models.TextField()
    revision = models.IntegerField(default=1)
    undoes = models.ForeignKey("Effect", models.PROTECT, null=True, related_name="undo_runs")

    state = models.CharField(max_length=12, default="prepared")
    reason_code = models.CharField(max_length=20, default="")
    reason_detail = models.TextField(default="")
    reason_about = JsonText(default=dict)
    # What a paused run goes back to, and how a cancelling one ends.
    suspended = JsonText(null=True)
    ending = JsonText(null=True)
    stored_result = JsonText(null=True)
    verification = JsonText(null=True)

    wake_at = models.DateTimeField(null=True)
    claimed_by = models.CharField(max_length=200, default="")
    claim_expires_at = models.DateTimeField(null=True)
    epoch = models.IntegerField(default=0)
    # Names the claim's latest write, so that a worker can tell whether a commit that it lost sight of went through.
    last_write = models.CharField(max_length=40, default="")
    crashes = models.IntegerField(default=0)
    # Rises when a person changes what the agent would replay. A pass that began earlier may write no more.
    generation = models.IntegerField(default=0)

    spent_cost = DecimalText(default=Decimal(0))
    spent_tokens = models.BigIntegerField(default=0)
    spent_steps = models.BigIntegerField(default=0)
    # What calls in hand have set aside: name to [cost, tokens].
    reserved = JsonText(default=dict)
    effects_started = models.IntegerField(default=0)
    failures = models.IntegerField(default=0)
    denials = models.IntegerField(default=0)

    steps_since_checkpoint = models.IntegerField(default=0)
    seconds_since_checkpoint = models.FloatField(default=0)
    effects_since_checkpoint = models.IntegerField(default=0)
    stalls = models.IntegerField(default=0)
    slowed_until = models.DateTimeField(null=True)
    progress_count = models.IntegerField(default=0)
    activity = models.TextField(default="")
    has_workdir = models.BooleanField(default=False)

    # The run's event chain. `version` is its length, and pages poll with it.
    version = models.IntegerField(default=0)
    head = models.CharField(max_length=64, default="")

    created_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField()
    contact_at = models.DateTimeField(null=True)
    progress_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    restored_at = models.DateTimeField(null=True)
    pruned_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        permissions = role_permissions("run")
        constraints = (
            models.UniqueConstraint(fields=["agent", "key"], name="run_key_once"),
            models.CheckConstraint(condition=Q(state__in=sorted(moves.RUN)), name="run_state_known"),
            models.CheckConstraint(
                condition=Q(state__in=sorted(moves.FINAL), finished_at__isnull=False, wake_at=None, claimed_by="")
                | (~Q(state__in=sorted(moves.FINAL)) & Q(finished_at=None)),
                name="run_finished_is_still",
            ),
            models.CheckConstraint(
                condition=~Q(state__in=["blocked", "waiting"]) | ~Q(reason_code=""), name="run_wait_has_reason"
            ),
        )
        indexes = (
            models.Index(fields=["wake_at"], condition=Q(wake_at__isnull=False), name="run_due"),
            models.Index(fields=["claim_expires_at"], condition=Q(claim_expires_at__isnull=False), name="run_claimed"),
            models.Index(fields=["state", "id"], name="run_by_state"),
            models.Index(fields=["reason_code", "agent"], name="run_by_reason"),
            models.Index(fields=["agent", "id"], name="run_by_agent"),
            models.Index(fields=["agent"], condition=Q(finished_at=None), name="run_unfinished"),
        )

    def __str__(self) -> str:
        return f"Run {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/runs/{self.pk}"

    @property
    def contract(self) -> Contract:
        return _parse_contract(self.contract_text)

    @property
    def finished(self) -> bool:
        return self.state in moves.FINAL

    @property
    def live(self) -> bool:
        """Neither finished nor on its way there. Only a live run can hold authority."""
        return not self.finished and self.state != "cancelling"

    @property
    def held(self) -> bool:
        """Its agent stays stopped until a person acts."""
        return self.state == "paused" or bool(self.reason_code and reasons.CODES[self.reason_code].held)

    @property
    def reason(self) -> dict[str, Any] | None:
        return reasons.shown(self.reason_code, self.reason_detail, self.reason_about)

    @property
    def result(self) -> Any:
        return values.plain(self.stored_result)

    @property
    def may_work(self) -> bool:
        return self.live and not self.held

    @property
    def out_of_contact(self) -> bool:
        """Its agent thinks elsewhere, has work left, and has sent nothing for a while."""
        if not self.live or self.reason_code == "outcome_review" or not self.agent.calls_in:
            return False
        heard = max(filter(None, [self.contact_at, self.created_at, self.contract.start_at]))
        return clock.now() - heard > OUT_OF_CONTACT

    def claimed(self, now: datetime) -> bool:
        return self.claim_expires_at is not None and self.claim_expires_at > now


class Step(models.Model):
    """The stored outcome of a named call that is not an effect."""

    KINDS = ("step", "read", "artifact", "now", "sleep", "ask")

    run = models.ForeignKey(Run, models.CASCADE, related_name="steps", db_index=False)
    name = models.CharField(max_length=300)
    kind = models.CharField(max_length=10)
    tool = models.CharField(max_length=110, default="")
    # The number of the event that recorded it, which orders steps, effects and checkpoints together.
    position = models.IntegerField()
    # A short digest of each input, by its name.
    inputs = JsonText(default=dict)
    # "done", "failed", "waiting" (a timer, a question or a retry) or "stuck" (until its run is resumed).
    state = models.CharField(max_length=8)
    # A read's arguments, or a question and its choices.
    arguments = JsonText(null=True)
    resources = JsonText(default=list)
    stored_result = JsonText(null=True)
    result_digest = models.CharField(max_length=64, default="")
    fingerprint = models.CharField(max_length=64, default="")
    fingerprint_position = models.IntegerField(default=0)
    # The run's `effects_started` when it was recorded.
    effects_before = models.IntegerField(default=0)
    error = JsonText(null=True)
    tries = models.IntegerField(default=0)
    due_at = models.DateTimeField(null=True)
    by_verifier = models.BooleanField(default=False)
    superseded = models.BooleanField(default=False)
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["run", "name"], condition=Q(superseded=False), name="step_name_once"),
        )
        indexes = (models.Index(fields=["run", "position"], name="step_in_order"),)

    @property
    def result(self) -> Any:
        return values.plain(self.stored_result)


class Checkpoint(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="checkpoints", db_index=False)
    name = models.CharField(max_length=300)
    position = models.IntegerField()
    digest = models.CharField(max_length=64)
    summary = models.TextField()
    # Each item has `name`, `kind` ("step", "effect", "artifact" or "text"), `id` and `new`.
    evidence = JsonText(default=list)
    decisions = JsonText(default=list)
    blockers = JsonText(default=list)
    depends_on = JsonText(default=list)
    next = models.TextField(default="")
    spend = JsonText(default=dict)
    material = models.BooleanField()
    superseded = models.BooleanField(default=False)
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["run", "name"], condition=Q(superseded=False), name="checkpoint_name_once"),
        )
        indexes = (models.Index(fields=["run", "position"], name="checkpoint_in_order"),)


class Evidence(models.Model):
    """Content that a run's checkpoints have shown already, by digest."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=64)

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["run", "digest"], name="evidence_once"),)


class Artifact(models.Model):
    """That a run holds a file. The content is in the artifact storage, under its hash."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="artifacts", db_index=False)
    sha256 = models.CharField(max_length=64, db_index=True)
    name = models.CharField(max_length=320)
    size = models.BigIntegerField()
    media_type = models.CharField(max_length=200)
    position = models.IntegerField()
    superseded = models.BooleanField(default=False)
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["run", "sha256"], name="artifact_once"),)


class Charge(models.Model):
    """One movement of a run's spend, with the totals after it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="charges")
    name = models.CharField(max_length=300)
    cost = DecimalText()
    tokens = models.BigIntegerField()
    total_cost = DecimalText()
    total_tokens = models.BigIntegerField()
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
