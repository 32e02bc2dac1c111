"""Write agents and tools that people can oversee."""

from typing import TYPE_CHECKING, Any

from rienda.agents import Agent, agent
from rienda.artifacts import Artifact
from rienda.contracts import Budget, Contract, Stop
from rienda.errors import (
    ArtifactDamaged,
    Blocked,
    DefinitionError,
    Denied,
    GiveUp,
    NotApplied,
    Refused,
    RiendaError,
    StepFailed,
    ToolFailed,
    Unreachable,
    Waiting,
)
from rienda.findings import Absent, CannotTell, Differs, Finding, Found
from rienda.protocols import Call, Connection, EffectRecord, Handle, Run
from rienda.tools import Tool, tool

if TYPE_CHECKING:
    from rienda.client import AsyncClient, AsyncExternalRun, Client, ExternalRun

__all__ = [
    "Absent",
    "Agent",
    "Artifact",
    "ArtifactDamaged",
    "AsyncClient",
    "AsyncExternalRun",
    "Blocked",
    "Budget",
    "Call",
    "CannotTell",
    "Client",
    "Connection",
    "Contract",
    "DefinitionError",
    "Denied",
    "Differs",
    "EffectRecord",
    "ExternalRun",
    "Finding",
    "Found",
    "GiveUp",
    "Handle",
    "NotApplied",
    "Refused",
    "RiendaError",
    "Run",
    "StepFailed",
    "Stop",
    "Tool",
    "ToolFailed",
    "Unreachable",
    "Waiting",
    "agent",
    "tool",
]


def __getattr__(name: str) -> Any:
    """The client is imported on first use, so that hosted agents and commands do not pay for an HTTP library."""
    if name not in __all__:
        raise AttributeError(f"module 'rienda' has no attribute {name!r}")
    from rienda import client

    return getattr(client, name)
