"""A reviewer changes an effect's arguments. They are validated again, and the votes so far no longer count."""

from typing import Any

from approvals import cards
from approvals.actions import policies, requests
from approvals.models import Approval
from approvals.policy import Policy
from rienda.errors import InvalidArguments
from rienda.failures import describe
from runs import intents, limits, payloads, registry, specs
from runs.actions import effects
from runs.calls import ToolCall, within
from runs.changes import Change, update
from runs.connections import Connections
from runs.intents import Intent
from runs.refusals import Conflict, Invalid


def prepare(approval: Approval, arguments: dict[str, Any]) -> Intent:
    """It runs the tool's own functions, so call it before the change."""
    run, effect = approval.run, approval.effect
    code = registry.code_of(run)
    tool = code and code.agent.tools.get(effect.tool)
    if not tool or specs.bare(tool.schema) != specs.bare(
        run.definition.spec["tools"].get(effect.tool, {}).get("schema")
    ):
        raise Conflict("cannot_edit", "This server does not have the tool's code, so it cannot check edited arguments.")
    connections = Connections()
    call = ToolCall(effect.key, effect.attempt, connections)
    try:
        validated = intents.validate(run, tool, arguments)
        intent: Intent = within(tool, call, lambda: intents.build(tool, call, validated, connections))
        objection = within(tool, call, lambda: intents.refusal(tool, call, validated))
    except InvalidArguments as error:
        raise Invalid("invalid_arguments", payloads.sentence(error), "arguments") from None
    except Exception as error:
        raise Conflict(
            "cannot_edit", f"The edit could not be checked: {payloads.sentence(describe(error), 500)}"
        ) from None
    if objection:
        raise Invalid("invalid_arguments", objection, "arguments")
    return intent


def apply(change: Change, approval: Approval, intent: Intent, policy: Policy) -> None:
    """The card keeps the state that was observed. If the new arguments see another, the gate asks again."""
    effect = approval.effect
    if effect.attempt:
        raise Conflict("cannot_edit", "The effect has been attempted, so its arguments can no longer change.")
    if wait := limits.out_of_scope(change.run, intent.tool, intent.resources):
        raise Invalid("invalid_arguments", wait.detail, "arguments")
    if not effect.edited:
        update(effect, edited=True, asked=effect.arguments)
    effects.rewrite(change, effect, intent, "effect.edited")
    ruling = policies.judge(policy, effect)
    if ruling.outcome == "deny":
        raise Invalid("invalid_arguments", ruling.why, "arguments")
    approval.votes.update(counts=False)
    card = cards.make(change.run, effect, ruling, again=approval.card["again"], edited_by=change.actor.name)
    update(approval, card=card, rule=ruling.rule, checkpoint_id=card["checkpoint"])
    requests.note(change, approval, "approval.edited", digest=effect.digest)
    change.wake()
