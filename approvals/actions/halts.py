"""An admin's stop on one tool, one agent or everything. It takes the gate alone, so no start can slip past it."""

import difflib

from django.db.models import Q

from approvals import halts
from approvals.models import Halt
from runs import access
from runs.actions import effects
from runs.actors import Actor
from runs.changes import Record, changing_deployment, update, wake_runs
from runs.models import Agent, Effect, Run
from runs.notes import for_record
from runs.refusals import Conflict, Invalid, storable


def halt(*, actor: Actor, reason: str, agent: Agent | None = None, tool: str = "") -> tuple[Halt, list[Effect]]:
    """Gives the halt, and the effects that it covers which were already in flight."""
    with changing_deployment(actor) as record:
        access.require(actor, agent, "admin")
        reason = for_record(reason, "reason", required=True)
        if tool:
            _check_tool(agent, tool)
        return place(record, reason, agent, tool)


def place(record: Record, reason: str, agent: Agent | None = None, tool: str = "") -> tuple[Halt, list[Effect]]:
    made = Halt.objects.create(agent=agent, tool=tool, reason=reason, by=str(record.actor), created_at=record.now)
    covered = ({"run__agent": agent} if agent else {}) | ({"tool": tool} if tool else {})
    flying = effects.in_flight(**covered)
    ids = [effect.pk for effect in flying]
    record.record("halt.placed", agent=agent, halt=made.pk, tool=tool, reason=reason, in_flight=ids)
    return made, flying


def lift(halt_id: int, *, actor: Actor, reason: str = "") -> Halt:
    with changing_deployment(actor) as record:
        found = access.one(halts.visible_to(actor), pk=halt_id)
        access.require(actor, found.agent, "admin")
        if found.lifted_at is not None:
            raise Conflict("already_lifted", f"This halt was already lifted by {found.lifted_by.partition(':')[2]}.")
        update(found, lifted_at=record.now, lifted_by=str(actor))
        record.record(
            "halt.lifted", agent=found.agent, halt=found.pk, tool=found.tool, reason=for_record(reason, "reason")
        )
        held = Effect.objects.filter(state__in=["proposed", "uncertain"], reason_code="halted").values("run_id")
        wake_runs(Run.objects.filter(Q(reason_code="halted") | Q(pk__in=held)), record.now)
    return found


def _check_tool(agent: Agent | None, tool: str) -> None:
    """A misspelt tool would halt nothing, while the admin believed otherwise."""
    storable(tool, "tool")
    agents = [agent] if agent else Agent.objects.select_related("definition")
    known = {name for each in agents for name in each.spec["tools"]}
    older = Run.objects.filter(finished_at=None, **({"agent": agent} if agent else {})).values("definition_id")
    if tool not in known:
        for each in agents:
            known.update(name for found in each.definitions.filter(pk__in=older) for name in found.spec["tools"])
    if tool not in known:
        hint = "".join(f" Did you mean {name}?" for name in difflib.get_close_matches(tool[:200], known, 1))
        raise Invalid(
            "unknown_tool",
            f"{agent.name if agent else 'No agent'} has {'no' if agent else 'a'} tool called {tool[:110]}.{hint}",
            "tool",
        )
