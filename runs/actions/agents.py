"""Registering an agent and the versions of its definition."""

from typing import Any

from django.contrib.auth.models import User

from rienda import canonical
from runs import access, registry
from runs.actors import Actor
from runs.changes import Change, Record, changing_deployment, wake_runs
from runs.models import Agent, Definition
from runs.refusals import Conflict, storable


def register(name: str, kind: str, spec: dict[str, Any], *, actor: Actor, owner: User | None = None) -> Agent:
    """Make an agent, or give it the definition that its new runs get. `spec` comes from `runs.specs.of_agent`."""
    storable(spec, "agent")
    with changing_deployment(actor) as record:
        agent = Agent.objects.filter(name=name).first()
        access.require(actor, agent, "admin")
        if agent is None:
            agent = Agent.objects.create(name=name, kind=kind, created_at=record.now)
        elif agent.kind != kind:
            raise Conflict("name_taken", f"An agent of another kind ({agent.kind}) is already called {name}.")
        definition = _definition(record, agent.pk, spec)
        owner = owner or agent.owner
        if (agent.definition, agent.owner) != (definition, owner):
            agent.definition, agent.owner = definition, owner
            agent.save()
            owned = {"owner": owner.username} if owner else {}
            record.record(
                "agent.registered", agent=agent, version=definition.version, digest=definition.digest, **owned
            )
            if kind == "hosted":
                refresh_borrowers(record)
            # Their code may be back.
            wake_runs(agent.runs.filter(reason_code="quarantined"), record.now)
    return agent


def register_loaded(*, actor: Actor) -> None:
    """Register each agent that this process loaded, unless it is registered as it is."""
    current = dict(Agent.objects.filter(kind="hosted").values_list("name", "definition__digest"))
    for name, loaded in list(registry.loaded.items()):
        if current.get(name) != loaded.digest:
            try:
                register(name, "hosted", loaded.spec, actor=actor)
            except Conflict as taken:
                del registry.loaded[name]
                registry.problems.append(str(taken))


def refresh_borrowers(record: Record) -> None:
    """A connection or a hosted tool has changed. New runs of the agents that borrow it start with it as it is.

    An agent that has lost a tool is left as it is, so that its runs are quarantined rather than quietly do less.
    """
    for agent in Agent.objects.filter(kind__in=registry.borrowers).select_related("definition"):
        assert agent.definition is not None
        code = registry.code(agent.kind, agent.name, agent.definition)
        if code and code.digest != agent.definition.digest and code.spec["tools"].keys() >= agent.spec["tools"].keys():
            agent.definition = _definition(record, agent.pk, code.spec)
            agent.save()
            record.record("agent.registered", agent=agent, version=agent.definition.version, digest=code.digest)


def adopt(change: Change, spec: dict[str, Any], reason: str) -> None:
    """From now on the run goes by this definition of its agent."""
    run = change.run
    was, run.definition = run.definition.version, _definition(change, run.agent_id, spec)
    change.record("run.migrated", was=was, version=spec["version"], digest=run.definition.digest, reason=reason)


def _definition(record: Record, agent_id: int, spec: dict[str, Any]) -> Definition:
    content = {"version": spec["version"], "spec": spec, "created_at": record.now}
    return Definition.objects.get_or_create(agent_id=agent_id, digest=canonical.digest(spec), defaults=content)[0]
