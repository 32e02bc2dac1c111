"""Recording what an MCP client asks for. The protocol has no idempotency key, so a call is known by its content."""

from typing import Any

import rienda
from governance.external.actions.contact import hearing, own_run
from governance.external.gateway.agent import FINISH
from governance.external.models import GatewayCall
from rienda.errors import InvalidArguments
from runs import intents, limits, payloads
from runs.actors import Actor
from runs.changes import Change
from runs.connections import learn_secrets
from runs.models import Run
from runs.refusals import Conflict, Invalid

# Of one run, so that a client in a loop cannot give every pass more and more to do.
MOST_CALLS = 10_000


def ask(
    run_id: int, tool: str, arguments: dict[str, Any], schema: dict[str, Any], *, actor: Actor
) -> tuple[GatewayCall, bool]:
    """The call, and whether it is new. The same tool and arguments join the latest such call, however it ended:
    nothing tells a retry whose answer was lost from a wish to do it again."""
    run = own_run(run_id, actor, "gateway")
    learn_secrets()
    try:
        intents.validate(run, rienda.Tool(dict, name=tool, schema=schema), arguments)
    except InvalidArguments as error:
        raise Invalid("invalid_arguments", payloads.sentence(error)) from None
    digest = intents.asked_digest(tool, arguments)
    with hearing(run, actor) as change:
        earlier = run.gateway_calls.filter(digest=digest).order_by("number").last()
        if earlier is not None and not earlier.answered:
            return earlier, False
        return _add(change, tool=tool, arguments=arguments, digest=digest), True


def repeat(run_id: int, number: int, *, actor: Actor) -> tuple[GatewayCall, bool]:
    """Make a call again, as a new one. Each call is repeated once, so this too is safe to retry."""
    run = own_run(run_id, actor, "gateway")
    with hearing(run, actor) as change:
        first = numbered(run, number)
        if again := run.gateway_calls.filter(repeats=number).first():
            return again, False
        effect = run.effects.filter(name=first.name).first()
        if not (effect.settled if effect else run.steps.filter(name=first.name, state__in=["done", "failed"]).exists()):
            raise Conflict(
                "not_finished", f"Call {number} has no outcome yet, so it cannot be repeated.", advice="wait"
            )
        return _add(change, tool=first.tool, arguments=first.arguments, digest=first.digest, repeats=number), True


def numbered(run: Run, number: int) -> GatewayCall:
    call = run.gateway_calls.filter(number=number).first() if 0 < number <= MOST_CALLS + 1 else None
    if call is None:
        raise Invalid("no_such_call", f"This run has no call {number}.")
    return call


def note_answered(call: GatewayCall) -> None:
    """For a read only. If the answer is lost after all, the retry merely reads again."""
    GatewayCall.objects.filter(pk=call.pk).update(answered=True)


def _add(change: Change, *, tool: str, **fields: Any) -> GatewayCall:
    change.require_live()
    run = change.run
    last = run.gateway_calls.order_by("number").defer("arguments").last()
    if last is not None and last.tool == FINISH:
        raise Conflict("run_returned", "The work of this run has been finished, so it takes no more calls.")
    number = last.number + 1 if last else 1
    if tool != FINISH:
        if wait := limits.out_of_scope(run, tool, None):
            raise Invalid("unknown_tool", wait.detail)
        if number > MOST_CALLS:
            raise Conflict("too_many_calls", f"A run takes at most {MOST_CALLS:,} calls. Its owner can start another.")
    call = GatewayCall.objects.create(run=run, number=number, tool=tool, **fields)
    change.record("call.requested", name=call.name, digest=call.digest, tool=None if tool == FINISH else tool)
    change.wake()
    return call
