"""An external agent as an admin registered it. Its tools have schemas and limits here, and their code elsewhere."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NoReturn

from pydantic import Field, StrictBool, StrictFloat, StrictInt

import rienda
from rienda.contracts import Closed
from rienda.errors import InvalidArguments
from rienda.money import Money
from runs.calls import ToolCall
from runs.connections import Connections
from runs.models import Effect

# The tool that stands for every name that is not registered, if the admin allows those at all.
UNLISTED = "unlisted"
Fact = Literal["resource", "amount", "currency"]
Seconds = StrictInt | StrictFloat


class ToolSpec(Closed):
    name: str
    description: str = Field("", max_length=10_000)
    schema_: dict[str, Any] = Field({"type": "object"}, alias="schema")
    risk: Literal["read", "low", "high"] = "high"
    resource: str | Annotated[list[str], Field(max_length=100)] | None = Field(None, description="Such as order:{id}.")
    amount: str | None = Field(None, description="The argument that holds the amount.")
    currency: str | None = Field(None, description="A code, or the argument that holds one.")
    reported: list[Fact] = Field([], description="What the agent works out and states in each proposal.")
    cost: Money | None = None
    timeout: Seconds | None = Field(None, description="After this much silence a started attempt is uncertain.")
    settle: Seconds | None = None
    idempotent: Seconds | None = None
    retries: StrictInt | None = None
    reconcile: StrictBool = Field(False, description="The agent can look up an effect, so it is asked before a person.")


class Config(Closed):
    description: str = Field("", max_length=500)
    tools: list[ToolSpec] = Field([], max_length=500)
    unlisted: StrictBool = Field(False, description="Treat a tool that is not listed as high risk, not as a mistake.")


class Proposing(ToolCall):
    """The call of a proposal: the tool's name as the agent gave it, and the facts that it reports."""

    def __init__(self, key: str, connections: Connections, tool: str, facts: dict[str, Any]) -> None:
        super().__init__(key, 0, connections)
        self.tool, self.facts = tool, facts


def build(name: str, config: Config, version: str) -> rienda.Agent:
    tools = [tool_of(spec) for spec in config.tools] + ([_unlisted()] if config.unlisted else [])
    return rienda.Agent(
        _elsewhere, name=name, version=version, description=config.description, tools=tools, schema={"type": "object"}
    )


def tool_of(spec: ToolSpec) -> rienda.Tool:
    options = spec.model_dump(by_alias=True, exclude={"reported", "reconcile"}, exclude_none=True)
    if spec.risk == "read":
        options |= {"settle": 0, "idempotent": 10**9}  # Reading again is always safe.
    options |= {fact: _reported(fact) for fact in spec.reported}
    tool = rienda.Tool(_elsewhere, **options)
    if spec.reconcile:
        tool.reconcile(_elsewhere)
    return tool


def _unlisted() -> rienda.Tool:
    def named(call: ToolCall, /) -> str:
        # A reviewer's edit changes the arguments, never the tool.
        return (
            call.tool if isinstance(call, Proposing) else Effect.objects.get(key=call.key).intent["destination"]["to"]
        )

    def resource(call: ToolCall, /) -> str:
        return f"{UNLISTED}:{named(call)}"

    def headline(call: ToolCall, /) -> str:
        return f"Call the unlisted tool {named(call)}"

    about = "Any tool that the agent has and this list does not."
    tool = rienda.Tool(
        _elsewhere, name=UNLISTED, description=about, schema={"type": "object"}, resource=resource, destination=named
    )
    tool.describe(headline)
    return tool


def _reported(fact: Fact) -> Callable[[ToolCall], Any]:
    def read(call: ToolCall, /) -> Any:
        if not isinstance(call, Proposing):
            raise InvalidArguments(f"Only the agent can work out this tool's {fact}, so its calls cannot be edited.")
        if fact not in call.facts:
            raise InvalidArguments(f"A proposal for this tool must report its {fact}.")
        return call.facts[fact]

    return read


def _elsewhere(*_: Any, **__: Any) -> NoReturn:
    raise rienda.DefinitionError("An external agent and its tools do not run in Rienda.")
