"""An agent's policy: today's, a new version, and what a new version would have decided."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef, Q

from approvals import policy_file
from approvals.models import PolicyVersion
from approvals.policy import Policy, Ruling
from runs import access, rows
from runs.actors import Actor
from runs.changes import changing_deployment, wake_runs
from runs.models import Agent, Effect
from runs.refusals import Conflict

PREVIEWED = 200


@dataclass(frozen=True)
class Current:
    """Version 0 is the default, for an agent whose policy was never saved."""

    version: int
    policy: Policy


@dataclass(frozen=True)
class Difference:
    effect: Effect
    before: Ruling
    after: Ruling


_DEFAULT = Current(0, Policy())


def current(agent_id: int) -> Current:
    latest = rows.first(PolicyVersion, "agent_id = %s ORDER BY version DESC", agent_id)
    return Current(latest.version, Policy.model_validate(latest.document)) if latest else _DEFAULT


def current_of(agent_ids: set[int]) -> dict[int, Current]:
    later = PolicyVersion.objects.filter(agent_id=OuterRef("agent_id"), version__gt=OuterRef("version"))
    latest = PolicyVersion.objects.filter(~Exists(later), agent_id__in=agent_ids)
    saved = {row.agent_id: Current(row.version, Policy.model_validate(row.document)) for row in latest}
    return dict.fromkeys(agent_ids, _DEFAULT) | saved


def judge(policy: Policy, effect: Effect) -> Ruling:
    intent = effect.intent
    declared = effect.handling["risk"]
    return policy.judge(effect.tool, declared, intent["arguments"], intent["resources"], effect.amount, effect.currency)


def save(agent: Agent, policy: Policy, *, actor: Actor, based_on: int | None = None) -> Current:
    """`policy` comes from `policy_file`. `based_on` is the version that was edited, so that no edit is overwritten."""
    document = policy_file.document(policy)
    with changing_deployment(actor) as record:
        access.require(actor, agent, "admin")
        before = current(agent.pk)
        if before.version and policy_file.document(before.policy) == document:
            return before
        if based_on not in (None, before.version):
            raise Conflict("stale_policy", f"Someone saved version {before.version} of this policy since you read it.")
        version = before.version + 1
        PolicyVersion.objects.create(
            agent=agent, version=version, document=document, by=str(actor), created_at=record.now
        )
        record.record("policy.saved", agent=agent, version=version, policy=document)
        # A claimed run may have asked the gate already, and be about to wait.
        waiting = Q(reason_code__in=["approval", "lease", "effect_uncertain"]) | Q(claim_expires_at__isnull=False)
        wake_runs(agent.runs.filter(waiting), record.now)
    return Current(version, policy)


def preview(agent: Agent, policy: Policy, *, actor: Actor) -> tuple[int, list[Difference]]:
    """How many of the agent's latest effects were compared, and those that today's policy decides differently."""
    access.require(actor, agent, "admin")
    today = current(agent.pk).policy
    latest = list(Effect.objects.filter(run__agent=agent, run__pruned_at=None).order_by("-pk")[:PREVIEWED])
    both = [Difference(effect, judge(today, effect), judge(policy, effect)) for effect in latest]
    return len(latest), [each for each in both if _decision(each.before) != _decision(each.after)]


def _decision(ruling: Ruling) -> tuple[object, ...]:
    return (ruling.outcome, ruling.quorum, ruling.self_approval) if ruling.outcome == "review" else (ruling.outcome,)
