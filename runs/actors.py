"""Who makes a change. Only authentication makes an actor: a name that a client supplies never does."""

import getpass
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from runs.refusals import Forbidden

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from runs.models import Agent


@dataclass(frozen=True)
class Actor:
    kind: str
    name: str
    user: "User | None" = None
    agent_id: int | None = None

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}"

    @property
    def person(self) -> "User":
        """The person acting, for what only a person may do."""
        if self.user is None:
            raise Forbidden("person_required", "Only a person can do this.")
        return self.user


def person(user: "User") -> Actor:
    return Actor("person", user.username, user=user)


def agent(row: "Agent") -> Actor:
    return Actor("agent", row.name, agent_id=row.pk)


def worker(name: str) -> Actor:
    return Actor("worker", name)


def operator() -> Actor:
    """Whoever runs a command on the host."""
    try:
        return Actor("operator", getpass.getuser())
    except (KeyError, OSError):
        return Actor("operator", f"uid {os.getuid()}")


def spellings(name: str) -> list[str]:
    """For a filter: an actor may be named with its kind or without."""
    return [name, *(f"{kind}:{name}" for kind in ("person", "agent", "worker", "operator"))]
