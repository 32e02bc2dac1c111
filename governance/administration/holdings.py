"""The roles that were granted, as pages list them. Each function makes a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.contrib.auth.models import Group, User
from django.db.models import Q

from runs import access
from runs.models import ROLES, Agent, AgentGroupRole, AgentUserRole, Run, RunGroupRole, RunUserRole

MEANINGS = {
    "viewer": "sees runs and receipts",
    "owner": "starts and steers runs",
    "reviewer": "approves and denies",
    "admin": "policy, leases and access",
}
MOST_RUNS = 100


class Holding(NamedTuple):
    holder: User | Group
    target: Agent | Run
    roles: list[str]

    @property
    def key(self) -> str:
        return key_of(self.holder)

    @property
    def of_group(self) -> bool:
        return isinstance(self.holder, Group)

    @property
    def on_run(self) -> bool:
        return isinstance(self.target, Run)


def key_of(holder: User | Group) -> str:
    return f"{'group' if isinstance(holder, Group) else 'person'}:{holder.pk}"


def on(target: Agent | Run) -> list[Holding]:
    of_groups, of_people = (RunGroupRole, RunUserRole) if isinstance(target, Run) else (AgentGroupRole, AgentUserRole)
    here = Q(content_object=target)
    return _gather(_rows(of_groups, "group", here)) + _gather(_rows(of_people, "user", here))


def of(holder: User | Group, *, seen_by: User) -> list[Holding]:
    """A group's roles, or a person's with those of their groups, wherever the reader is an admin."""
    on_agents = Q(content_object__in=access.agents(seen_by, "admin"))
    on_runs = Q(content_object__in=access.runs(seen_by, "admin"))
    through = Q(group=holder) if isinstance(holder, Group) else Q(group__user=holder)
    agents, runs = _rows(AgentGroupRole, "group", through & on_agents), _rows(RunGroupRole, "group", through & on_runs)
    if isinstance(holder, User):
        agents += _rows(AgentUserRole, "user", Q(user=holder) & on_agents)
        runs += _rows(RunUserRole, "user", Q(user=holder) & on_runs)
    newest = sorted(_gather(runs), key=lambda holding: -holding.target.pk)[:MOST_RUNS]
    return sorted(_gather(agents), key=lambda holding: str(holding.target)) + newest


def _rows(table: Any, holder: str, which: Q) -> list[tuple[Any, Any, str]]:
    rows = table.objects.filter(which).select_related(holder, "permission", "content_object")
    return [(getattr(row, holder), row.content_object, row.permission.codename.partition("_of_")[0]) for row in rows]


def _gather(rows: Iterable[tuple[Any, Any, str]]) -> list[Holding]:
    held = defaultdict(set)
    for holder, target, role in rows:
        held[holder, target].add(role)
    found = [Holding(*pair, [role for role in ROLES if role in roles]) for pair, roles in held.items()]
    return sorted(found, key=lambda holding: str(holding.holder).casefold())
