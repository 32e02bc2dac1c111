"""The demo's accounts, one for each role. Their passwords stay in the private home, to be shown at each start."""

import json
import secrets
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User

from governance.accounts import names
from governance.accounts.actions import people, roles
from governance.examples import surroundings
from runs import actors, disk
from runs.models import Agent

ROLES = {
    "reviewer": "approves and denies",
    "owner": "starts and steers runs",
    "admin": "sets policy, revokes and halts",
    "viewer": "only looks",
}


def refuse_taken_names() -> None:
    ours = _remembered()
    for role in ROLES:
        if role not in ours and names.find_person(role):
            raise surroundings.taken(f"an account called {role}")


def make() -> dict[str, str | None]:
    """Each account's password, or None once someone has changed it. What an admin did to an account stays done."""
    operator = actors.operator()
    passwords = {role: _fresh_password() for role in ROLES} | _remembered()
    # Written first, so that a crash cannot leave an account that nobody can use.
    with disk.staged(_file().parent, [json.dumps(passwords).encode()]) as staged:
        staged.replace(_file())
    shown: dict[str, str | None] = {}
    for role in ROLES:
        user = names.find_person(role)
        shown[role] = passwords[role] if user is None or user.check_password(passwords[role]) else None
        user = user or people.create(role, password=passwords[role], admin=role == "admin", actor=operator)
        if user.is_active and not user.is_superuser and user.last_login is None:
            _grant(user, role)
    return shown


def _grant(user: User, role: str) -> None:
    for agent in Agent.objects.filter(name__in=surroundings.AGENTS):
        roles.grant(user, role, agent, actor=actors.operator())


def _file() -> Path:
    return Path(settings.RIENDA_HOME) / "demo-passwords.json"


def _remembered() -> dict[str, str]:
    return json.loads(_file().read_text()) if _file().exists() else {}


def _fresh_password() -> str:
    return "".join(secrets.choice("abcdefghjkmnpqrstuvwxyz23456789") for _ in range(16))
