"""Reading what the identity provider says about a person. Providers differ in where and how they say it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from governance.accounts import names
from runs.refusals import Invalid


@dataclass(frozen=True)
class Claims:
    subject: str
    name: str
    full_name: str
    email: str
    # None if the claim is missing, which is how some providers say "none".
    groups: frozenset[str] | None


def read(id_token: dict[str, Any], userinfo: dict[str, Any]) -> Claims:
    said = id_token | userinfo
    subject = said.get("sub")
    if not isinstance(subject, str) or not subject.isprintable() or not 0 < len(subject) <= 255:
        raise Invalid("bad_claims", "The provider did not say who you are.")
    if id_token.get("sub", subject) != subject:
        raise Invalid("bad_claims", "The provider's ID token and its user info are about different people.")
    email = _usable(names.address, said.get("email"))
    wanted = said.get("preferred_username") or email.partition("@")[0] or subject
    return Claims(
        subject=subject,
        name=re.sub(r"[^\w.@+-]+", "-", User.normalize_username(str(wanted))).strip("-")[:100] or "person",
        full_name=_usable(lambda text: names.line(text, "full_name", 150), said.get("name")),
        email="" if said.get("email_verified") in (False, "false") else email,
        groups=_groups(said, settings.RIENDA_OIDC["groups_claim"]),
    )


def _usable(check: Callable[[str], str], value: Any) -> str:
    """An odd name or address is no reason to keep someone out."""
    try:
        return check(value) if isinstance(value, str) else ""
    except Invalid:
        return ""


def _groups(said: dict[str, Any], claim: str) -> frozenset[str] | None:
    found: Any = said
    # A claim's own name may hold dots, as a URL does.
    for part in [claim] if claim in said else claim.split("."):
        found = found.get(part) if isinstance(found, dict) else None
    if found is None:
        return None
    return frozenset(name for name in (found if isinstance(found, list) else [found]) if isinstance(name, str))
