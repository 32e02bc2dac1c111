"""What Rienda hands to agents and tools. The engine implements these."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from rienda.artifacts import Artifact
from rienda.contracts import Contract

if TYPE_CHECKING:
    from rienda.tools import Tool

Cost = Decimal | int | str


@dataclass(frozen=True)
class Connection:
    """A named outside system. The values of `secrets` are removed from everything that Rienda stores."""

    name: str
    address: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class EffectRecord:
    """What the record says of one effect. `arguments` are those approved; `edited` means a reviewer changed them."""

    name: str
    tool: str
    state: str
    arguments: dict[str, Any]
    result: Any
    edited: bool


class Call(Protocol):
    """One call of a tool or of its hook."""

    @property
    def key(self) -> str:
        """The same in every attempt of this effect, and in no other. Give it to the target."""

    @property
    def attempt(self) -> int:
        """From 1; 0 before the first start."""

    @property
    def observed(self) -> Any:
        """What `observe` read just before the latest start, or None."""

    @property
    def cancelled(self) -> bool:
        """True once nobody waits for this call any more, so that a long one can stop early."""

    def connection(self, name: str) -> Connection: ...

    def spend(self, cost: Cost = 0, tokens: int = 0) -> None:
        """Report what the call really cost, in place of the tool's declared `cost`."""

    def progress(self, text: str) -> None:
        """Tell the owner how far a long call is. A call that reports progress is not overdue."""


class Handle(Protocol):
    """A proposal that may still be waiting."""

    def result(self) -> Any:
        """Wait for the outcome, as `run.call` does."""


class Run(Protocol):
    """A run, as its agent sees it. Calls are matched by name: a name with a stored outcome returns it at once."""

    @property
    def id(self) -> str: ...

    @property
    def contract(self) -> Contract: ...

    @property
    def workdir(self) -> Path:
        """A folder of the run's own, kept until it ends."""

    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Do work that changes nothing outside, once for these inputs.

        `NotApplied` from a step is handled like a tool's: retried, returned as `ToolFailed`, or sent to a person.
        """

    def call(self, name: str, tool: "Tool", /, **arguments: Any) -> Any:
        """Call a tool, waiting for authority if need be. Raises `Denied` or `ToolFailed`."""

    def propose(self, name: str, tool: "Tool", /, **arguments: Any) -> Handle:
        """The same as `call`, without waiting."""

    def checkpoint(
        self,
        name: str,
        summary: str,
        *,
        evidence: Iterable[str | Artifact] = (),
        decisions: Iterable[str] = (),
        blockers: Iterable[str] = (),
        depends_on: Iterable[str] = (),
        next: str = "",
    ) -> None:
        """State progress. `evidence` names earlier calls; `depends_on` names reads to check again on resuming."""

    def artifact(self, name: str, data_or_path: bytes | str | Path, *, media_type: str | None = None) -> Artifact:
        """Keep bytes, a text, or the file at a `Path`."""

    def now(self, name: str) -> datetime: ...

    def sleep(self, name: str, *, seconds: float | None = None, until: datetime | None = None) -> None: ...

    def ask(self, name: str, question: str, *, choices: Sequence[str] | None = None) -> str:
        """Wait for the owner's answer."""

    def reserve(self, cost: Cost = 0, tokens: int = 0) -> None:
        """Inside a step: set budget aside before spending it. The run blocks if there is not enough."""

    def spend(self, cost: Cost = 0, tokens: int = 0) -> None:
        """Inside a step: report what it spent, which settles what was reserved."""

    def connection(self, name: str) -> Connection:
        """For a step that needs credentials, such as a model's."""

    def effect(self, name: str) -> EffectRecord | None:
        """The record of an effect, as it stands now."""

    def kept(self) -> list[EffectRecord]:
        """Effects that stayed done across a rewind and were not replayed since. Read it inside a step."""

    def rewinds(self) -> list[str]:
        """The owner's reason for each rewind so far, oldest first. Read it inside a step."""
