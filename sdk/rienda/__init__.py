"""Write agents and tools that people can oversee."""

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
    RiendaError,
    StepFailed,
    ToolFailed,
)
from rienda.findings import Absent, CannotTell, Differs, Finding, Found
from rienda.protocols import Call, Connection, EffectRecord, Handle, Run
from rienda.tools import Tool, tool

__all__ = [
    "Absent",
    "Agent",
    "Artifact",
    "ArtifactDamaged",
    "Blocked",
    "Budget",
    "Call",
    "CannotTell",
    "Connection",
    "Contract",
    "DefinitionError",
    "Denied",
    "Differs",
    "EffectRecord",
    "Finding",
    "Found",
    "GiveUp",
    "Handle",
    "NotApplied",
    "RiendaError",
    "Run",
    "StepFailed",
    "Stop",
    "Tool",
    "ToolFailed",
    "agent",
    "tool",
]
