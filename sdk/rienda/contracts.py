"""What an owner delegates, and within which limits."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from rienda.money import Money

Count = Annotated[int, Field(ge=0, le=10**15, strict=True)]
Positive = Annotated[int, Field(ge=1, le=10**9, strict=True)]


class Closed(BaseModel):
    """A value that cannot change and has no unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Budget(Closed):
    """The most that a run may spend. A limit that is not set does not apply."""

    cost: Money | None = None
    steps: Count | None = None
    tokens: Count | None = None


class Stop(Closed):
    """When a run stops for its owner: too long without progress, or too many effects, failures or denials."""

    checkpoint_steps: Positive = 1000
    checkpoint_minutes: Positive = 15
    on_stall: Literal["block", "pause", "slow"] = "block"
    after_effects: Positive | None = None
    after_failures: Positive | None = None
    after_denials: Positive | None = None


class Contract(Closed):
    owner: str
    objective: str
    input: dict[str, Any]
    tools: list[str]
    resources: list[str]
    budget: Budget = Budget()
    stop: Stop = Stop()
    start_at: AwareDatetime | None = None
    deadline: AwareDatetime | None = None
    expected_outcome: str = ""
    lease_seconds: Positive | None = None
