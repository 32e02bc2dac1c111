"""What tools raise, what agents catch, and what agents raise."""

from typing import Any, Literal, get_args

Cause = Literal["timeout", "unavailable", "rate_limited", "invalid_input", "conflict", "unauthorized", "bug"]
CAUSES: tuple[str, ...] = get_args(Cause)


class RiendaError(Exception):
    """The base of every error that Rienda defines."""


class DefinitionError(RiendaError):
    """A tool or an agent is declared or used in a way that cannot work."""


class UnfitValue(RiendaError, ValueError):
    """A value cannot be stored and read back unchanged."""


class InvalidArguments(RiendaError, ValueError):
    """Arguments do not fit a tool, or an input does not fit an agent."""


class ArtifactDamaged(RiendaError):
    """An artifact is missing, or no longer has its hash."""


class NotApplied(RiendaError):
    """Raised by a tool that knows that nothing changed. `retry_after` is the target's own wish, in seconds."""

    def __init__(self, cause: Cause, message: str = "", *, retry_after: float | None = None) -> None:
        if cause not in CAUSES:
            raise DefinitionError(f"{cause!r} is not a cause. Use one of: {', '.join(CAUSES)}.")
        super().__init__(message or cause)
        self.cause, self.message, self.retry_after = cause, message or cause, retry_after


class Denied(RiendaError):
    """Raised to an agent: a reviewer, the policy or the tool's check refused the call."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class ToolFailed(RiendaError):
    """Raised to an agent: the call failed and changed nothing."""

    def __init__(self, cause: str, message: str = "") -> None:
        super().__init__(message or cause)
        self.cause, self.message = cause, message or cause


class StepFailed(RiendaError):
    """Stands in for a step's exception whose class cannot be found again on replay."""


class Blocked(RiendaError):
    """Raised by an agent that cannot go on until a person helps. All its work is kept."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(detail or code)
        self.code, self.detail = code, detail or code


class GiveUp(RiendaError):
    """Raised by an agent to end its run as failed."""

    def __init__(self, detail: str = "") -> None:
        super().__init__(detail)
        self.detail = detail


class Unreachable(RiendaError):
    """Raised by a client: Rienda did not answer, however often it was asked. Nothing starts without its answer."""


class Refused(RiendaError):
    """Raised by a client: Rienda refused a request. `advice` is "wait", "ask_again" or "stop"."""

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status: int = problem["status"]
        self.code: str = problem["code"]
        self.advice: str = problem.get("advice", "stop")

    def __str__(self) -> str:
        return str(self.problem["detail"])


class Waiting(RiendaError):
    """Raised by a client: the call cannot go on yet. Make the same call later. `url` is the page that says why."""

    def __init__(self, code: str, detail: str, who: str, url: str, effect: int | None = None) -> None:
        super().__init__(code, detail, who, url, effect)
        self.code, self.detail, self.who, self.url, self.effect = code, detail, who, url, effect

    def __str__(self) -> str:
        return f"{self.detail} {self.url}"

    def facts(self) -> dict[str, Any]:
        return {"code": self.code, "detail": self.detail, "who": self.who, "url": self.url, "effect": self.effect}
