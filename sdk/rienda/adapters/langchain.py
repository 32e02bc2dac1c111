"""LangChain and LangGraph: middleware that takes every tool call through Rienda, and waits with an interrupt."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import pydantic

from rienda.adapters.gate import Answer, AnyRun, Gate, ModelCall, extra
from rienda.client.asynchronous import in_thread
from rienda.client.transport import Json
from rienda.errors import DefinitionError, NotApplied, Waiting
from rienda.loop import resolve
from rienda.parameters import explain
from rienda.tools import Tool

with extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import StructuredTool
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt

Reply = ToolMessage | Command[Any]


class RiendaMiddleware(AgentMiddleware[Any, Any]):
    """List it last, so that no other middleware changes a call after it was approved. The graph needs a checkpointer.

    `tools` are `@rienda.tool`s to offer the model. The agent's other tools are governed too.
    """

    def __init__(self, run: AnyRun, tools: Iterable[Tool] = (), *, conversation: str = "") -> None:
        self._gate = Gate(run, tools, conversation)
        self.tools = [
            StructuredTool(name=tool.name, description=tool.description, args_schema=tool.schema, func=_ungoverned)
            for tool in self._gate.tools.values()
        ]

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Reply]) -> Reply:
        # A resumed node starts again from its top, and so asks Rienda again. The resume value counts for nothing.
        while True:
            try:
                return self._reply(request, handler)
            except Waiting as waiting:
                interrupt(waiting.facts())

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Reply]]
    ) -> Reply:
        while True:
            try:
                return await in_thread(self._reply, request, handler)
            except Waiting as waiting:
                interrupt(waiting.facts())

    def _reply(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Reply:
        asked, replies = request.tool_call, []

        def execute(arguments: Json) -> Any:
            _validate(request, arguments)
            reply = resolve(handler(request.override(tool_call={**asked, "args": arguments})))
            if isinstance(reply, ToolMessage) and reply.status == "error":
                raise RuntimeError(reply.text)  # The tool ran, so nobody knows how far it got.
            replies.append(reply)
            return reply.content if isinstance(reply, ToolMessage) else "Done."

        if request.tool is None:
            answer = Answer(f"There is no tool called {asked['name']}.", ok=False)
        else:
            turn = request.runtime.config["metadata"]["langgraph_step"]
            answer = self._gate.answer(ModelCall(asked["name"], asked["args"], turn, asked["id"] or ""), execute)
        if answer.ok and replies:
            last: Reply = replies[-1]
            return last
        status = "success" if answer.ok else "error"
        return ToolMessage(answer.text, name=asked["name"], tool_call_id=asked["id"], status=status)


def _validate(request: ToolCallRequest, arguments: Json) -> None:
    """Here, since the framework's own refusal cannot be told from a failure halfway through."""
    shape = request.tool and request.tool.tool_call_schema
    if isinstance(shape, type) and issubclass(shape, pydantic.BaseModel):
        try:
            shape.model_validate(arguments)
        except pydantic.ValidationError as error:
            raise NotApplied("invalid_input", explain(error)) from None


def _ungoverned(**_: Any) -> None:
    raise DefinitionError("This tool runs only through RiendaMiddleware.")
