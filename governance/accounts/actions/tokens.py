"""Issuing and revoking tokens."""

import secrets
from datetime import timedelta
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from governance.accounts import bearer, names
from governance.accounts.models import Token
from runs import access
from runs.actors import Actor
from runs.changes import Record, changing_deployment
from runs.models import Agent
from runs.refusals import Conflict, Forbidden, Invalid

PREFIX = "rienda_"
LONGEST = timedelta(days=3650)


class Issued(NamedTuple):
    token: Token
    # Shown once, and stored nowhere.
    secret: str


def issue(holder: User | Agent, *, actor: Actor, label: str = "", lifetime: timedelta | None = None) -> Issued:
    """A person makes their own tokens and an admin an agent's. Only the host's operator makes one for someone else."""
    label = names.line(label, "label", 100)
    if lifetime is not None and not timedelta(0) < lifetime <= LONGEST:
        raise Invalid("invalid_input", "A token's lifetime must be more than zero and at most ten years.", "lifetime")
    secret = PREFIX + secrets.token_hex(32)
    token = Token(label=label, digest=bearer.digest(secret), ending=secret[-4:], created_by=str(actor))
    with changing_deployment(actor) as record:
        if isinstance(holder, Agent):
            access.require(actor, holder, "admin")
            token.agent = holder
        elif actor.kind != "operator" and actor.person.pk != holder.pk:
            raise Forbidden("forbidden", "A token acts as its holder, so people make their own.")
        elif not User.objects.filter(pk=holder.pk, is_active=True).exists():
            raise Conflict("deactivated", f"{holder.username} is deactivated.")
        else:
            token.user = holder
        token.created_at, token.expires_at = record.now, record.now + lifetime if lifetime else None
        token.save()
        _record(record, "token.issued", token, expires_at=token.expires_at.isoformat() if token.expires_at else None)
    return Issued(token, secret)


def revoke(token_id: int, *, actor: Actor) -> Token:
    with changing_deployment(actor) as record:
        token = access.one(managed_by(actor), pk=token_id)
        if token.revoked_at is None:
            token.revoked_at = record.now
            token.save(update_fields=["revoked_at"])
            _record(record, "token.revoked", token)
    return token


def managed_by(actor: Actor) -> QuerySet[Token]:
    """The tokens that the actor may list and revoke: their own and their agents'. For an admin of everything, all."""
    tokens = Token.objects.select_related("user", "agent")
    if access.roles(actor, None):
        return tokens
    own = Q(user=actor.user, user__is_active=True) if actor.user else Q(pk__in=[])
    return tokens.filter(own | Q(agent__in=access.agents(actor, "admin")))


def _record(record: Record, kind: str, token: Token, **data: str | None) -> None:
    holder = {"person": token.user.username} if token.user else {}
    record.record(kind, agent=token.agent, token=token.pk, label=token.label, **holder, **data)
