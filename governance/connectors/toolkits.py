"""The tools of one connection, as an agent's author holds them."""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from rienda import Artifact, ArtifactDamaged, NotApplied, Tool
from rienda.tools import Function
from runs.artifacts import StoreUnavailable


class Toolkit:
    """`kit.write` is the tool `NAME_write`, and `*kit` is all of them."""

    def __init__(self, connection: str, tools: Iterable[Tool] = (), **options: Any) -> None:
        self._connection = connection
        self._tools = {tool.name.removeprefix(f"{connection}_"): tool for tool in tools}
        self._options = options

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __getitem__(self, verb: str) -> Tool:
        return self._tools[verb]

    def __getattr__(self, verb: str) -> Tool:
        if verb.startswith("_"):
            raise AttributeError(verb)
        if verb not in self._tools:
            raise AttributeError(f"Connection {self._connection} has no tool {verb}. It has: {', '.join(self._tools)}.")
        return self._tools[verb]

    def declare(self, function: Function, verb: str = "", /, **options: Any) -> Tool:
        """For a connector: add a tool. The options that the kit was made with apply to those that change something."""
        verb = verb or function.__name__
        if options.get("risk") != "read":
            options |= self._options
        tool = Tool(function, name=f"{self._connection}_{verb}", connections=[self._connection], **options)
        self._tools[verb] = tool
        return tool


def opened(artifact: Artifact) -> BinaryIO:
    """An artifact's content, for a tool that has not yet changed anything."""
    try:
        return artifact.open()
    except StoreUnavailable as error:
        raise NotApplied("unavailable", str(error)) from None
    except ArtifactDamaged as error:
        raise NotApplied("bug", f"The artifact {artifact.name} cannot be read: {error}") from None
