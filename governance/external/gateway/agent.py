"""The function that a worker runs for a gateway agent: it makes the calls that the client has asked for."""

from contextlib import suppress
from typing import Any

from pydantic import Field

import rienda
from governance.builtin.definitions import chosen
from governance.engine.hosted import HostedRun
from governance.engine.replay import Idle, Replay, Unwind
from governance.external.models import GatewayCall
from rienda.contracts import Closed
from runs import limits
from runs.changes import Change

OUTCOME, REPEAT, CHECKPOINT, FINISH = (f"rienda_{verb}" for verb in ("outcome", "repeat", "checkpoint", "finish"))
OWN_TOOLS = frozenset({OUTCOME, REPEAT, CHECKPOINT, FINISH})


class Config(Closed):
    description: str = Field("", max_length=500)
    # As for the built-in agent: "connection/NAME/TOOL", or "agent/NAME/TOOL" for a tool of a hosted agent.
    tools: list[str] = Field([], max_length=500)


def build(name: str, config: Config, version: str) -> rienda.Agent:
    tools = [tool for tool in chosen(config.tools).values() if tool]
    return rienda.Agent(
        _serve, name=name, version=version, description=config.description, tools=tools, schema={"type": "object"}
    )


def _serve(run: HostedRun, /, **_input: Any) -> dict[str, Any]:
    replay, handles = run.replay, []
    at_rest = replay.run.state == "running" and all(effect.settled for effect in replay.effects.values())
    if at_rest and not replay.claim.recovered:
        replay.checked = None  # It was only idle, so there is no resumption to record.
    for call in run.guarded(lambda: _open_calls(replay)):
        if call.tool == FINISH:
            return dict(call.arguments)
        # An owner may have moved the run to a version without the tool. The client is told when it asks.
        if tool := replay.code.agent.tools.get(call.tool):
            handles.append(run.propose(call.name, tool, **call.arguments))
    for handle in handles:
        with suppress(rienda.Denied, rienda.ToolFailed):
            handle.result()
    run.guarded(lambda: _rest(replay))
    run.stop(Idle())


def _open_calls(replay: Replay) -> list[GatewayCall]:
    def settled(name: str) -> bool:
        if name in replay.effects:
            return replay.effects[name].settled
        return name in replay.steps and replay.steps[name].state in ("done", "failed")

    calls = GatewayCall.objects.filter(run_id=replay.run_id).order_by("number")
    return list(calls.filter(pk__in=[call.pk for call in calls.only("number") if not settled(call.name)]))


def _rest(replay: Replay) -> None:
    def wake_at_deadline(change: Change) -> None:
        change.wake(deadline)

    if wait := limits.obstacle(replay.run, replay.claim.now()):
        raise Unwind(wait)
    replay.show_running()
    if (deadline := replay.run.contract.deadline) is not None:
        replay.write(wake_at_deadline)
