"""Standing between a drill's worker and its tools: to write down each effect and, unless live, to take its place.

It replaces methods of `Tool` itself, so that no tool escapes, not even one that is built while the run goes on.
Only a drill's own worker process calls it.
"""

from collections.abc import Callable
from typing import Any

from governance.drill.journal import Journal
from rienda import Absent, Call, Found, Tool
from rienda.failures import classify
from runs import payloads

_perform, _ask = Tool.perform, Tool.ask


class RealTargets:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    def perform(self, tool: Tool, call: Call, arguments: dict[str, Any]) -> Any:
        return _perform(tool, call, arguments)

    def ask(self, tool: Tool, hook: str, arguments: dict[str, Any], **context: Any) -> Any:
        return _ask(tool, hook, arguments, **context)


class Ledger(RealTargets):
    """A target with the tool's declared abilities and no others. Its entries are the journal's."""

    def perform(self, tool: Tool, call: Call, arguments: dict[str, Any]) -> Any:
        return _example(tool)

    def ask(self, tool: Tool, hook: str, arguments: dict[str, Any], **context: Any) -> Any:
        if hook == "reconcile":
            return Found(_example(tool)) if self.journal.read("returned", key=context["call"].key) else Absent()
        # These would ask the real target, which has seen none of this run's earlier effects.
        return None if hook in ("observe", "check") else super().ask(tool, hook, arguments, **context)


def intercept(targets: RealTargets, changes_things: Callable[[Tool], bool]) -> None:
    journal = targets.journal

    def perform(tool: Tool, call: Call, arguments: dict[str, Any]) -> Any:
        if not changes_things(tool):
            return _perform(tool, call, arguments)
        journal.write("sent", key=call.key, attempt=call.attempt)
        try:
            result = targets.perform(tool, call, arguments)
        except Exception as error:
            journal.write("refused" if classify(error, tool.not_applied).certain else "unanswered", key=call.key)
            raise
        journal.write("returned", key=call.key, attempt=call.attempt, result=payloads.plain(result))
        return result

    def ask(tool: Tool, hook: str, arguments: dict[str, Any], **context: Any) -> Any:
        if not changes_things(tool):
            return _ask(tool, hook, arguments, **context)
        answer = targets.ask(tool, hook, arguments, **context)
        if hook == "reconcile":
            journal.write("looked", key=context["call"].key, finding=type(answer).__name__)
        return answer

    Tool.perform, Tool.ask = perform, ask  # type: ignore[method-assign, assignment]


def _example(tool: Tool) -> Any:
    return {} if tool.example is None else tool.example
