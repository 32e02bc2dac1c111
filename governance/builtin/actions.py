"""Defining a built-in agent, and saving its next version."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from governance.builtin import definitions
from governance.builtin.definitions import Config
from rienda.tools import NAME
from runs import access, specs
from runs.actions.agents import register
from runs.actors import Actor
from runs.changes import changing_deployment
from runs.connections import holds_secret
from runs.models import Agent
from runs.refusals import Conflict, Forbidden, Invalid, shaped, storable


def define_agent(name: str, given: Mapping[str, Any], *, actor: Actor, version: int | None = None) -> Agent:
    """Make the agent, or a new version of it if anything differs. `given` holds the fields of a `Config`.

    `version` is the one that the admin was looking at, or 0 to insist on a new name.
    """
    with changing_deployment(actor):
        agent = Agent.objects.filter(name=name).first()
        access.require(actor, agent if version != 0 else None, "admin")
        require_name(name)
        if agent is not None and (version == 0 or agent.kind != "builtin"):
            raise Conflict("name_taken", f"An agent is already called {name}.", "name")
        current = int(agent.spec["version"]) if agent else 0
        if version not in (None, current):
            said = f"Someone saved version {current} meanwhile. Saving again replaces it with what you see here."
            raise Conflict("stale_version", said)
        storable(dict(given), "agent")
        config = shaped(Config, given)
        config = config.model_copy(update={"tools": sorted(set(config.tools))})
        if agent is not None:
            _require_no_wider(definitions.config_of(agent), config, actor)
        _require_no_secret(config)
        require_tools(config.tools)
        model = definitions.model_of(config.connection)
        if model is None:
            raise Invalid("invalid_input", f"There is no model connection called {config.connection}.", "connection")

        def spec(number: int) -> dict[str, Any]:
            return specs.of_agent(definitions.build(name, config, str(number), model), config.model_dump())

        if agent is not None and spec(current) == agent.spec:
            return agent
        return register(name, "builtin", spec(current + 1), actor=actor)


def require_name(name: str) -> None:
    if not NAME.fullmatch(name) or name in ("new", "external"):
        rule = "Use up to 100 letters, digits, '_', '.' or '-', and not 'new' or 'external'."
        raise Invalid("invalid_input", f"That cannot name an agent. {rule}", "name")


def _require_no_wider(old: Config, new: Config, actor: Actor) -> None:
    """Connections serve every agent, so being one agent's admin must not be a way to reach them."""
    if (new.connection != old.connection or set(new.tools) - set(old.tools)) and not access.roles(actor, None):
        raise Forbidden("forbidden", "Adding a tool or changing the model needs an admin of everything.")


def _require_no_secret(config: Config) -> None:
    for field, text in (("instructions", config.instructions), ("description", config.description)):
        if holds_secret(text):
            said = "This holds a connection's secret. Take it out: tools get their secrets from the connection."
            raise Invalid("invalid_input", said, field)


def require_tools(choices: list[str]) -> None:
    names: Counter[str] = Counter()
    for choice, tool in definitions.chosen(choices).items():
        if tool is None:
            raise Invalid("invalid_input", f"There is no tool {choice}.", "tools")
        names[tool.name] += 1
        if names[tool.name] > 1:
            raise Invalid("invalid_input", f"Two of these tools are called {tool.name}. Choose one.", "tools")
