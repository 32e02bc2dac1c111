"""Why a run waits or is blocked, who can help, and the ways out."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Code:
    state: str
    who: str
    actions: tuple[str, ...]
    # A held run stays where it is until a person acts. Any other reason is worked out afresh on each pass.
    held: bool = False


CODES = {
    "approval": Code("waiting", "reviewer", ("approve", "deny")),
    "lease": Code("waiting", "admin", ("renew", "issue")),
    "answer": Code("waiting", "owner", ("answer",)),
    "timer": Code("waiting", "nobody", ("wait",)),
    "retry": Code("waiting", "nobody", ("wait",)),
    "reconciling": Code("waiting", "nobody", ("wait",)),
    "resource": Code("waiting", "nobody", ("wait",)),
    "halted": Code("waiting", "admin", ("lift",)),
    "outcome_review": Code("waiting", "owner", ("accept", "rewind", "fail"), held=True),
    "missing_data": Code("blocked", "owner", ("amend", "resume", "rewind", "fail"), held=True),
    "budget_exhausted": Code("blocked", "owner", ("amend", "fail")),
    "deadline_passed": Code("blocked", "owner", ("amend", "fail")),
    "tool_out_of_scope": Code("blocked", "owner", ("amend", "rewind", "fail")),
    "verifier_failed": Code("blocked", "owner", ("resume", "accept", "rewind", "fail"), held=True),
    "no_progress": Code("blocked", "owner", ("resume", "rewind", "fail"), held=True),
    "approval_expired": Code("blocked", "owner", ("resume", "fail")),
    "retries_exhausted": Code("blocked", "owner", ("resume", "fail")),
    "effect_uncertain": Code("blocked", "owner", ("resolve", "look_again")),
    "effect_conflict": Code("blocked", "owner", ("resolve", "resume", "rewind", "fail")),
    "dependency_changed": Code("blocked", "owner", ("rewind", "resume", "fail"), held=True),
    "quarantined": Code("blocked", "owner", ("migrate", "rewind", "cancel")),
    "agent_error": Code("blocked", "owner", ("resume", "rewind", "fail"), held=True),
}


@dataclass(frozen=True)
class Wait:
    """A reason to stop for now. `until` is when to look again unprompted; `about` holds ids and names for pages."""

    code: str
    detail: str
    until: datetime | None = None
    about: dict[str, Any] = field(default_factory=dict)

    @property
    def state(self) -> str:
        return CODES[self.code].state


def shown(code: str, detail: str, about: dict[str, Any]) -> dict[str, Any] | None:
    """A reason as the API and the pages give it. `about` may narrow the actions to those that apply."""
    if not code:
        return None
    known = CODES[code]
    return {"code": code, "detail": detail, "who": known.who, "actions": list(known.actions)} | about
