"""Agents, the versions of their definitions, the connections they use and the workers that host them."""

from typing import Any

from django.contrib.auth.models import User
from django.db import models

from runs.models.fields import JsonText

ROLES = ("viewer", "owner", "reviewer", "admin")


def role_permissions(model: str) -> list[tuple[str, Any]]:
    return [(f"{role}_of_{model}", f"Is {role} of the {model}") for role in ROLES]


class Agent(models.Model):
    name = models.CharField(max_length=100, unique=True)
    # "hosted", "builtin", "external" or "gateway".
    kind = models.CharField(max_length=10, default="hosted")
    # The definition that new runs get. It is empty only inside the transaction that makes the agent.
    definition = models.ForeignKey("Definition", models.PROTECT, null=True, related_name="+")
    # Owns the runs that an agent's own token starts.
    owner = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        permissions = role_permissions("agent")

    def __str__(self) -> str:
        return self.name

    @property
    def calls_in(self) -> bool:
        """It thinks elsewhere, so only its own requests show that it is still there."""
        return self.kind in ("external", "gateway")

    @property
    def spec(self) -> dict[str, Any]:
        return self.definition.spec if self.definition else {}


class Definition(models.Model):
    """One version of an agent as data: see `runs.specs`. It never changes."""

    agent = models.ForeignKey(Agent, models.PROTECT, related_name="definitions")
    version = models.TextField()
    digest = models.CharField(max_length=64)
    spec = JsonText()
    created_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["agent", "digest"], name="definition_once"),)


class Connection(models.Model):
    name = models.CharField(max_length=40, unique=True)
    kind = models.CharField(max_length=20, default="custom")
    address = models.TextField(default="")
    settings = JsonText(default=dict)
    # Each name maps to {"sealed": ciphertext} or {"env": variable}.
    secrets = JsonText(default=dict)
    # What its kind keeps besides, such as imported tools.
    catalog = JsonText(default=dict)
    version = models.IntegerField(default=1)
    # Rises when the address or the settings change: a look-up would then ask another target.
    moves = models.IntegerField(default=0)
    moved_at = models.DateTimeField(null=True)
    changed_at = models.DateTimeField()
    tested_at = models.DateTimeField(null=True)
    test_outcome = JsonText(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Worker(models.Model):
    name = models.CharField(max_length=200, unique=True)
    # The version of each agent whose code it has, and why any file would not load.
    agents = JsonText(default=dict)
    problems = JsonText(default=list)
    started_at = models.DateTimeField()
    seen_at = models.DateTimeField()
    stopped_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
