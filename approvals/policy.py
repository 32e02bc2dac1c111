"""An admin's standing decisions about one agent, and what they say about one call."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, StrictInt, StrictStr, ValidationInfo, field_validator, model_validator

from approvals.arguments import countable
from approvals.conditions import AmountCondition, Answer, ArgumentCondition, Path, Patterns, name_matches, negated
from rienda.contracts import Budget, Closed
from rienda.money import Money
from runs.resources import covered, wildcard

YEAR = 366 * 86400

Outcome = Literal["allow", "review", "deny"]
Risk = Literal["read", "low", "high"]
Seconds = Annotated[StrictInt, Field(ge=1, le=YEAR)]
Quorum = Annotated[StrictInt, Field(ge=1, le=20)]
Currency = Annotated[StrictStr, Field(max_length=16, pattern=r"^[A-Za-z0-9]*$")]


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome
    risk: str
    rule: str
    why: str
    quorum: int
    self_approval: bool


@dataclass(frozen=True)
class LeaseTerms:
    seconds: int
    ceiling_seconds: int
    resources: list[str] | None
    max_uses: int | None
    max_amount: Decimal | None
    currency: str


class ToolPolicy(Closed):
    risk: Risk | None = None
    deny: StrictBool = False
    resources: Patterns | None = None
    quorum: Quorum | None = None
    lease_seconds: Seconds | None = None
    max_uses: Annotated[StrictInt, Field(ge=1, le=1_000_000_000)] | None = None
    max_amount: Money | None = None
    currency: Currency = ""


class Rule(Closed):
    name: Annotated[StrictStr, Field(min_length=1, max_length=80)]
    tool: Annotated[StrictStr, Field(min_length=1)] = "*"
    outcome: Outcome
    quorum: Quorum | None = None
    amount: AmountCondition | None = None
    currency: Currency = ""
    resources: Patterns | None = None
    resources_outside: Patterns | None = None
    arguments: dict[Path, ArgumentCondition] = {}

    @field_validator("name")
    @classmethod
    def _readable(cls, name: str) -> str:
        if not name.isprintable() or not name.strip():
            raise ValueError("should be one line of visible text")
        return name

    @field_validator("quorum")
    @classmethod
    def _only_for_review(cls, quorum: int | None, info: ValidationInfo) -> int | None:
        if quorum is not None and info.data.get("outcome", "review") != "review":
            raise ValueError('only applies when the outcome is "review"')
        return quorum

    @model_validator(mode="after")
    def _currency_has_amount(self) -> Self:
        if self.currency and self.amount is None:
            raise ValueError("has a currency but no condition on the amount")
        return self

    def applies(self, arguments: dict[str, Any], resources: list[str], amount: Decimal | None) -> str | None:
        """None if the rule does not apply. Otherwise the condition that was in doubt, or "" if none was."""
        answers: dict[str, list[Answer]] = {
            f"the argument {path}": condition.answers(arguments, path) for path, condition in self.arguments.items()
        }
        if self.amount:
            answers["the amount"] = [self.amount.answer(amount)]
        if self.resources or self.resources_outside:
            answers["the resources"] = [self._about(name) for name in resources] or [None]
        if self.outcome == "allow":
            return "" if all(given and all(given) for given in answers.values()) else None
        if any(all(answer is False for answer in given) for given in answers.values()):
            return None
        return next((subject for subject, given in answers.items() if not any(given)), "")

    def _about(self, resource: str) -> Answer:
        inside = name_matches(self.resources, resource) if self.resources else True
        outside = negated(name_matches(self.resources_outside, resource)) if self.resources_outside else True
        return False if False in (inside, outside) else inside and outside


class Policy(Closed):
    quorum: Quorum = 1
    self_approval: StrictBool = True
    complete_unverified: StrictBool = False
    resources: Patterns = ["*"]
    lease_seconds: Seconds = 3600
    lease_ceiling_seconds: Annotated[StrictInt, Field(ge=0, le=YEAR)] = 86400
    decide_seconds: Seconds = 86400
    use_seconds: Seconds = 3600
    max_open_approvals: Annotated[StrictInt, Field(ge=1, le=10_000)] = 20
    budget: Budget = Budget()
    tools: dict[str, ToolPolicy] = {}
    rules: Annotated[list[Rule], Field(max_length=500)] = []

    def risk(self, tool: str, declared: str) -> str:
        return self._for(tool).risk or (declared if declared in ("read", "low") else "high")

    def denies(self, tool: str) -> bool:
        """Whether the tool is denied whatever its arguments."""
        return self._for(tool).deny or any(
            rule.outcome == "deny"
            and wildcard(rule.tool, tool)
            and not (rule.arguments or rule.amount or rule.resources or rule.resources_outside)
            for rule in self.rules
        )

    def lease_terms(self, tool: str) -> LeaseTerms:
        own = self._for(tool)
        return LeaseTerms(
            seconds=own.lease_seconds or self.lease_seconds,
            ceiling_seconds=self.lease_ceiling_seconds,
            resources=list(own.resources) if own.resources else None,
            max_uses=own.max_uses,
            max_amount=own.max_amount,
            currency=own.currency,
        )

    def judge(
        self,
        tool: str,
        declared_risk: str,
        arguments: dict[str, Any],
        resources: list[str],
        amount: Decimal | None,
        currency: str,
    ) -> Ruling:
        own, risk = self._for(tool), self.risk(tool, declared_risk)

        def ruling(outcome: Outcome, rule: str, why: str, quorum: int | None = None) -> Ruling:
            return Ruling(outcome, risk, rule, why, max(quorum or 1, own.quorum or self.quorum), self.self_approval)

        if own.deny:
            return ruling("deny", f"tools.{tool}.deny", f"The policy denies {tool}.")
        # A read that names no resource, such as a search, changes nothing that the agent's patterns protect.
        if (resources or risk != "read") and not covered(self.resources, resources):
            return ruling("deny", "resources", _outside(tool, self.resources, resources))
        if own.resources and not covered(own.resources, resources):
            return ruling("deny", f"tools.{tool}.resources", _outside(tool, own.resources, resources))
        if amount is not None and countable(amount) is None:
            return ruling("deny", "amount.invalid", f"An amount must be finite and not negative, and this is {amount}.")

        found = []
        for rule in self.rules:
            if wildcard(rule.tool, tool):
                comparable = (rule.currency or own.currency or currency).upper() == currency.upper()
                doubt = rule.applies(arguments, resources, amount if comparable else None)
                if doubt is not None:
                    found.append(ruling(rule.outcome, rule.name, _because(rule, doubt), rule.quorum))
        if found:
            return max(found, key=lambda each: (("allow", "review", "deny").index(each.outcome), each.quorum))

        name = f"tools.{tool}.risk" if own.risk else f"risk.{risk}"
        if risk == "high":
            return ruling("review", name, f"The tool {tool} is high risk, so each call needs an approval.")
        kind = "only reads" if risk == "read" else "is low risk"
        return ruling("allow", name, f"The tool {tool} {kind}, so it needs no approval.")

    def _for(self, tool: str) -> ToolPolicy:
        return self.tools.get(tool) or ToolPolicy()


def _outside(tool: str, patterns: list[str], resources: list[str]) -> str:
    stray = next((name for name in resources if not covered(patterns, [name])), None)
    allowed = ", ".join(patterns[:5]) + (f" and {len(patterns) - 5} more" if len(patterns) > 5 else "")
    return f"The policy keeps {tool} to {allowed}, and this call names {stray or 'no resource'}."


def _because(rule: Rule, doubt: str) -> str:
    does = {"allow": "allows this without an approval", "review": "asks for an approval", "deny": "denies this"}
    unsure = f", because its condition on {doubt} could not be ruled out" if doubt else ""
    return f'The rule "{rule.name}" {does[rule.outcome]}{unsure}.'
