"""What a message says, for every channel. Whatever an agent may have written leaves here as one visible line."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from django.conf import settings

from governance.notifications import kinds
from governance.notifications.models import Message
from runs.models import Effect
from runs.secrets import redact
from runs.templatetags.quantities import duration
from runs.visible import visible

LONGEST_LINE = 300
MOST_ARGUMENTS = 10

_NEEDS = {"answer": "Needs an answer", "outcome_review": "Outcome to review", "lease": "Needs a lease"}


@dataclass(frozen=True)
class Wording:
    # Ours: "Approval needed".
    label: str
    # The effect's headline or the run's objective.
    topic: str
    # Ours: what it means and what to do.
    advice: str
    url: str
    facts: list[tuple[str, str]] = field(default_factory=list)
    arguments: list[tuple[str, str]] = field(default_factory=list)
    # The `data` of a webhook's payload, less the summary and the address.
    data: dict[str, Any] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return f"{self.label}: {self.topic}"


def line(text: str, longest: int = LONGEST_LINE) -> str:
    shown = visible(redact(text)).replace("\r\n", "\n").replace("\n", " ⏎ ").replace("\t", " ").strip()
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def label_of(message: Message) -> str:
    if message.kind == kinds.FINISHED:
        return f"Run {message.data['state']}"
    if message.kind == kinds.NEEDS_PERSON:
        return _NEEDS.get(message.data["code"], "Needs a person")
    return {
        kinds.REQUESTED: "Approval needed",
        kinds.REMINDER: "Lapses soon",
        kinds.ESCALATED: "Escalated",
        kinds.EXPIRED: "Request lapsed",
        kinds.BLOCKED: "Run blocked",
        kinds.LATE_RESULT: "Late result",
        kinds.TEST: "Test",
    }[message.kind]


def wording(message: Message, now: datetime) -> Wording:
    run, approval, label = message.run, message.approval, label_of(message)
    if run is None:
        return Wording(label, "Rienda can reach you here", "Nothing needs doing.", f"{settings.RIENDA_URL}/")
    agent, objective = line(run.agent.name), line(run.objective)
    topic, path, arguments = objective, run.get_absolute_url(), []
    facts = [("Agent", agent), (f"Run {run.pk}", objective)]
    data: dict[str, Any] = {"run": {"id": run.pk, "agent": agent, "objective": objective, "state": run.state}}

    if effect := Effect.objects.filter(run=run, pk=message.data.get("effect") or 0).first():
        data["effect"] = {"id": effect.pk, "tool": line(effect.tool), "headline": line(effect.headline)}
        if "code" in message.data:
            facts.append(("Effect", line(effect.headline)))
        else:
            topic = line(effect.headline)
    if approval is not None:
        decide_by = approval.decide_by.astimezone(UTC)
        data["approval"] = {"id": approval.pk, "state": approval.standing(now), "decide_by": decide_by.isoformat()}
        if message.kind in kinds.ASK_FOR_A_DECISION:
            path, arguments = approval.get_absolute_url(), _arguments(approval.effect)
            facts.append(("Decide by", f"{decide_by.day} {decide_by:%b %Y, %H:%M} UTC, in {duration(decide_by - now)}"))
    if message.kind in (kinds.BLOCKED, kinds.NEEDS_PERSON):
        data["reason"] = {"code": message.data["code"], "detail": line(message.data["detail"])}
        facts.append(("Why", data["reason"]["detail"]))
    return Wording(label, topic, _advice(message), settings.RIENDA_URL + path, facts, arguments, data)


def _advice(message: Message) -> str:
    if message.kind == kinds.EXPIRED and message.approval is not None and message.approval.decided_at:
        return "It was approved, but lapsed before it was used. Resume the run to ask again."
    return {
        kinds.REQUESTED: "An agent is waiting for a decision. If nobody decides in time, the request lapses.",
        kinds.REMINDER: "This is still undecided. When it lapses, the run stops until its owner resumes it.",
        kinds.ESCALATED: "This is still undecided, so it has come to the fallback group.",
        kinds.EXPIRED: "It lapsed before it was decided. Resume the run to ask again.",
        kinds.NEEDS_PERSON: "The run is waiting for a person.",
        kinds.BLOCKED: "The run has stopped and kept its work. Its page shows the ways out.",
        kinds.LATE_RESULT: "An attempt that was taken as not applied did succeed, so it may have happened twice.",
        kinds.FINISHED: "The run has ended and holds no authority. Its page has the receipt.",
    }[message.kind]


def _arguments(effect: Effect) -> list[tuple[str, str]]:
    given = list(effect.arguments.items())
    shown = [(line(name, 80), line(_spelt(value))) for name, value in given[:MOST_ARGUMENTS]]
    return shown + ([("…", f"{len(given) - len(shown)} more")] if len(given) > len(shown) else [])


def _spelt(value: Any) -> str:
    """Like JSON, but without its escapes, so that every hidden character gets the same kind of mark."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_spelt(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_spelt, value)) + "]"
    return value if isinstance(value, str) else json.dumps(value)
