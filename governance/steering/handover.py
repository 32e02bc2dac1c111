"""The authority that a contract would hand over, tool by tool."""

from dataclasses import dataclass

from approvals.actions import leases
from approvals.policy import Policy
from governance.steering.contract_form import ContractForm
from runs import resources
from runs.models import Definition
from runs.refusals import Refusal, shaped


@dataclass(frozen=True)
class Grant:
    tool: str
    risk: str
    denied: bool
    # The policy's rules that may decide a call otherwise than its risk would.
    rules: list[str]
    lease: leases.Terms | None
    quorum: int


@dataclass(frozen=True)
class Handover:
    grants: list[Grant]
    ceiling_seconds: int
    # Why the form's tools, resources or lease cannot be read yet.
    problem: str = ""


def of(form: ContractForm, definition: Definition, policy: Policy) -> Handover:
    """As the form stands, whatever else is wrong with it."""
    tools, covered, seconds = form.initial["tools"], form.initial["resources"].split("\n"), None
    if form.is_bound:
        if faulty := [form[name] for name in ("tools", "resources", "lease_seconds") if name in form.errors]:
            return Handover([], 0, f"{faulty[0].label}: {faulty[0].errors[0]}")
        tools, covered, seconds = (form.cleaned_data[name] for name in ("tools", "resources", "lease_seconds"))
    elif length := form.initial.get("lease_seconds"):
        seconds = int(length.total_seconds())
    try:
        covered = shaped(leases.Terms, {"tools": ["any"], "resources": covered}).resources or policy.resources
    except Refusal as refusal:
        return Handover([], 0, str(refusal))
    grants = []
    for tool in (name for name in definition.spec["tools"] if name in tools):
        risk = policy.risk(tool, definition.spec["tools"][tool]["risk"])
        rules = [rule.name for rule in policy.rules if resources.wildcard(rule.tool, tool)]
        lease = None if risk == "read" else leases.first_terms(tool, covered, seconds, policy)
        own = policy.tools.get(tool)
        grants.append(Grant(tool, risk, policy.denies(tool), rules, lease, (own and own.quorum) or policy.quorum))
    grants.sort(key=lambda grant: ("high", "low", "read").index(grant.risk))
    return Handover(grants, policy.lease_ceiling_seconds)
