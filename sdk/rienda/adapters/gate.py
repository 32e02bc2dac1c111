"""What the adapters share: naming a model's call, and taking it through Rienda."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rienda import canonical
from rienda.client import AsyncExternalRun, ExternalRun
from rienda.client.transport import Json, plain
from rienda.errors import Denied, ToolFailed, Waiting
from rienda.loop import resolve
from rienda.protocols import Call
from rienda.tools import NAME, Tool

AnyRun = ExternalRun | AsyncExternalRun


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"This adapter needs the extra {name}: pip install 'rienda-sdk[{name}]'") from error


@dataclass(frozen=True)
class ModelCall:
    """`turn` counts the model's replies, and is the same when the framework comes back to this one."""

    tool: str
    arguments: Json
    turn: int
    id: str


@dataclass(frozen=True)
class Answer:
    """What the model is told. Unless `ok`, the tool changed nothing and `value` says why."""

    value: Any
    ok: bool = True

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else canonical.text(plain(self.value))


class Gate:
    def __init__(self, run: AnyRun, tools: Iterable[Tool], conversation: str) -> None:
        self.run = run.sync if isinstance(run, AsyncExternalRun) else run
        self.tools = {tool.name: tool for tool in tools}
        self.conversation = conversation

    def name(self, call: ModelCall) -> str:
        """Not by the model's id for the call: asked again after a crash, it would make up another, and the effect
        would happen twice. A read may happen twice, and must not get an older answer, so there the id counts."""
        content = [plain(call.arguments), call.id if call.tool in self._reads else ""]
        parts = [self.conversation, f"turn-{call.turn}", call.tool[:100], canonical.digest(content)[:12]]
        return ":".join(filter(None, parts))

    def waiting(self, call: ModelCall) -> Waiting | None:
        """Propose it, and execute nothing."""
        try:
            return self.run.propose(self.name(call), self._tool(call.tool, lambda _: None), **call.arguments).waiting
        except (Denied, ToolFailed):
            return None

    def answer(self, call: ModelCall, execute: Callable[[Json], Any]) -> Answer:
        """Raises `Waiting`. For a tool of the framework's own, `execute` runs it with the approved arguments."""
        made = []

        def perform(arguments: Json) -> Any:
            made.append(resolve(execute(arguments)))
            return made[-1]

        try:
            stored = self.run.try_call(self.name(call), self._tool(call.tool, perform), **call.arguments)
        except Denied as denial:
            return Answer(f"Denied, so it was not done: {denial.reason}", ok=False)
        except ToolFailed as failure:
            return Answer(f"It failed and changed nothing: {failure.message}", ok=False)
        # The framework's own value may be richer than the JSON that a replay has.
        return Answer(made[-1] if made else stored)

    def _tool(self, name: str, perform: Callable[[Json], Any]) -> Tool:
        def function(call: Call, /, **arguments: Any) -> Any:
            return perform(arguments)

        if not NAME.fullmatch(name):
            raise ToolFailed("invalid_input", f"{name!r} cannot name a tool.")
        return self.tools.get(name) or Tool(function, name=name, schema={"type": "object"})

    @cached_property
    def _reads(self) -> set[str]:
        registered = self.run.client.transport.get(f"/agents/{self.run.agent}")
        return {tool["name"] for tool in registered["tools"] if tool["risk"] == "read"}
