"""What external agents send, and what they are answered."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field, StrictFloat, StrictInt, model_validator

from governance.api.bodies import Body
from governance.api.shapes import EffectOut
from governance.external import advice, definitions
from governance.external.advice import Advice
from rienda.contracts import Count
from rienda.errors import Cause
from rienda.money import Money
from runs import clock, limits
from runs.actions import holds
from runs.models import Effect

Name = Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME)]


class Registration(Body, definitions.Config):
    owner: str | None = Field(None, description="Owns the runs that the agent's token starts. By default, you.")
    gateway: list[str] | None = Field(
        None, description="In place of `tools`: those that Rienda executes for an MCP client, as connection/NAME/TOOL."
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.gateway is not None and (self.tools or self.unlisted):
            raise ValueError("a gateway agent has no tools of its own, so give either tools or gateway")
        return self


class Reported(Body):
    resource: list[str] | None = None
    amount: Money | None = None
    currency: str | None = None


class NewEffect(Body):
    name: Name = Field(description="Your name for it, unique in the run. The same name is the same effect.")
    tool: str
    arguments: dict[str, Any] = {}
    observed: Any = Field(None, description="The target's state, for the reviewer. A change voids the approval.")
    why: str = Field("", description="Shown to the reviewer as the agent's own claim.")
    reported: Reported = Field(Reported(), description="Only what the tool's registration lists as `reported`.")
    asked: dict[str, Any] | None = Field(None, description="The arguments before you added defaults, to match repeats.")


class Start(Body):
    start_id: str = Field("", max_length=200, description="Random, and new for each try. Repeat it for the same reply.")
    observed: Any = Field(None, description="The target's state, read again with the effect's `arguments`.")
    turns: dict[str, StrictInt] | None = Field(None, description="The effect's `turns`, from before you observed.")


class Alive(Body):
    attempt: StrictInt
    progress: str = ""


class Finish(Body):
    attempt: StrictInt
    outcome: Literal["applied", "not_applied", "uncertain"]
    result: Any = None
    cause: Cause = "unavailable"
    message: str = ""
    retry_after: Annotated[StrictInt | StrictFloat, Field(ge=0, le=10**9)] | None = None
    cost: Money | None = None
    tokens: Annotated[Count, Field(lt=10**12)] | None = None


class LookUp(Body):
    attempt: StrictInt
    finding: Literal["found", "absent", "differs", "cannot_tell"]
    began: AwareDatetime | None = Field(None, description="The effect's `as_of`, from before you looked.")
    result: Any = None
    observed: Any = None
    message: str = ""

    @model_validator(mode="after")
    def _absence_is_dated(self) -> Self:
        if self.finding == "absent" and self.began is None:
            raise ValueError("absent needs began: the as_of of the reply that you read before looking")
        return self


class Completion(Body):
    result: Any = None


class NewCheckpoint(Body):
    name: Name
    summary: str
    evidence: list[str] = Field([], description="Names of effects, or facts in your own words.")
    decisions: list[str] = []
    blockers: list[str] = []
    next: str = ""


class OwnEffect(EffectOut):
    """An effect as its external agent sees it."""

    advice: Advice
    as_of: datetime
    turns: dict[str, int]

    @classmethod
    def shown(cls, effect: Effect) -> Self:
        step = advice.of(effect)
        own: dict[str, Any] = {"advice": step, "ready": step == "start", "reason": advice.reason(effect)}
        return cls.of(effect, as_of=clock.now(), turns=holds.turns(effect.resources), **own)


class Started(BaseModel):
    id: int
    state: Literal["started"] = "started"
    key: str = Field(description="The same in every attempt. Give it to the target.")
    attempt: int
    arguments: dict[str, Any] = Field(description="Use exactly these: a reviewer may have edited yours.")
    observed: Any
    silence_seconds: float = Field(description="Finish, or send a heartbeat, within this time.")
