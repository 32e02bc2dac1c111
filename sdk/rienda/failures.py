"""An exception from a tool, as a normalised cause and whether the effect certainly did not apply."""

import math
from dataclasses import dataclass

from rienda import canonical
from rienda.errors import Cause, NotApplied

TRANSIENT = frozenset({"timeout", "unavailable", "rate_limited"})

_BY_STATUS: dict[int, Cause] = {
    401: "unauthorized",
    403: "unauthorized",
    408: "timeout",
    409: "conflict",
    412: "conflict",
}
# Matched against class names, so that any HTTP or database library is understood without importing it.
_BY_NAME = {
    "Timeout": "timeout",
    "RateLimit": "rate_limited",
    "Connect": "unavailable",
    "Disconnected": "unavailable",
    "TransportError": "unavailable",
    "URLError": "unavailable",
    "gaierror": "unavailable",
    "PermissionError": "unauthorized",
    "Authentication": "unauthorized",
}


@dataclass(frozen=True)
class Failure:
    cause: str
    message: str
    certain: bool = False
    retry_after: float | None = None


def cause_of_status(status: int) -> Cause:
    """The cause that an HTTP error status stands for. It does not say whether anything changed."""
    if status == 429:
        return "rate_limited"
    return _BY_STATUS.get(status) or ("unavailable" if status >= 500 else "invalid_input")


def classify(error: BaseException, not_applied: tuple[type[BaseException], ...] = ()) -> Failure:
    if isinstance(error, NotApplied):
        wish = error.retry_after
        wait = float(wish) if isinstance(wish, int | float) and math.isfinite(wish) and wish >= 0 else None
        return Failure(error.cause, canonical.storable(str(error.message)), True, wait)
    certain = isinstance(error, not_applied)
    return Failure(_cause(error) or ("invalid_input" if certain else "bug"), describe(error), certain)


def describe(error: BaseException) -> str:
    return canonical.storable(f"{type(error).__name__}: {error}".removesuffix(": "))


def _cause(error: BaseException) -> str | None:
    response = getattr(error, "response", None)
    for status in (getattr(error, "status_code", 0), getattr(response, "status_code", 0), getattr(error, "status", 0)):
        if isinstance(status, int) and 400 <= status < 600:
            return cause_of_status(status)
    names = [kind.__name__ for kind in type(error).__mro__]
    return next((cause for word, cause in _BY_NAME.items() if any(word in name for name in names)), None)
