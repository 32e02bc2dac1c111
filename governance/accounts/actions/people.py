"""Making, changing and deactivating people. Nobody is deleted, because the record names them."""

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User

from approvals.actions import standing
from governance.accounts import names
from governance.accounts.models import ProviderPerson, Token
from runs import access, actors
from runs.actors import Actor
from runs.changes import Record, changing_deployment
from runs.refusals import Conflict, Invalid, storable


def create(
    name: str, *, actor: Actor, password: str | None = None, email: str = "", full_name: str = "", admin: bool = False
) -> User:
    """With no password the person can use tokens, or choose one through a link. `admin` is every role on everything."""
    user = User(
        username=names.username(name),
        email=names.address(email),
        first_name=names.line(full_name, "full_name", 150),
        is_superuser=admin,
        password=_hashed(password),
    )
    with changing_deployment(actor) as record:
        access.require(actor, None, "admin")
        if taken := names.find_person(user.username):
            raise Conflict("name_taken", f"Someone is already called {taken.username}.", "name")
        user.date_joined = record.now
        user.save()
        record.record("person.created", person=user.username, admin=admin)
    return user


def update(
    user: User, *, actor: Actor, email: str | None = None, full_name: str | None = None, admin: bool | None = None
) -> User:
    """What is None stays as it is."""
    details = {} if email is None else {"email": names.address(email)}
    details |= {} if full_name is None else {"first_name": names.line(full_name, "full_name", 150)}
    with changing_deployment(actor) as record:
        user = _managed(user, actor)
        if changed := {field: value for field, value in details.items() if getattr(user, field) != value}:
            User.objects.filter(pk=user.pk).update(**changed)
            fields = ["full_name" if field == "first_name" else field for field in changed]
            record.record("person.changed", person=user.username, fields=fields)
        if admin is not None and admin != user.is_superuser:
            _keep_an_admin(user)
            User.objects.filter(pk=user.pk).update(is_superuser=admin)
            record.record("person.promoted" if admin else "person.demoted", person=user.username)
            standing.review(record, [user.pk])
        user.refresh_from_db()
    return user


def set_password(user: User, password: str | None, *, actor: Actor) -> User:
    """Ends the person's sessions, each of which is tied to the password's hash. None leaves them with no password."""
    hashed = _hashed(password)
    with changing_deployment(actor) as record:
        user = _managed(user, actor)
        if ProviderPerson.objects.filter(user=user).exists():
            raise Conflict("provider_person", f"{user.username} uses single sign-on, and so has no password here.")
        if not user.is_active:
            raise Conflict("deactivated", f"{user.username} is deactivated. Reactivate them first.")
        user.password = hashed
        user.save(update_fields=["password"])
        record.record("password.cleared" if password is None else "password.set", person=user.username)
    return user


def choose_password(user: User, password: str) -> None:
    """For a person who has just given their current password or followed a reset link. Updates `user` in place."""
    hashed = _hashed(password)
    with changing_deployment(actors.person(user)) as record:
        # What they proved is worthless if they were deactivated or given another password meanwhile.
        unchanged = User.objects.filter(pk=user.pk, password=user.password, is_active=True, provider=None)
        if not unchanged.update(password=hashed):
            raise Conflict("account_changed", "This account was changed meanwhile, so the password was not saved.")
        record.record("password.set", person=user.username)
    user.password = hashed


def note_sign_in(user: User) -> None:
    with changing_deployment(actors.person(user)) as record:
        record.record("person.signed_in", person=user.username)


def remove_second_factor(user: User, *, actor: Actor) -> None:
    with changing_deployment(actor) as record:
        user = _managed(user, actor)
        if user.authenticator_set.all().delete()[0]:  # type: ignore[attr-defined]
            record.record("second_factor.removed", person=user.username)


def deactivate(user: User, *, actor: Actor) -> User:
    """End the person's password, sessions, tokens and unused authority. Reactivating brings none of those back."""
    with changing_deployment(actor) as record:
        user = _managed(user, actor)
        if user.is_active:
            _keep_an_admin(user)
            user.is_active = False
            # A new random value even for someone who had no password, so no session of theirs matches again.
            user.set_unusable_password()
            user.save(update_fields=["is_active", "password"])
            ProviderPerson.objects.filter(user=user).update(refresh_token="", ask_at=None)
            record.record("person.deactivated", person=user.username, tokens=_revoke_tokens(user, record))
            standing.review(record, [user.pk])
    return user


def reactivate(user: User, *, actor: Actor) -> User:
    with changing_deployment(actor) as record:
        user = _managed(user, actor)
        if not user.is_active:
            user.is_active = True
            user.save(update_fields=["is_active"])
            record.record("person.reactivated", person=user.username)
    return user


def _hashed(password: str | None) -> str:
    """Slow on purpose, so it is done before the gate is taken."""
    if password is not None:
        storable(password, "password")
        if not password:
            raise Invalid("invalid_input", "The password is empty.", "password")
    return make_password(password)


def _managed(user: User, actor: Actor) -> User:
    access.require(actor, None, "admin")
    return User.objects.get(pk=user.pk)


def _keep_an_admin(leaving: User) -> None:
    admins = User.objects.filter(is_superuser=True, is_active=True)
    if leaving.is_superuser and leaving.is_active and not admins.exclude(pk=leaving.pk).exists():
        raise Conflict("last_admin", f"{leaving.username} is the only admin of everything. Make another first.")


def _revoke_tokens(user: User, record: Record) -> list[int]:
    tokens = Token.objects.filter(user=user, revoked_at=None)
    revoked = sorted(tokens.values_list("pk", flat=True))
    tokens.update(revoked_at=record.now)
    return revoked
