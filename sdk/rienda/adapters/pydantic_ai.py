"""Pydantic AI: a capability that takes every tool call through Rienda, and waits as a deferred tool."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pydantic
from pydantic_core import to_jsonable_python

from rienda import canonical
from rienda.adapters.gate import AnyRun, Gate, ModelCall, extra
from rienda.client.asynchronous import in_thread
from rienda.client.transport import Json
from rienda.errors import DefinitionError, NotApplied, Waiting
from rienda.parameters import explain
from rienda.tools import Tool

with extra("pydantic-ai"):
    import pydantic_ai
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset


class Rienda(AbstractCapability[Any]):
    """The agent's `output_type` must include `DeferredToolRequests`.

    `tools` are `@rienda.tool`s to offer the model. The agent's other tools are governed too.
    """

    def __init__(self, run: AnyRun, tools: Iterable[Tool] = (), *, conversation: str = "") -> None:
        super().__init__()
        self._gate = Gate(run, tools, conversation)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> AbstractToolset[Any]:
        offered = self._gate.tools.values()
        return FunctionToolset(
            [pydantic_ai.Tool.from_schema(_ungoverned, tool.name, tool.description, tool.schema) for tool in offered]
        )

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # Not `wrap_tool_execute`: hooks run inside that one, and could change the arguments after the approval.
        return _Governed(toolset, self._gate)


def resume(requests: pydantic_ai.DeferredToolRequests) -> pydantic_ai.DeferredToolResults:
    """Has each call that waits for Rienda ask it again. It approves nothing, and leaves your own deferrals to you."""
    ours = [
        call.tool_call_id for call in requests.approvals if "rienda" in requests.metadata.get(call.tool_call_id, {})
    ]
    return requests.build_results(approvals=dict.fromkeys(ours, True))


@dataclass
class _Governed(WrapperToolset[Any]):
    gate: Gate

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: pydantic_ai.RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        asked = to_jsonable_python(tool_args, by_alias=True)

        async def execute(approved: Json) -> Any:
            try:
                same = canonical.text(approved) == canonical.text(asked)
                arguments = tool_args if same else tool.args_validator.validate_json(canonical.text(approved))
            except pydantic.ValidationError as error:
                raise NotApplied("invalid_input", explain(error)) from None
            try:
                return await self.wrapped.call_tool(name, arguments, ctx, tool)
            except pydantic_ai.ModelRetry as retry:
                raise NotApplied("invalid_input", retry.message) from None

        # The run's id and step both change on resuming. The history does not.
        turn = sum(isinstance(message, pydantic_ai.ModelResponse) for message in ctx.messages)
        try:
            answer = await in_thread(self.gate.answer, ModelCall(name, asked, turn, ctx.tool_call_id or ""), execute)
        except Waiting as waiting:
            raise pydantic_ai.ApprovalRequired({"rienda": waiting.facts()}) from None
        if not answer.ok:
            raise pydantic_ai.exceptions.ToolFailed(answer.text)
        return answer.value


def _ungoverned(**_: Any) -> None:
    raise DefinitionError("This tool runs only through the Rienda capability.")
