"""A built-in agent as stored data, and the `rienda.Agent` that is made from it."""

from typing import Any, Literal

from pydantic import Field

import rienda
from governance.builtin.loop import work
from governance.builtin.turns import Plan
from governance.connectors.stored import tools_of
from rienda.contracts import Closed
from runs import registry
from runs.models import Agent, Connection, Definition

MOST_INSTRUCTIONS = 100_000


class Config(Closed):
    description: str = Field("", max_length=500)
    instructions: str = Field(pattern=r"\S", max_length=MOST_INSTRUCTIONS)
    connection: str
    # Each is "connection/NAME/TOOL", or "agent/NAME/TOOL" for a tool of a hosted agent.
    tools: list[str] = Field([], max_length=500)
    plain_text: Literal["ask", "finish"] = "ask"
    checkpoint_turns: int = Field(10, ge=2, le=100)


def config_of(agent: Agent) -> Config:
    return Config.model_validate(agent.spec["config"])


def sources(wanted: set[str] | None = None) -> dict[str, list[rienda.Tool]]:
    """Today's tools, by where they come from: "connection/NAME" or "agent/NAME"."""
    found = {}
    for row in Connection.objects.exclude(kind="model").order_by("name"):
        if wanted is None or f"connection/{row.name}" in wanted:
            found[f"connection/{row.name}"] = tools_of(row)
    for name, loaded in sorted(registry.loaded.items()):
        undoers = [tool.undoer for tool in loaded.agent.tools.values()]
        found[f"agent/{name}"] = [tool for tool in loaded.agent.tools.values() if tool not in undoers]
    return {source: tools for source, tools in found.items() if tools}


def chosen(choices: list[str]) -> dict[str, rienda.Tool | None]:
    """Each of the agent's tools, or None for one that no longer exists."""
    found = sources({choice.rpartition("/")[0] for choice in choices})
    tools = {f"{source}/{tool.name}": tool for source, listed in found.items() for tool in listed}
    return {choice: tools.get(choice) for choice in choices}


def model_of(connection: str) -> str | None:
    row = Connection.objects.filter(name=connection, kind="model").first()
    return f"{row.settings['provider']}:{row.settings['model']}" if row else None


def build(name: str, config: Config, version: str, model: str) -> rienda.Agent:
    tools = chosen(config.tools)
    plan = Plan(
        instructions=config.instructions,
        connection=config.connection,
        plain_text=config.plain_text,
        checkpoint_turns=config.checkpoint_turns,
        tools={tool.name: tool for tool in tools.values() if tool},
        missing=[choice.rpartition("/")[2] for choice, tool in tools.items() if tool is None],
    )

    def function(run: rienda.Run, /, **_input: Any) -> dict[str, Any]:
        return work(run, plan)

    return rienda.Agent(
        function,
        name=name,
        version=version,
        model=model,
        description=config.description,
        tools=plan.tools.values(),
        schema={"type": "object"},
    )


def rebuild(definition: Definition) -> rienda.Agent:
    """With the connection's model of today, so that the engine notices when it is another."""
    config = Config.model_validate(definition.spec["config"])
    model = model_of(config.connection) or definition.spec["model"]
    return build(definition.agent.name, config, definition.version, model)
