"""Giving a person or a group a role on an agent or on one run, and taking it away."""

from typing import Any

from django.contrib.auth.models import Group, Permission, User

from approvals.actions import standing
from runs import access
from runs.actors import Actor
from runs.changes import Record, changing_deployment
from runs.models import ROLES, Agent, AgentGroupRole, AgentUserRole, Run, RunGroupRole, RunUserRole
from runs.refusals import Invalid

Holder = User | Group
Target = Agent | Run


def grant(holder: Holder, role: str, target: Target, *, actor: Actor) -> bool:
    """Returns whether the role is new to them."""
    with changing_deployment(actor) as record:
        table, row = _row(holder, role, target, actor)
        made: bool = table.objects.get_or_create(**row)[1]
        if made:
            _record(record, "role.granted", holder, role, target)
    return made


def remove(holder: Holder, role: str, target: Target, *, actor: Actor) -> bool:
    """Returns whether they had it. Unused authority that rested on it ends, unless they hold it another way."""
    with changing_deployment(actor) as record:
        table, row = _row(holder, role, target, actor)
        removed = bool(table.objects.filter(**row).delete()[0])
        if removed:
            _record(record, "role.removed", holder, role, target)
            people = [holder] if isinstance(holder, User) else User.objects.filter(groups=holder)
            standing.review(record, [person.pk for person in people])
    return removed


def _row(holder: Holder, role: str, target: Target, actor: Actor) -> tuple[Any, dict[str, Any]]:
    access.require(actor, target, "admin")
    if role not in ROLES:
        raise Invalid("unknown_role", f"{role!r} is not a role. The roles are: {', '.join(ROLES)}.", "role")
    of_people, of_groups = (RunUserRole, RunGroupRole) if isinstance(target, Run) else (AgentUserRole, AgentGroupRole)
    permission = Permission.objects.get(content_type__app_label="runs", codename=access.codename(role, target))
    row = {"permission": permission, "content_object": target}
    if isinstance(holder, User):
        return of_people, row | {"user": holder}
    return of_groups, row | {"group": access.one(Group.objects.all(), pk=holder.pk)}


def _record(record: Record, kind: str, holder: Holder, role: str, target: Target) -> None:
    who = {"person": holder.username} if isinstance(holder, User) else {"group": holder.name}
    if isinstance(target, Run):
        record.record(kind, agent=target.agent, run=target.pk, role=role, **who)
    else:
        record.record(kind, agent=target, role=role, **who)
