"""The messages for a model's next turn, shortened to its checkpoints when the conversation outgrows the context."""

import json
from dataclasses import dataclass
from typing import Any

from governance.builtin import wording
from governance.builtin.controls import checkpoint
from governance.builtin.conversation import Exchange, Message, calls_of
from governance.builtin.wording import MARK, clipped, shown

# English runs to about four. Fewer errs towards too many tokens, the safe side for both budget and context.
BYTES_PER_TOKEN = 3
# How much is taken to fit while the model's context is not known.
UNKNOWN_ROOM = 1_000_000

Part = dict[str, Any]


def tokens(value: Any) -> int:
    """An estimate."""
    return len(json.dumps(value, ensure_ascii=False).encode()) // BYTES_PER_TOKEN + 1


@dataclass(frozen=True)
class Prompt:
    messages: list[Message]
    since: int
    tokens: int


@dataclass(frozen=True)
class Material:
    """Everything that could be sent. `news` is what the model is told before this turn."""

    system: str
    brief: str
    tools: list[dict[str, Any]]
    exchanges: list[Exchange]
    news: list[str]

    def fitted(self, room: int) -> Prompt:
        """As much as fits in this many tokens. If even the instructions do not, the shortest prompt there is."""
        fixed = tokens([self.system, self.brief, self.tools, self.news])
        free = max(room - fixed, 0)
        since = self.exchanges[-1].turn.since if self.exchanges else 0
        prompt = self._prompt(since, free)
        if prompt.tokens <= room:
            return prompt
        # Well under the limit, so that the next turns share a beginning that the provider can cache.
        start, size = len(self.exchanges), 0
        while start > since and (size := size + tokens(_spoken(self.exchanges, start - 1, free))) <= free // 2:
            start -= 1
        # The model must see the results that it has just asked for, if they fit at all.
        if start == len(self.exchanges) > since and (latest := self._prompt(start - 1, free)).tokens <= room:
            return latest
        after_checkpoints = [
            at for at in range(max(start, 1), len(self.exchanges)) if self.exchanges[at - 1].checkpoints
        ]
        return self._prompt(min(after_checkpoints, default=start), free)

    def _prompt(self, since: int, free: int) -> Prompt:
        opening = [{"part_kind": "system-prompt", "content": self.system}]
        if since:
            opening.append(_said(f"{self.brief}\n\n{_recap(self.exchanges[:since], free * BYTES_PER_TOKEN // 4)}"))
        messages: list[Message] = [{"kind": "request", "parts": opening}]
        size = tokens([opening, self.tools, self.news])
        for index in range(since, len(self.exchanges)):
            before, reply, after = spoken = _spoken(self.exchanges, index, free)
            size += tokens(spoken)
            messages[-1]["parts"] += before
            if reply:
                messages += [self.exchanges[index].turn.reply, {"kind": "request", "parts": []}]
            messages[-1]["parts"] += after
        messages[-1]["parts"] += map(_said, self.news)
        return Prompt(messages, since, size)


def news(brief: str, rewinds: list[str], kept: dict[str, str], checkpoint_due: bool, *, first: bool) -> list[str]:
    said = [brief if first else wording.amended(brief)] if brief else []
    said += map(wording.rewound, rewinds)
    said += [wording.kept(list(kept.values()))] if kept else []
    return said + ([wording.CHECKPOINT_DUE] if checkpoint_due else [])


def _said(text: str) -> Part:
    return {"part_kind": "user-prompt", "content": text}


def _spoken(exchanges: list[Exchange], index: int, free: int) -> tuple[list[Part], list[Part], list[Part]]:
    """What the model was told before a turn, what it replied, and what came of that."""
    exchange = exchanges[index]
    turn = exchange.turn
    before = [_said(text) for text in news(turn.brief, turn.rewinds, turn.kept, turn.checkpoint_due, first=index == 0)]
    # One turn's results may take two fifths of the room. The floor keeps Rienda's own verdicts readable.
    share = max(free * BYTES_PER_TOKEN * 2 // 5 // max(len(exchange.outcomes), 1), 300)
    after: list[Part] = [
        {
            "part_kind": "tool-return",
            "tool_name": call["tool_name"],
            "tool_call_id": call["tool_call_id"],
            "content": clipped(outcome.text, share),
        }
        for call, outcome in zip(calls_of(turn.reply), exchange.outcomes, strict=True)
    ]
    if exchange.answer is not None:
        after.append(_said(clipped(exchange.answer, share)))
    elif turn.problem and not after:
        after.append(_said(f"{MARK} {turn.problem}"))
    # Providers refuse a history that holds an empty reply.
    return before, turn.reply["parts"] if turn.text or exchange.outcomes else [], after


def _recap(exchanges: list[Exchange], most_bytes: int) -> str:
    """Checkpoints, changes and the owner's words, oldest first. Reads count only until a checkpoint covers them."""
    covered = max((index for index, exchange in enumerate(exchanges) if exchange.checkpoints), default=-1)
    entries: list[tuple[int, str]] = []
    for index, exchange in enumerate(exchanges):
        entries += [(1, f"The owner rewound the run: {clipped(reason, 2000)}") for reason in exchange.turn.rewinds]
        entries += [(1, f"Before a rewind: {line}") for line in exchange.turn.kept.values()]
        for outcome in exchange.outcomes:
            tool, control = outcome.request.tool, outcome.request.control
            if outcome.state == "refused" or (control and tool == checkpoint.name):
                continue
            line = f"{tool} {clipped(shown(outcome.arguments), 300)}: {clipped(outcome.text, 500)}"
            if outcome.effect or control:
                entries.append((1, line))
            elif index > covered:
                entries.append((2, line))
        if exchange.answer is not None:
            asked, answer = clipped(exchange.turn.text, 300), clipped(exchange.answer, 2000)
            entries.append((1, f"You asked: {asked}\n  The owner answered: {answer}"))
        for stated in exchange.checkpoints:
            line = clipped(shown({key: value for key, value in stated.items() if value}), max(most_bytes // 2, 300))
            entries.append((0 if index == covered else 1, f"Checkpoint: {line}"))
    chosen: set[int] = set()
    for position in sorted(range(len(entries)), key=lambda at: (entries[at][0], -at)):
        most_bytes -= len(entries[position][1].encode()) + 3
        if most_bytes < 0 and chosen:
            break
        chosen.add(position)
    said = f"{MARK} The conversation outgrew your context, so its first {len(exchanges)} turns are left out."
    if len(chosen) < len(entries):
        said += f" So are {len(entries) - len(chosen)} entries of this list, which may include changes that you made."
    return "\n- ".join([f"{said} From the record:", *(entries[position][1] for position in sorted(chosen))])
