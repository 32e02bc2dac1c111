"""Registering an external or a gateway agent, and saving its next version."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User

import rienda
from governance.accounts import names
from governance.accounts.actions import roles
from governance.builtin.actions import require_name, require_tools
from governance.external import definitions
from governance.external.gateway import agent as gateway
from rienda.parameters import Parameters
from runs import access, specs
from runs.actions import agents
from runs.actors import Actor
from runs.changes import changing_deployment
from runs.models import Agent
from runs.refusals import Conflict, Forbidden, Invalid, shaped, storable


def register(
    name: str, kind: str, given: Mapping[str, Any], *, actor: Actor, owner: str | None = None, new: bool = False
) -> tuple[Agent, bool]:
    """The agent, and whether it is new. `given` holds the fields of its kind's `Config`. Live runs keep theirs.

    `owner` owns the runs that the agent's token starts, and gets the role. With `new`, the name must be free.
    """
    storable(name, "name")
    with changing_deployment(actor):
        agent = Agent.objects.filter(name=name).first()
        # Anyone who could not make an agent learns nothing of the names that are taken.
        access.require(actor, agent if not new and agent and access.roles(actor, agent) else None, "admin")
        require_name(name)
        if agent is not None and (new or agent.kind != kind):
            raise Conflict("name_taken", f"An agent is already called {name}. Its kind is {agent.kind}.", "name")
        storable(dict(given), "agent")
        person = _person(owner) if owner else agent.owner if agent else actor.user
        spec = _gateway(name, given, agent, actor) if kind == "gateway" else _external(name, given)
        version = int(agent.spec["version"]) if agent else 0
        same = agent is not None and agent.spec == spec | {"version": str(version)}
        spec["version"] = str(version if same else version + 1)
        saved = agents.register(name, kind, spec, actor=actor, owner=person)
        # Saving again without naming the owner must not give back a role that was taken away.
        if person is not None and (owner or agent is None):
            roles.grant(person, "owner", saved, actor=actor)
    return saved, agent is None


def _person(name: str) -> User:
    person = names.find_person(name)
    if person is None or not person.is_active:
        raise Invalid("unknown_person", f"No active person is called {name}.", "owner")
    return person


def _external(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    config = shaped(definitions.Config, given)
    for tool in config.tools:
        if tool.name == definitions.UNLISTED or tool.name.endswith(".undo"):
            raise Invalid("invalid_input", f"The name {tool.name[:100]} has a meaning of its own in Rienda.", "tools")
        try:
            Parameters(tool.schema_).check_schema()
        except rienda.DefinitionError as error:
            raise Invalid("invalid_input", f"Tool {tool.name[:100]}: {error}"[:1000], "tools") from None
    try:
        made = definitions.build(name, config, "")
    except rienda.DefinitionError as error:
        raise Invalid("invalid_input", str(error)[:1000], "tools") from None
    return specs.of_agent(made, config.model_dump(mode="json", by_alias=True, exclude_defaults=True))


def _gateway(name: str, given: Mapping[str, Any], agent: Agent | None, actor: Actor) -> dict[str, Any]:
    config = shaped(gateway.Config, given)
    config = config.model_copy(update={"tools": sorted(set(config.tools))})
    # Connections serve every agent, so being one agent's admin must not be a way to reach them.
    if agent is not None and set(config.tools) - set(agent.spec["config"]["tools"]) and not access.roles(actor, None):
        raise Forbidden("forbidden", "Adding a tool needs an admin of everything.")
    require_tools(config.tools)
    made = gateway.build(name, config, "")
    if taken := sorted(made.tools.keys() & gateway.OWN_TOOLS):
        raise Invalid("invalid_input", f"The gateway has a tool of its own called {taken[0]}.", "tools")
    return specs.of_agent(made, config.model_dump())
