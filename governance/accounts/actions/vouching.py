"""Following the identity provider: who a person is, which groups they are in, and for how long we believe it."""

from datetime import datetime, timedelta
from itertools import chain, count
from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group, User

from approvals.actions import standing
from governance.accounts import names
from governance.accounts.actions import groups
from governance.accounts.claims import Claims
from governance.accounts.models import ProviderPerson
from runs import actors, clock, keys
from runs.changes import Record, changing_deployment
from runs.refusals import Forbidden

PROVIDER = actors.worker("single-sign-on")
ASK_EVERY = timedelta(minutes=5)


def sign_in(claims: Claims, refresh_token: str = "") -> User:
    """The person whom the provider has just authenticated, made if they are new and in a group that we follow."""
    identity = {"issuer": settings.RIENDA_OIDC["issuer"], "subject": claims.subject}
    kept = keys.encrypt(refresh_token) if refresh_token else ""
    with changing_deployment(PROVIDER) as record:
        known = ProviderPerson.objects.select_related("user").filter(**identity).first()
        user = known.user if known else _admit(claims, record)
        if not user.is_active:
            raise Forbidden("deactivated", "Your account in Rienda is deactivated. An admin can reactivate it.")
        # Some providers give a refresh token only at the first sign-in.
        trust = _trust(record.now, kept or (known.refresh_token if known else ""))
        ProviderPerson.objects.update_or_create(user=user, defaults=identity | trust)
        _follow(user, claims, record)
    return User.objects.get(pk=user.pk)


def take_due() -> ProviderPerson | None:
    """One person about whom to ask. Their next turn is set first, so workers share the work and a failure waits."""
    now = clock.now()
    people = ProviderPerson.objects.filter(issuer=settings.RIENDA_OIDC["issuer"], ask_at__lte=now)
    person = people.order_by("ask_at").first()
    return person if person and people.filter(pk=person.pk).update(ask_at=now + ASK_EVERY) else None


def keep_token(asked: ProviderPerson, refresh_token: str) -> None:
    """A provider that rotates refresh tokens has spent the old one, whatever happens next."""
    kept = keys.encrypt(refresh_token)
    if _as_when_asked(asked).update(refresh_token=kept):
        asked.refresh_token = kept


def confirm(asked: ProviderPerson, claims: Claims) -> None:
    with changing_deployment(PROVIDER) as record:
        if _as_when_asked(asked).update(**_trust(record.now, asked.refresh_token)):
            _follow(User.objects.get(pk=asked.user_id), claims, record)


def doubt(asked: ProviderPerson) -> None:
    """The provider no longer stands behind the person: their sessions and tokens stop until they sign in again.

    Their groups stay. The provider answers alike for someone who left and for a session that merely ran out,
    and the second must not end the leases of that person's runs.
    """
    with changing_deployment(PROVIDER) as record:
        if _as_when_asked(asked).update(trusted_until=record.now, refresh_token="", ask_at=None):
            record.record("person.unconfirmed", person=asked.user.username)


def _as_when_asked(asked: ProviderPerson) -> Any:
    """Matches nothing if the person signed in or was deactivated while the provider was answering."""
    return ProviderPerson.objects.filter(pk=asked.pk, vouched_at=asked.vouched_at, refresh_token=asked.refresh_token)


def _trust(now: datetime, refresh_token: str) -> dict[str, Any]:
    return {
        "vouched_at": now,
        "trusted_until": now + timedelta(hours=settings.RIENDA_OIDC["hours"]),
        "refresh_token": refresh_token,
        "ask_at": now + ASK_EVERY if refresh_token else None,
    }


def _admit(claims: Claims, record: Record) -> User:
    if not _named_groups(claims):
        raise Forbidden("no_group", "You are in no group that may use Rienda. Ask an admin to add you to one.")
    candidates = chain([claims.name], (f"{claims.name}-{number}" for number in count(2)))
    name = next(name for name in candidates if names.find_person(name) is None)
    user = User(username=name, email=claims.email, first_name=claims.full_name, date_joined=record.now)
    user.set_unusable_password()
    user.save()
    record.record("person.created", person=name, admin=False, subject=claims.subject)
    return user


def _named_groups(claims: Claims) -> set[Group]:
    followed = Group.objects.exclude(provider=None).select_related("provider")
    return {group for group in followed if groups.followed(group) in (claims.groups or ())}


def _follow(user: User, claims: Claims, record: Record) -> None:
    details = {"email": claims.email or user.email, "first_name": claims.full_name or user.first_name}
    if User.objects.filter(pk=user.pk).exclude(**details).update(**details):
        record.record("person.changed", person=user.username, fields=["email", "full_name"])
    named, held = _named_groups(claims), set(user.groups.exclude(provider=None))
    for group in sorted(named - held, key=str):
        groups.join(group, user, record)
    for group in sorted(held - named, key=str):
        groups.leave(group, user, record)
    if held - named:
        standing.review(record, [user.pk])
