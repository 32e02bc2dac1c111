"""Finding people, groups and agents by the names that someone typed, and checking new names."""

import unicodedata

from django.contrib.auth.models import Group, User
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from runs import access
from runs.actors import Actor
from runs.models import Agent
from runs.refusals import Invalid, storable
from runs.visible import visible


def line(text: str, field: str, limit: int, *, required: bool = False) -> str:
    """One short line in which nothing is hidden."""
    storable(text, field)
    text = " ".join(unicodedata.normalize("NFC", text).split())
    what = field.replace("_", " ")
    if required and not text:
        raise Invalid("invalid_input", f"Give a {what}.", field)
    if len(text) > limit:
        raise Invalid("too_long", f"The {what} is longer than {limit} characters.", field)
    if not text.isprintable():
        raise Invalid("invalid_input", f"The {what} holds a hidden character: {visible(text)}", field)
    return text


def username(text: str) -> str:
    name = User.normalize_username(line(text, "name", 150, required=True))
    try:
        UnicodeUsernameValidator()(name)
    except ValidationError:
        raise Invalid("invalid_input", "A name may hold only letters, digits and @ . + - _", "name") from None
    return line(name, "name", 150)


def address(text: str) -> str:
    email = line(text, "email", 254)
    try:
        if email:
            validate_email(email)
    except ValidationError:
        raise Invalid("invalid_input", f"{email} is not an email address.", "email") from None
    return email.lower()


def find_person(name: str) -> User | None:
    """Case does not matter, as when signing in."""
    name = User.normalize_username(line(name, "name", 150))
    return User.objects.filter(username=name).first() or User.objects.filter(username__iexact=name).first()


def person(name: str) -> User:
    if (user := find_person(name)) is None:
        raise Invalid("unknown_person", f"Nobody is called {name}.", "name")
    return user


def group(name: str) -> Group:
    if (found := Group.objects.filter(name__iexact=line(name, "name", 150)).first()) is None:
        raise Invalid("unknown_group", f"No group is called {name}.", "name")
    return found


def agent(name: str, actor: Actor) -> Agent:
    known = access.agents(actor)
    if (found := known.filter(name=line(name, "agent", 100)).first()) is None:
        names = ", ".join(known.order_by("name").values_list("name", flat=True)[:20])
        hint = f"The agents are: {names}." if names else "Name its file in RIENDA_AGENTS."
        raise Invalid("unknown_agent", f"No agent is called {name}. {hint}", "agent")
    return found
