"""`run.call`: finding out whether a tool call is a replay, a mistake, a read or an effect."""

from typing import Any

import rienda
from approvals import halts
from approvals.actions import policies
from governance.engine import effects, steps
from governance.engine.replay import Outcome, Replay
from rienda.errors import InvalidArguments
from rienda.failures import Failure
from runs import intents, limits, rows
from runs.calls import ToolCall, within
from runs.connections import Connections
from runs.intents import Intent
from runs.models import Step
from runs.reasons import Wait


def call(replay: Replay, name: str, given: rienda.Tool, arguments: dict[str, Any]) -> Outcome | Wait:
    if not isinstance(given, rienda.Tool):
        raise rienda.DefinitionError(f"run.call takes a @tool, and {given!r} is not one. For a function, use run.step.")
    # The agent's own list decides what a name means, since recovery has nothing else to go by.
    tool = replay.code.agent.tools.get(given.name)
    if tool is None:
        detail = f"{given.name} is not among the agent's tools, so no contract can include it."
        return Wait("tool_out_of_scope", detail, about={"tool": given.name, "actions": ["migrate", "rewind", "fail"]})
    asked = effects.Asked(name, tool, intents.asked_digest(tool.name, arguments), given.why)
    effect = replay.effects.get(name)
    if effect is not None and (effect.attempt or effect.matches(asked.digest)):
        return effects.restate(replay, asked)
    draft = rows.new(Step, name=name, kind="read", tool=tool.name, inputs=steps.digests(arguments))
    old = steps.stored(replay, draft)
    if old is not None and (known := steps.outcome(replay, old, tool.handling.retries)):
        return known
    replay.before_new_work()
    if wait := limits.out_of_scope(replay.run, tool.name, None):
        return wait
    connections = replay.connections = Connections()
    tool_call = ToolCall(intents.key(replay.run, name), (old.tries if old else 0) + 1, connections)
    try:
        intent = intents.build(tool, tool_call, intents.validate(replay.run, tool, arguments), connections)
    except InvalidArguments as error:
        return _refused(replay, draft, "invalid_input", str(error))
    if tool.risk != "read":
        return effects.propose(replay, asked, intent)
    return _read(replay, asked, draft, intent, tool_call)


def _read(replay: Replay, asked: effects.Asked, draft: Step, intent: Intent, call: ToolCall) -> Outcome | Wait:
    run, tool = replay.run, asked.tool
    policy = policies.current(run.agent_id).policy
    ruling = policy.judge(tool.name, "read", intent.arguments, intent.resources, intent.amount, intent.currency)
    draft.arguments, draft.resources = intent.arguments, intent.resources
    if ruling.outcome == "deny":
        return _refused(replay, draft, "denied", ruling.why)
    if ruling.risk != "read" or ruling.outcome == "review":
        return effects.propose(replay, asked, intent)
    if wait := limits.out_of_scope(run, tool.name, intent.resources or None) or halts.obstacle(run, tool.name):
        return wait
    if "check" in tool.hooks and (
        objection := within(tool, call, lambda: intents.refusal(tool, call, intent.arguments))
    ):
        return _refused(replay, draft, "denied", objection)
    return steps.run_read(replay, draft, tool, call)


def _refused(replay: Replay, draft: Step, cause: str, message: str) -> Outcome | Wait:
    """It counts as a step, or an agent that keeps making the same mistake would never meet its budget."""
    return steps.admit(replay) or steps.failed(replay, draft, Failure(cause, message), 0)
