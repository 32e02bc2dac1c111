"""Turning a bearer token into an actor."""

import hashlib
from datetime import timedelta

from django.db.models import Q

from governance.accounts.models import Token, lapsed
from runs import actors, clock
from runs.actors import Actor
from runs.refusals import Refusal

# So that a busy client does not cost a write for each request.
USE_NOTED_EVERY = timedelta(minutes=1)


class Unauthenticated(Refusal):
    status = 401

    def __init__(self, message: str) -> None:
        super().__init__("unauthenticated", message)


def digest(secret: str) -> str:
    """A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()


def authenticate(secret: str) -> Actor:
    """The person or agent whose token this is, or a refusal that says why it does not work."""
    token = Token.objects.select_related("user__provider", "agent").filter(digest=digest(secret.strip())).first()
    if token is None:
        raise Unauthenticated("This token is not known. Make one at /tokens, or with: rienda token NAME")
    now = clock.now()
    if (standing := token.standing(now)) != "live":
        raise Unauthenticated("This token was revoked." if standing == "revoked" else "This token has expired.")
    if token.user is None:
        assert token.agent is not None
        actor = actors.agent(token.agent)
    elif not token.user.is_active:
        raise Unauthenticated("The person who holds this token is deactivated.")
    elif lapsed(token.user, now):
        raise Unauthenticated("Sign in to Rienda through single sign-on, and this token will work again.")
    else:
        actor = actors.person(token.user)
    if token.used_at is None or token.used_at <= now - USE_NOTED_EVERY:
        Token.objects.filter(Q(used_at=None) | Q(used_at__lt=now), pk=token.pk).update(used_at=now)
    return actor
