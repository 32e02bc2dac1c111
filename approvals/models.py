"""Authority. It derives from the run: none of these rows is worth anything once its run has ended."""

from datetime import datetime
from decimal import Decimal

from django.contrib.auth.models import User
from django.db import models
from django.db.models import Q

from runs.models import Agent, Checkpoint, Effect, Run
from runs.models.fields import DecimalText, JsonText


class PolicyVersion(models.Model):
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="policies", db_index=False)
    version = models.IntegerField()
    document = JsonText()
    by = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["agent", "version"], name="policy_version_once"),)


class Halt(models.Model):
    """With no agent it covers every agent, and with no tool every tool."""

    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+")
    tool = models.CharField(max_length=110, default="")
    reason = models.TextField()
    by = models.TextField()
    created_at = models.DateTimeField()
    lifted_at = models.DateTimeField(null=True, db_index=True)
    lifted_by = models.TextField(default="")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        if self.agent is None:
            return f"the tool {self.tool}" if self.tool else "everything"
        return f"the tool {self.tool} of {self.agent.name}" if self.tool else f"the agent {self.agent.name}"


class Lease(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="leases")
    tools = JsonText()
    resources = JsonText()
    risk = models.CharField(max_length=4)
    max_uses = models.IntegerField(null=True)
    max_amount = DecimalText(null=True)
    # Of `max_amount`. If policy names none, the first effect fixes it.
    currency = models.TextField(default="")
    uses = models.IntegerField(default=0)
    amount_used = DecimalText(default=Decimal(0))

    issuer = models.ForeignKey(User, models.PROTECT, related_name="+")
    # "owner" for a lease that follows from the contract, "admin" for one issued by hand.
    issuer_role = models.CharField(max_length=8)
    renewer = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    renewer_role = models.CharField(max_length=8, default="")
    renewals = models.IntegerField(default=0)
    seconds = models.IntegerField()
    # The run's `progress_count` when it was issued or last renewed.
    progress_count = models.IntegerField(default=0)

    # Event numbers order issues and revokes even when the clock cannot.
    position = models.IntegerField()
    revoked_position = models.IntegerField(null=True)
    issued_at = models.DateTimeField()
    # When a person last stood behind it. It can renew itself only for so long afterwards.
    vouched_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    ended_by = models.TextField(default="")
    ended_why = models.TextField(default="")

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["expires_at"], condition=Q(ended_at=None), name="lease_open"),)

    def standing(self, now: datetime) -> str:
        """One of live, lapsed, spent, revoked and ended."""
        if self.revoked_position is not None:
            return "revoked"
        if self.ended_at is not None:
            return "ended"
        if self.max_uses is not None and self.uses >= self.max_uses:
            return "spent"
        return "lapsed" if self.expires_at <= now else "live"


class Approval(models.Model):
    MOVES = {
        "pending": frozenset({"approved", "denied", "void", "expired", "withdrawn"}),
        "approved": frozenset({"used", "void", "expired", "withdrawn"}),
        # It may serve again after an attempt that did not apply, so it can still be lost.
        "used": frozenset({"void", "expired", "withdrawn"}),
    } | dict.fromkeys(("denied", "void", "expired", "withdrawn"), frozenset[str]())
    OPEN = ("pending", "approved", "used")

    run = models.ForeignKey(Run, models.CASCADE, related_name="approvals")
    effect = models.ForeignKey(Effect, models.CASCADE, related_name="approvals")
    state = models.CharField(max_length=10, default="pending")
    tool = models.CharField(max_length=110)
    rule = models.TextField()
    # Everything that the reviewer is shown: see `approvals.cards`.
    card = JsonText()
    # The run's owner, where policy bans approving one's own run.
    barred = models.ForeignKey(User, models.PROTECT, null=True, related_name="+", db_index=False)
    checkpoint = models.ForeignKey(Checkpoint, models.SET_NULL, null=True, related_name="+")
    replaces = models.OneToOneField("self", models.SET_NULL, null=True, related_name="replaced_by")
    requested_at = models.DateTimeField()
    decide_by = models.DateTimeField()
    decided_at = models.DateTimeField(null=True, db_index=True)
    use_by = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    ended_why = models.TextField(default="")

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(
                fields=["effect"], condition=Q(state__in=["pending", "approved", "used"]), name="approval_one_open"
            ),
            models.CheckConstraint(
                condition=~Q(state__in=["approved", "used"]) | Q(use_by__isnull=False), name="approval_use_expires"
            ),
        )
        indexes = (models.Index(fields=["state", "decide_by"], name="approval_by_urgency"),)

    def get_absolute_url(self) -> str:
        return f"/approvals/{self.pk}"

    def standing(self, now: datetime) -> str:
        """Its state, counting an expiry that no sweep has recorded yet."""
        limit = {"pending": self.decide_by, "approved": self.use_by}.get(self.state)
        return "expired" if limit is not None and limit <= now else self.state

    @staticmethod
    def overdue(now: datetime) -> Q:
        """Such expiries, as a filter."""
        return Q(state="pending", decide_by__lte=now) | Q(state="approved", use_by__lte=now)

    @property
    def withdrawable(self) -> bool:
        return self.state == "approved" or (self.state == "used" and self.effect.state in ("proposed", "uncertain"))


class Vote(models.Model):
    approval = models.ForeignKey(Approval, models.CASCADE, related_name="votes")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    approves = models.BooleanField()
    note = models.TextField(default="")
    review_digest = models.CharField(max_length=64)
    scope = JsonText(null=True)
    # False once the arguments were edited, or the voter lost the role.
    counts = models.BooleanField(default=True)
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["approval", "user"], condition=Q(counts=True), name="vote_once"),
        )


class Scope(models.Model):
    """An approval's consent to later effects of the same run and tool."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="scopes")
    approval = models.OneToOneField(Approval, models.CASCADE, related_name="scope")
    tool = models.CharField(max_length=110)
    terms = JsonText()
    sentence = models.TextField()
    uses = models.IntegerField(default=0)
    amount_used = DecimalText(default=Decimal(0))
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    ended_at = models.DateTimeField(null=True)
    ended_why = models.TextField(default="")

    class Meta:
        default_permissions = ()
        indexes = (models.Index(fields=["expires_at"], condition=Q(ended_at=None), name="scope_open"),)

    def standing(self, now: datetime) -> str:
        if self.ended_at is not None:
            return "ended"
        if self.uses >= self.terms["count"]:
            return "spent"
        return "lapsed" if self.expires_at <= now else "live"


class Use(models.Model):
    """That an effect has been counted against a lease or a scope, so that sending it again does not count twice."""

    effect = models.ForeignKey(Effect, models.CASCADE, related_name="uses")
    lease = models.ForeignKey(Lease, models.CASCADE, null=True, related_name="+")
    scope = models.ForeignKey(Scope, models.CASCADE, null=True, related_name="+")

    class Meta:
        default_permissions = ()
        constraints = (
            models.UniqueConstraint(fields=["effect", "lease"], name="lease_use_once"),
            models.UniqueConstraint(fields=["effect", "scope"], name="scope_use_once"),
        )
