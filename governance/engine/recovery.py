"""Looking before repeating: what a worker does about each effect whose outcome is not known."""

from collections.abc import Callable, Mapping

import rienda
from rienda.failures import classify
from runs import clock, intents
from runs.actions import findings, outcomes
from runs.actions.claims import Claim
from runs.calls import ToolCall, within
from runs.changes import Change
from runs.connections import Connections
from runs.models import Effect


def recover(claim: Claim, effect: Effect, tools: Mapping[str, rienda.Tool]) -> Effect:
    """Take the next step that is due, and give the effect as it then stands. Looking needs no authority."""

    def write(work: Callable[[Change, Effect], None]) -> Effect:
        def on_the_same_attempt(change: Change) -> Effect:
            locked = Effect.objects.get(pk=effect.pk)
            if (locked.state, locked.attempt) == (effect.state, effect.attempt):
                work(change, locked)
            return locked

        return claim.write(on_the_same_attempt)

    if effect.state == "started":
        effect = write(_give_up_on_silence)
    due = effect.due_at <= claim.now() if effect.due_at else not effect.stuck
    if effect.state not in ("uncertain", "conflict") or effect.resend or not due:
        return effect
    tool = tools.get(effect.tool)
    if tool is None:
        why = "No worker has the tool's code to look it up."
        return write(lambda change, locked: findings.without_proof(change, locked, why, resend=False))
    connections = Connections()
    call = ToolCall(effect.key, effect.attempt, connections, effect.observed)
    if not _same_destination(tool, call, effect, connections):
        why = "Its destination has changed since, so asking there would prove nothing."
        return write(lambda change, locked: findings.without_proof(change, locked, why, resend=False))
    if "reconcile" not in tool.hooks:
        return write(
            lambda change, locked: findings.without_proof(change, locked, f"The tool {tool.name} has no look-up.")
        )
    began = clock.now()
    answer: findings.Answer
    try:
        finding = within(tool, call, lambda: tool.ask("reconcile", effect.arguments, call=call))
        answer = findings.answer_of(effect.name, finding)
    except Exception as error:
        answer = classify(error)
    return write(lambda change, locked: findings.record(change, locked, effect.attempt, answer, began))


def _give_up_on_silence(change: Change, effect: Effect) -> None:
    """A worker's own attempt is never open between its calls."""
    outcomes.abandon(change, effect, change.now, "Its worker did not record an outcome.")


def _same_destination(tool: rienda.Tool, call: ToolCall, effect: Effect, connections: Connections) -> bool:
    try:
        return bool(intents.destination(tool, call, effect.arguments, connections) == effect.intent["destination"])
    except Exception:
        return False
