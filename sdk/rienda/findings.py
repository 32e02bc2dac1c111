"""The four answers of a tool's `reconcile` to "did this effect happen?"."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Found:
    """It happened, and this is what the tool would have returned."""

    result: Any = None


@dataclass(frozen=True)
class Absent:
    """The target has no trace of it, and would have one if it had happened."""


@dataclass(frozen=True)
class Differs:
    """Something is there, but not what was intended."""

    observed: Any = None


@dataclass(frozen=True)
class CannotTell:
    """The target gives no proof either way."""

    why: str = ""


Finding = Found | Absent | Differs | CannotTell
