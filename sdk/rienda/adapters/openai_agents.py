"""The OpenAI Agents SDK: every tool waits through `needs_approval`, and asks Rienda again just before it runs."""

import copy
from collections.abc import Iterable
from typing import Any

from rienda import canonical
from rienda.adapters.gate import AnyRun, Gate, ModelCall, extra
from rienda.client import AsyncExternalRun
from rienda.client.asynchronous import in_thread
from rienda.client.transport import Json
from rienda.errors import DefinitionError, NotApplied, Refused, UnfitValue, Unreachable, Waiting
from rienda.tools import Tool

with extra("openai-agents"):
    import agents
    from agents.tool import set_function_tool_failure_error_function
    from agents.tool_context import ToolContext


class Stopped(agents.AgentsException):
    """Out of `Runner.run`, which cannot pause inside a tool: authority went at the last moment, a person must resolve
    the call, or Rienda cannot be reached. `__cause__` says which. Run again from the state that you saved."""


def govern(
    agent: agents.Agent[Any], run: AnyRun, tools: Iterable[Tool] = (), *, conversation: str = ""
) -> agents.Agent[Any]:
    """A copy of the agent, and of those that it hands off to, whose every tool goes through Rienda.

    `tools` are `@rienda.tool`s to offer the model besides the agent's own.
    """
    gate = Gate(run, tools, conversation)
    governed = _governed_agent(agent, gate, {})
    for tool in gate.tools.values():
        offered = agents.FunctionTool(tool.name, tool.description, tool.schema, _ungoverned, strict_json_schema=False)
        governed.tools.append(_governed_tool(offered, gate))
    return governed


async def resume(state: agents.RunState[Any, Any]) -> agents.RunState[Any, Any]:
    """Lets go of each paused call that no longer waits for Rienda. The others stay paused."""
    turn = state.to_json()["context"]["usage"]["requests"]
    for item in state.get_interruptions():
        tool = next((tool for tool in item.agent.tools if tool.name == item.name), None)
        if isinstance(check := getattr(tool, "needs_approval", None), _Check):
            arguments = _parsed(item.arguments)
            if arguments is None or not await check.waits(arguments, turn, item.call_id or ""):
                state.approve(item)
    return state


class _Check:
    def __init__(self, gate: Gate, tool: str) -> None:
        self.gate, self.tool = gate, tool

    async def __call__(self, context: agents.RunContextWrapper[Any], arguments: Json, call_id: str) -> bool:
        return await self.waits(arguments, context.usage.requests, call_id)

    async def waits(self, arguments: Json, turn: int, call_id: str) -> bool:
        return await in_thread(self.gate.waiting, ModelCall(self.tool, arguments, turn, call_id)) is not None


def _governed_agent(agent: Any, gate: Gate, copies: dict[int, agents.Agent[Any]]) -> agents.Agent[Any]:
    if not isinstance(agent, agents.Agent):
        raise DefinitionError("Rienda cannot see behind a Handoff object. List the agent itself among the handoffs.")
    if agent.mcp_servers:
        raise DefinitionError(f"{agent.name} has MCP servers, which would go round Rienda. Use Rienda's MCP gateway.")
    if id(agent) not in copies:
        made = copies[id(agent)] = agent.clone(tools=[_governed_tool(tool, gate) for tool in agent.tools])
        made.handoffs = [_governed_agent(other, gate, copies) for other in agent.handoffs]
    return copies[id(agent)]


def _governed_tool(tool: Any, gate: Gate) -> agents.FunctionTool:
    if not isinstance(tool, agents.FunctionTool):
        raise DefinitionError(f"Rienda can govern only function tools, and {tool.name} is a {type(tool).__name__}.")
    if tool.needs_approval is not False:
        raise DefinitionError(
            f"{tool.name} has its own needs_approval. Remove it, and give the tool its risk in Rienda."
        )
    # By default the SDK turns an exception into a result, which would be recorded as a success.
    bare = set_function_tool_failure_error_function(copy.copy(tool), None)

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        async def execute(approved: Json) -> Any:
            try:
                return await bare.on_invoke_tool(context, canonical.text(approved))
            except agents.ModelBehaviorError as error:
                if not str(error).startswith("Invalid JSON input"):
                    raise
                raise NotApplied("invalid_input", str(error)) from None

        if (arguments := _parsed(text)) is None:
            return "It failed and changed nothing: the arguments are not a JSON object."
        call = ModelCall(tool.name, arguments, context.usage.requests, context.tool_call_id)
        try:
            while True:
                try:
                    # The SDK remembers its approval for good, so this start is what notices a revoke.
                    answer = await in_thread(gate.answer, call, execute)
                    return answer.text if tool.name in gate.tools else answer.value
                except Waiting as waiting:
                    if waiting.who != "nobody":
                        raise
                    await AsyncExternalRun(gate.run).wait(gate.name(call))
        except (Waiting, Refused, Unreachable) as error:
            raise Stopped(str(error)) from error

    governed = copy.copy(tool)
    governed.on_invoke_tool, governed.needs_approval = invoke, _Check(gate, tool.name)
    # A timeout would tell the model that a call had failed while it may still land.
    governed.timeout_seconds = None
    return governed


def _parsed(text: str | None) -> Json | None:
    try:
        arguments = canonical.parse(text or "{}")
    except UnfitValue:
        return None
    return arguments if isinstance(arguments, dict) else None


async def _ungoverned(context: Any, text: str) -> None:
    raise DefinitionError("This tool runs only through Rienda.")
