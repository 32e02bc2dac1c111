"""Who may see and do what. Every page, route, count and download asks here.

Roles are django-guardian permissions on an agent or on one run. Any role lets its holder see; none implies another.
A superuser holds them all. Answers come from the database, never from a session's copy of the user.
An agent sees its own runs and holds no role.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db import connection, models
from django.db.models import Q, QuerySet

from runs import rows
from runs.actors import Actor
from runs.models import ROLES, Agent, AgentGroupRole, AgentUserRole, Event, Run, RunGroupRole, RunUserRole
from runs.refusals import Forbidden, NotFound

Row = TypeVar("Row", bound=models.Model)
Who = Actor | User

# One statement, because every effect start asks it for each person whose authority it uses.
_ROLES = """
SELECT 'superuser_of_all' FROM auth_user WHERE id = %(user)s AND is_active AND is_superuser
UNION ALL
SELECT codename FROM auth_permission WHERE id IN (
    SELECT permission_id FROM runs_agentuserrole WHERE user_id = %(user)s AND content_object_id = %(agent)s
    UNION ALL
    SELECT permission_id FROM runs_runuserrole WHERE user_id = %(user)s AND content_object_id = %(run)s
    UNION ALL
    SELECT permission_id FROM runs_agentgrouprole JOIN auth_user_groups USING (group_id)
    WHERE user_id = %(user)s AND content_object_id = %(agent)s
    UNION ALL
    SELECT permission_id FROM runs_rungrouprole JOIN auth_user_groups USING (group_id)
    WHERE user_id = %(user)s AND content_object_id = %(run)s
) AND EXISTS (SELECT 1 FROM auth_user WHERE id = %(user)s AND is_active)
"""
# Every page asks this several times, and through the ORM it took two fifths of a page's time.
_GRANTED = """
SELECT codename, content_object_id FROM auth_permission JOIN (
    SELECT permission_id, content_object_id FROM runs_agentuserrole WHERE user_id = %(user)s
    UNION ALL
    SELECT permission_id, content_object_id FROM runs_runuserrole WHERE user_id = %(user)s
    UNION ALL
    SELECT permission_id, content_object_id FROM runs_agentgrouprole JOIN auth_user_groups USING (group_id)
    WHERE user_id = %(user)s
    UNION ALL
    SELECT permission_id, content_object_id FROM runs_rungrouprole JOIN auth_user_groups USING (group_id)
    WHERE user_id = %(user)s
) AS held ON permission_id = auth_permission.id
WHERE EXISTS (SELECT 1 FROM auth_user WHERE id = %(user)s AND is_active)
"""


_answers: ContextVar[dict[tuple[Any, ...], list[tuple[Any, ...]]] | None] = ContextVar("answers", default=None)


@contextmanager
def remembering() -> Iterator[None]:
    """While one page is drawn, ask the database each question once. A transaction always asks afresh."""
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


def forget() -> None:
    if known := _answers.get():
        known.clear()


def codename(role: str, target: Agent | Run) -> str:
    return f"{role}_of_{'run' if isinstance(target, Run) else 'agent'}"


def roles_of(user_id: int, target: Agent | Run | None) -> frozenset[str]:
    """With no target: the roles held on the whole deployment, which only a superuser has."""
    agent, run = (target.agent_id, target.pk) if isinstance(target, Run) else (target.pk if target else 0, 0)
    found = _ask(_ROLES, user=user_id, agent=agent, run=run)
    held = {name.partition("_of_")[0] for (name,) in found}
    return frozenset(ROLES) if "superuser" in held else frozenset(held | {"viewer"} if held else ())


class Holders:
    """Who holds which role on one run, asked once for each person. It is good for one transaction."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[int, frozenset[str]] = {}

    def has(self, user_id: int, role: str) -> bool:
        if user_id not in self._known:
            self._known[user_id] = roles_of(user_id, self._run)
        return role in self._known[user_id]


def roles(who: Who, target: Agent | Run | None) -> frozenset[str]:
    user = _user(who)
    if user is not None:
        return roles_of(user.pk, target)
    assert isinstance(who, Actor)
    if who.kind == "agent":
        own = target is not None and who.agent_id == (target.agent_id if isinstance(target, Run) else target.pk)
        return frozenset({"viewer"} if own else ())
    return frozenset(ROLES if who.kind == "operator" else ())


def require(who: Who, target: Agent | Run | None, *any_of: str) -> frozenset[str]:
    """The roles held, if they include one of these. To someone who may not see the target it does not exist."""
    held = roles(who, target)
    if target is not None and not held:
        raise NotFound(type(target).__name__.lower())
    if not held.intersection(any_of):
        needed = f"the {' or '.join(any_of)} role" if target is not None else "an admin of everything"
        raise Forbidden("forbidden", f"This needs {needed}.")
    return held


def agents(who: Who, *any_of: str) -> QuerySet[Agent]:
    """The agents on which one of these roles is held; with none named, any role."""
    return Agent.objects.filter(_reach(who, any_of, "pk", None))


def runs(who: Who, *any_of: str) -> QuerySet[Run]:
    return Run.objects.filter(_reach(who, any_of, "agent_id", "pk"))


def of_runs(who: Who, model: type[Row], *any_of: str) -> QuerySet[Row]:
    """The rows of a model that follow their `run`: effects, approvals, leases and the like."""
    return model._default_manager.filter(_reach(who, any_of, "run__agent_id", "run_id"))


def events(who: Who) -> QuerySet[Event]:
    """A run's events follow it. Changes to an agent are for its admins, and the rest for superusers."""
    if _everything(who):
        return Event.objects.all()
    of_a_run = Q(run__isnull=False) & _reach(who, (), "agent_id", "run_id")
    return Event.objects.filter(of_a_run | (Q(run=None) & _reach(who, ("admin",), "agent_id", None)))


def one(seen: QuerySet[Row], **lookup: Any) -> Row:
    """The row that matches, among those that may be seen."""
    found = seen.filter(**lookup).first()
    if found is None:
        raise NotFound(seen.model.__name__.lower())
    return found


def one_of_a_run(who: Who, model: type[Row], pk: int) -> Row:
    """As `one(of_runs(who, model), pk=pk)` and quicker, with its `run` loaded."""
    found: Any = rows.first(model, "id = %s", pk) if 0 < pk < 2**63 else None
    if found is not None:
        found.run = rows.get(Run, found.run_id)
    if found is None or not roles(who, found.run):
        raise NotFound(model.__name__.lower())
    row: Row = found
    return row


def administers_any(who: Who) -> bool:
    return _everything(who) or agents(who, "admin").exists()


def require_any_admin(who: Who) -> None:
    if not administers_any(who):
        raise Forbidden("forbidden", "This needs the admin role on an agent.")


def holders(
    target: Agent | Run, *any_of: str, superusers: bool = True, without_group: int | None = None
) -> QuerySet[User]:
    """The active people who hold one of these roles on the target, not counting what `without_group` gives them."""
    places: list[tuple[Any, Any, int, str]] = [
        (AgentUserRole, AgentGroupRole, target.agent_id if isinstance(target, Run) else target.pk, "agent")
    ]
    if isinstance(target, Run):
        places.append((RunUserRole, RunGroupRole, target.pk, "run"))
    found = Q(is_superuser=True) if superusers else Q(pk__in=[])
    for of_users, of_groups, pk, model in places:
        here = {"content_object_id": pk, "permission__codename__in": _codenames(any_of, model)}
        found |= Q(pk__in=of_users.objects.filter(**here).values("user_id"))
        groups = of_groups.objects.filter(**here).exclude(group_id=without_group or 0)
        members = User.groups.through.objects.filter(group_id__in=groups.values("group_id"))
        found |= Q(pk__in=members.values("user_id"))
    return User.objects.filter(found, is_active=True)


def _ask(sql: str, **parameters: int) -> list[tuple[Any, ...]]:
    known = _answers.get()
    if known is None or connection.in_atomic_block:
        return rows.run(sql, parameters)
    question = (sql, *parameters.values())
    if question not in known:
        known[question] = rows.run(sql, parameters)
    return known[question]


def _user(who: Who) -> User | None:
    return who.user if isinstance(who, Actor) else who


def _everything(who: Who) -> bool:
    return bool(roles(who, None))


def _codenames(any_of: Iterable[str], model: str) -> list[str]:
    wanted = ROLES if not any_of or "viewer" in any_of else any_of
    return [f"{role}_of_{model}" for role in wanted]


def _reach(who: Who, any_of: tuple[str, ...], agent_field: str, run_field: str | None) -> Q:
    if _everything(who):
        return Q()
    user = _user(who)
    if user is None:
        assert isinstance(who, Actor)
        may = who.agent_id is not None and (not any_of or "viewer" in any_of)
        return Q(**{f"{agent_field}__in": [who.agent_id] if may else []})
    # As lists rather than subqueries, so that the database can list runs by the agent's index.
    granted = _ask(_GRANTED, user=user.pk)
    reach = Q(**{f"{agent_field}__in": _targets(granted, _codenames(any_of, "agent"))})
    if run_field and (shared := _targets(granted, _codenames(any_of, "run"))):
        reach |= Q(**{f"{run_field}__in": shared})
    return reach


def _targets(granted: list[tuple[Any, ...]], codenames: list[str]) -> list[int]:
    return sorted({target for name, target in granted if name in codenames})
