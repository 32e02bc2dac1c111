"""The tools that every built-in agent has. They speak to the run, and none of them grants anything."""

from typing import Annotated, Any

from pydantic import Field

from rienda import Call, Tool

Words = Annotated[str, Field(pattern=r"\S", max_length=10_000)]
Lines = Annotated[list[Words], Field(max_length=20)]


def _declared(function: Any) -> Tool:
    """Only the name, description and parameters are used: the loop itself acts on these calls."""
    return Tool(function, risk="read")


@_declared
def checkpoint(call: Call, summary: Words, next: str = "", decisions: Lines = [], blockers: Lines = []) -> None:  # noqa: B006
    """Record progress for the owner: what is done, what was decided and what comes next. Include the facts that
    you will need later, since a long conversation continues from its checkpoints alone."""


@_declared
def ask_owner(call: Call, question: Words, choices: Lines = []) -> None:  # noqa: B006
    """Ask the run's owner a question and wait for the answer. An answer is not an approval."""


@_declared
def keep_file(
    call: Call, name: Annotated[str, Field(pattern=r"^[^/\\\x00-\x1f]+$", max_length=200)], text: str
) -> None:
    """Keep a text as a file of this run, which the owner can download. Pass the whole result to a tool that takes an
    artifact, such as an attachment."""


@_declared
def finish(call: Call, summary: Words) -> None:
    """End the run once the objective is met. Say truthfully what was done and what was not."""


@_declared
def give_up(call: Call, reason: Words) -> None:
    """End the run as failed, when the objective cannot be met and the owner cannot help."""


CONTROLS = {tool.name: tool for tool in (checkpoint, ask_owner, keep_file, finish, give_up)}
ENDINGS = frozenset({finish.name, give_up.name})
