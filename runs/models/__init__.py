from runs.models.agents import ROLES, Agent, Connection, Definition, Worker
from runs.models.audit import Event, Notice, Receipt
from runs.models.effects import Attempt, Effect, Resource
from runs.models.roles import AgentGroupRole, AgentUserRole, RunGroupRole, RunUserRole
from runs.models.runs import Artifact, Charge, Checkpoint, Evidence, Run, Step

__all__ = [
    "ROLES",
    "Agent",
    "AgentGroupRole",
    "AgentUserRole",
    "Artifact",
    "Attempt",
    "Charge",
    "Checkpoint",
    "Connection",
    "Definition",
    "Effect",
    "Event",
    "Evidence",
    "Notice",
    "Receipt",
    "Resource",
    "Run",
    "RunGroupRole",
    "RunUserRole",
    "Step",
    "Worker",
]
