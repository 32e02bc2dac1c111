"""Tokens, and what ties people and groups to the identity provider. People and groups themselves are Django's."""

from datetime import datetime

from django.contrib.auth.models import Group, User
from django.db import models
from django.db.models import Q

from runs.models import Agent


class Token(models.Model):
    """A bearer token of one person or one agent. Only its digest is kept."""

    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="tokens")
    agent = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="tokens")
    label = models.CharField(max_length=100, default="")
    digest = models.CharField(max_length=64, unique=True)
    # Its last characters, by which a person can tell which row is the token in their hand.
    ending = models.CharField(max_length=4)
    created_by = models.TextField()
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = (
            models.CheckConstraint(
                condition=Q(user=None, agent__isnull=False) | Q(agent=None, user__isnull=False),
                name="token_has_one_holder",
            ),
        )

    def standing(self, now: datetime) -> str:
        """One of live, expired and revoked."""
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= now else "live"


class ProviderGroup(models.Model):
    """Marks a group whose members the identity provider decides."""

    group = models.OneToOneField(Group, models.CASCADE, related_name="provider")
    # The group's name in the provider's claim.
    name = models.CharField(max_length=300)

    class Meta:
        default_permissions = ()


class ProviderPerson(models.Model):
    """Marks a person who signs in through the identity provider, and so has no password."""

    user = models.OneToOneField(User, models.CASCADE, related_name="provider")
    # Only this pair identifies them. A name or an email address can be taken by someone else.
    issuer = models.TextField()
    subject = models.TextField()
    # When the provider last said which groups they are in, and until when their sessions and tokens rest on that.
    vouched_at = models.DateTimeField()
    trusted_until = models.DateTimeField()
    # Encrypted. With it a worker asks the provider again at `ask_at`.
    refresh_token = models.TextField(default="")
    ask_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        default_permissions = ()
        constraints = (models.UniqueConstraint(fields=["issuer", "subject"], name="provider_person_once"),)


def lapsed(user: User, now: datetime) -> bool:
    """Whether the person must sign in through the provider again before anything of theirs works."""
    return hasattr(user, "provider") and user.provider.trusted_until <= now
