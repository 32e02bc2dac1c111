"""A run's conversation, put together again on each pass from the turns and outcomes in the record."""

from dataclasses import dataclass, field
from typing import Any

from rienda import canonical

Message = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """One call in a reply, as it was judged when the reply arrived."""

    name: str
    tool: str
    # Why it is not made, if it is not.
    problem: str = ""
    # Whether `tool` is one of the loop's own, rather than one of the agent's.
    control: bool = False


@dataclass(frozen=True)
class Turn:
    """What a model turn stores. It holds only what is new, so the record grows in step with the conversation.

    Whatever depends on the moment, such as today's contract, is settled here once, so that a replay cannot differ.
    """

    reply: Message
    requests: list[Request]
    # Why the whole reply is not acted on, if it is not.
    problem: str
    # What the model was told first: the contract if it was news, why the run was rewound, and what stayed done.
    brief: str
    rewinds: list[str]
    kept: dict[str, str]
    checkpoint_due: bool
    # The first exchange that was sent in full, and how many tokens fit if the provider has refused more.
    since: int
    room: int | None
    seconds: float
    usage_estimated: bool

    @property
    def text(self) -> str:
        return text_of(self.reply)


@dataclass(frozen=True)
class Outcome:
    """`state` is "succeeded", "denied", "failed" or "refused". `text` is what the model is told."""

    request: Request
    state: str
    text: str
    arguments: dict[str, Any] = field(default_factory=dict)
    result: Any = None
    effect: bool = False


@dataclass
class Exchange:
    turn: Turn
    outcomes: list[Outcome] = field(default_factory=list)
    # The owner's answer to a reply in plain text.
    answer: str | None = None
    evidence: list[str] = field(default_factory=list)
    checkpoints: list[dict[str, Any]] = field(default_factory=list)


class Conversation:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        # Stands for every reply and outcome so far. A turn takes it as its input, in place of the whole conversation.
        self.digest = ""
        self.brief = ""
        self.rewinds = 0
        self.kept: dict[str, str] = {}
        self.unrecorded: list[Exchange] = []

    def add(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        self.unrecorded.append(exchange)
        self.brief = exchange.turn.brief or self.brief
        self.rewinds += len(exchange.turn.rewinds)
        self.kept |= exchange.turn.kept
        facts = [[outcome.request.name, outcome.state, outcome.result] for outcome in exchange.outcomes]
        self.digest = canonical.digest([self.digest, exchange.turn.reply, facts, exchange.answer])


def text_of(reply: Message) -> str:
    return "\n\n".join(part["content"] for part in reply["parts"] if part["part_kind"] == "text").strip()


def calls_of(reply: Message) -> list[dict[str, Any]]:
    return [part for part in reply["parts"] if part["part_kind"] == "tool-call"]


def arguments_of(call: dict[str, Any]) -> dict[str, Any]:
    """Raises `ValueError`, with a sentence for the model."""
    given = call.get("args") or {}
    arguments = canonical.parse(given.strip() or "{}") if isinstance(given, str) else given
    canonical.check(arguments)
    if not isinstance(arguments, dict):
        raise ValueError("The arguments must be a JSON object.")
    return arguments
