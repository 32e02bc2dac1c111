"""A run's record at one moment, as plain data that outlives its throwaway home."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rienda import canonical
from runs import payloads
from runs.models import Effect, Run


@dataclass(frozen=True)
class EffectState:
    name: str
    tool: str
    key: str
    state: str
    attempt: int
    arguments: dict[str, Any]
    result: Any
    idempotent: bool
    # The latest look-up's `finding` and `detail`, if there was one.
    looked: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.tool} (the call {self.name})"


@dataclass(frozen=True)
class Snapshot:
    state: str
    code: str
    detail: str
    verification: str | None
    cost: Decimal
    tokens: int
    claim_holder: str | None
    epoch: int
    checkpoints: list[str]
    pending_approvals: list[str]
    effects: dict[str, EffectState]
    # The digest of each stored outcome of a step, read, artifact, question or timer.
    steps: dict[str, str]
    # Digests that two runs can be compared by: of all that the agent was given, and of all that it gave.
    given: str
    gave: dict[str, str]

    @property
    def words(self) -> str:
        return f"{self.state} ({self.code}): {self.detail}" if self.code else f"{self.state}. {self.detail}".strip()


def take(run_id: int) -> Snapshot:
    run = Run.objects.get(pk=run_id)
    effects = {effect.name: _state(effect) for effect in run.effects.order_by("position")}
    steps = list(run.steps.filter(superseded=False, state__in=["done", "failed"]).order_by("position"))

    def comparable(value: Any) -> str:
        """Each run has its own keys and working folder."""
        text = json.dumps(value, sort_keys=True).replace(run.uid.hex, "")
        for effect in effects.values():
            text = text.replace(effect.key, "")
        return canonical.digest(text)

    outcomes = {step.name: step.result for step in steps} | {name: item.result for name, item in effects.items()}
    return Snapshot(
        state=run.state,
        code=run.reason_code,
        detail=run.reason_detail or (run.ending or {}).get("reason", ""),
        verification=(run.verification or {}).get("status"),
        cost=run.spent_cost,
        tokens=run.spent_tokens,
        claim_holder=run.claimed_by or None,
        epoch=run.epoch,
        checkpoints=list(run.checkpoints.filter(superseded=False).order_by("position").values_list("name", flat=True)),
        pending_approvals=list(run.approvals.filter(state="pending").values_list("effect__name", flat=True)),
        effects=effects,
        steps={step.name: step.result_digest for step in steps},
        given=comparable(outcomes),
        gave={f"the arguments of {effect}": comparable(effect.arguments) for effect in effects.values()}
        | {"the run's result": comparable(run.result)},
    )


def _state(effect: Effect) -> EffectState:
    return EffectState(
        name=effect.name,
        tool=effect.tool,
        key=effect.key,
        state=effect.state,
        attempt=effect.attempt,
        arguments=effect.arguments,
        result=payloads.plain(payloads.load(effect.stored_result)),
        idempotent=bool(effect.handling["idempotent"]),
        looked=effect.looked or {},
    )
