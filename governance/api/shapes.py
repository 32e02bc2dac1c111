"""Runs and what they have done, as replies show them."""

import json
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from rienda import values
from rienda.contracts import Budget, Stop
from rienda.errors import ArtifactDamaged
from rienda.money import spelt
from runs import artifacts, payloads
from runs.models import Artifact, Checkpoint, Effect, Event, Run, Step

SPILLED = "The hash of the artifact that holds a large result. In a list, `result` then only describes that artifact."


class Shape(BaseModel):
    @classmethod
    def copying(cls, row: Any, /, **given: Any) -> Self:
        """Fields that are not given are the row's attributes of the same name."""
        return cls(**{name: getattr(row, name) for name in cls.model_fields if name not in given}, **given)


class ReasonOut(BaseModel):
    """Why it waits or is blocked, who can help and how. The ids of what it is about come as further fields."""

    model_config = ConfigDict(extra="allow")

    code: str
    detail: str
    who: str
    actions: list[str]


class SpendOut(BaseModel):
    cost: str
    steps: int
    tokens: int


class BudgetOut(BaseModel):
    cost: str | None
    steps: int | None
    tokens: int | None

    @classmethod
    def of(cls, budget: Budget) -> Self:
        return cls(**budget.model_dump(mode="json"))


class RunOut(Shape):
    id: int
    agent: str
    key: str | None
    state: str
    reason: ReasonOut | None
    revision: int
    owner: str
    objective: str
    input: dict[str, Any]
    tools: list[str]
    resources: list[str]
    budget: BudgetOut
    stop: Stop
    start_at: datetime | None
    deadline: datetime | None
    expected_outcome: str
    lease_seconds: int | None
    result: Any
    result_artifact: str | None = Field(description=SPILLED)
    verification: dict[str, Any] | None
    spend: SpendOut
    activity: str
    undoes: int | None
    version: int = Field(description="The number of its events, which rises with every change.")
    created_at: datetime
    started_at: datetime | None
    contact_at: datetime | None
    out_of_contact: bool = Field(description="Its external agent has sent nothing for five minutes.")
    progress_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, run: Run, *, whole: bool = True, **more: Any) -> Self:
        contract = run.contract
        return cls.copying(
            run,
            agent=run.agent.name,
            spend=SpendOut(cost=spelt(run.spent_cost), steps=run.spent_steps, tokens=run.spent_tokens),
            undoes=run.undoes_id,
            **dict(contract) | {"budget": BudgetOut.of(contract.budget)} | _result(run.stored_result, whole) | more,
        )


class EffectBrief(Shape):
    id: int
    run: int
    name: str
    tool: str
    key: str
    headline: str
    state: str
    attempt: int

    @classmethod
    def all(cls, effects: list[Effect]) -> list[Self]:
        return [cls.copying(effect, run=effect.run_id) for effect in effects]


InFlight = Annotated[list[EffectBrief], Field(description="Effects that had been sent already, and may still land.")]


class EffectOut(EffectBrief):
    ready: bool = Field(description="Nothing is known to stand in its way. The start itself checks again.")
    reason: ReasonOut | None
    arguments: dict[str, Any]
    resources: list[str]
    amount: str | None
    currency: str
    digest: str
    risk: str
    why: str
    edited: bool
    observed: Any
    repeat_of: int | None
    result: Any
    result_artifact: str | None = Field(description=SPILLED)
    altered: bool = Field(description="The result held something that cannot be stored, which was replaced.")
    error: dict[str, Any] | None = Field(description="`cause` and `message`, or for a denial `reason` and `by`.")
    looked: dict[str, Any] | None = Field(description="The latest look-up.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, effect: Effect, *, whole: bool = True, **more: Any) -> Self:
        """It reads `effect.run`. Keyword arguments replace fields, or fill those of a subclass."""
        intent = effect.intent
        sendable = effect.state == "proposed" or (effect.state == "uncertain" and effect.resend)
        own = {
            "run": effect.run_id,
            "ready": sendable and not effect.reason_code and effect.run.may_work,
            "arguments": intent["arguments"],
            "resources": intent["resources"],
            "amount": None if effect.amount is None else spelt(effect.amount),
            "repeat_of": effect.repeat_of_id,
        }
        return cls.copying(effect, **own | _result(effect.stored_result, whole) | more)


class StepOut(Shape):
    id: int
    run: int
    name: str
    kind: str
    tool: str
    state: str
    arguments: Any = Field(description="A read's arguments, or a question and its choices.")
    result: Any
    result_artifact: str | None = Field(description=SPILLED)
    error: dict[str, Any] | None
    superseded: bool
    created_at: datetime

    @classmethod
    def of(cls, step: Step) -> Self:
        return cls.copying(step, run=step.run_id, **_result(step.stored_result, whole=False))


class CheckpointOut(Shape):
    id: int
    run: int
    name: str
    summary: str
    evidence: list[Any]
    decisions: list[Any]
    blockers: list[Any]
    depends_on: list[Any]
    next: str
    spend: dict[str, Any]
    material: bool
    superseded: bool
    created_at: datetime

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        return cls.copying(checkpoint, run=checkpoint.run_id)


class ArtifactOut(Shape):
    id: int
    run: int
    name: str
    sha256: str
    size: int
    media_type: str
    superseded: bool
    created_at: datetime

    @classmethod
    def of(cls, artifact: Artifact) -> Self:
        return cls.copying(artifact, run=artifact.run_id)


class EventOut(Shape):
    id: int
    run: int | None
    agent: str | None
    number: int
    at: str
    kind: str
    actor: str = Field(description="person:NAME, agent:NAME, worker:NAME or operator:NAME.")
    tool: str
    data: dict[str, Any]
    hash: str

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls.copying(event, agent=event.agent.name if event.agent else None, **event.content())


def _result(stored: Any, whole: bool) -> dict[str, Any]:
    sha256 = stored["value"]["sha256"] if payloads.is_spilled(stored) else None
    if sha256 and whole:
        with suppress(ArtifactDamaged), artifacts.open_checked(sha256) as stream:
            stored = json.load(stream)
    return {"result": values.plain(stored), "result_artifact": sha256}
