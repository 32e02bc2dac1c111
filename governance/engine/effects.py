"""Taking an effect that the agent has just asked for as far as it can go in this pass."""

from dataclasses import dataclass

import rienda
from approvals.actions import gate, proposals, requests
from governance.engine import boundaries, dependencies, exceptions, recovery, resuming, sending
from governance.engine.replay import Outcome, Replay, Unwind
from rienda.failures import Failure, classify
from runs import artifacts, intents, payloads, rows
from runs.actions import findings, holds, outcomes
from runs.actions.claims import DATABASE_AWAY
from runs.calls import ToolCall, within
from runs.changes import Change
from runs.connections import Connections, MissingConnection
from runs.intents import Intent
from runs.models import Effect
from runs.reasons import Wait


@dataclass(frozen=True)
class Asked:
    name: str
    tool: rienda.Tool
    digest: str
    why: str


@dataclass(frozen=True)
class _Look:
    """What the tool's own hooks said, just before a request for approval or a start."""

    seen: gate.Seen
    objection: str | None = None
    failure: Failure | None = None


def propose(replay: Replay, asked: Asked, intent: Intent) -> Outcome | Wait:
    """A new proposal, or one in place of another. If authority holds, it is recorded and started in one commit."""
    if replay.verifying:
        raise rienda.DefinitionError(f"A verifier only reads, and {asked.tool.name} is an effect.")
    return _drive(replay, asked, _attempt(replay, asked, intent, replay.connections))


def restate(replay: Replay, asked: Asked) -> Outcome | Wait:
    """The agent asks again for an effect that is on the record."""
    effect = replay.effects[asked.name]
    if problem := proposals.clash(effect, asked.digest):
        about = {"effect": effect.pk, "asked": asked.digest, "actions": ["resume", "rewind", "fail"]}
        if replay.unproven:
            replay.quarantine()
        return Wait("effect_conflict", f"{problem} Resume to give the agent that effect's outcome.", about=about)
    replay.replayed(asked.name)
    if replay.unproven and not effect.settled:
        return Wait(
            "quarantined", "The agent's code changed under the same version, and waits where it did not before."
        )
    if effect.kept and not replay.unproven:
        replay.go_on(lambda change: proposals.replayed(change, rows.get(Effect, effect.pk)))
        effect.kept = False
    if effect.settled:
        return _outcome(effect)
    replay.before_new_work()
    # A decision clears the reason, and then there is no need to ask the gate whether a look is worth taking.
    if effect.state == "proposed" and not effect.reason_code:
        return _drive(replay, asked, gate.Verdict(effect, look=True))
    return _drive(replay, asked, _ask_gate(replay, effect))


def _drive(replay: Replay, asked: Asked, verdict: gate.Verdict | Wait) -> Outcome | Wait:
    while not isinstance(verdict, Wait):
        effect = replay.effects[asked.name] = verdict.effect
        if verdict.attempt is not None:
            effect = sending.send(replay, asked.tool, effect, verdict.attempt, replay.connections)
            if effect.state == "uncertain":
                effect = recovery.recover(replay.claim, effect, replay.code.agent.tools)
            replay.effects[asked.name] = effect
            if effect.state == "succeeded":
                dependencies.follow_own_effects(replay, dependencies.names(replay))
        if effect.settled:
            return _outcome(effect)
        if not verdict.look:
            if effect.wait is None:
                raise Unwind
            return effect.wait
        replay.before_new_work()
        verdict = _look_and_attempt(replay, asked, effect)
    return verdict


def _ask_gate(replay: Replay, effect: Effect) -> gate.Verdict:
    def work(change: Change) -> gate.Verdict:
        if not replay.current(change.run):
            raise Unwind
        return gate.advance(change, rows.get(Effect, effect.pk), None)

    return replay.write(work, gate=True)


def _look_and_attempt(replay: Replay, asked: Asked, effect: Effect) -> gate.Verdict | Wait:
    """With the effect's own arguments, which a reviewer may have edited."""
    connections = replay.connections = Connections()
    call = ToolCall(effect.key, effect.attempt, connections)
    intent = intents.build(asked.tool, call, effect.arguments, connections)
    return _attempt(replay, asked, intent, connections, effect)


def _attempt(
    replay: Replay, asked: Asked, intent: Intent, connections: Connections, known: Effect | None = None
) -> gate.Verdict | Wait:
    for artifact in intents.artifacts_in(intent.arguments):
        if fault := artifacts.fault(artifact["sha256"]):
            return resuming.lost_artifact(artifact["sha256"], f"The artifact {artifact['name']} {fault}.")
    resend = known is not None and known.unresolved
    call = ToolCall(intents.key(replay.run, asked.name), known.attempt if known else 0, connections)
    look = _Look(gate.Seen()) if resend else _look(asked.tool, call, intent)

    def work(change: Change) -> gate.Verdict:
        if known is None:
            effect, _ = proposals.propose(change, asked.name, intent, asked_digest=asked.digest, why=asked.why)
        else:
            effect = rows.get(Effect, known.pk)
            if (effect.digest, effect.state, effect.attempt) != (known.digest, known.state, known.attempt):
                # A reviewer edited it, or someone settled it, while we looked.
                return gate.advance(change, effect, None)
            proposals.refresh(change, effect, intent)
        if resend and intent.digest != effect.digest:
            findings.without_proof(change, effect, "Its destination or schema has changed since.", resend=False)
        elif look.objection is not None:
            proposals.refuse(change, effect, look.objection)
        elif look.failure is not None and effect.state == "proposed":
            _could_not_look(change, effect, look.failure)
        return gate.advance(change, effect, look.seen)

    boundaries.reached("before_call", replay.run_id, asked.name)
    return replay.go_on(work, gate=True)


def _look(tool: rienda.Tool, call: ToolCall, intent: Intent) -> _Look:
    try:
        if "check" in tool.hooks and (
            objection := within(tool, call, lambda: intents.refusal(tool, call, intent.arguments))
        ):
            return _Look(gate.Seen(), objection=objection)
        if "observe" not in tool.hooks:
            return _Look(gate.Seen())
        turns = holds.turns(intent.resources)
        observed = within(tool, call, lambda: tool.ask("observe", intent.arguments, call=call))
    except (*DATABASE_AWAY, MissingConnection):
        raise
    except Exception as error:
        return _Look(gate.Seen(), failure=classify(error, tool.not_applied))
    return _Look(gate.Seen(payloads.plain(observed), turns))


def _could_not_look(change: Change, effect: Effect, failure: Failure) -> None:
    if failure.cause == "invalid_input":
        requests.close_all(change, "withdrawn", payloads.sentence(failure.message, 500), effect=effect)
        outcomes.fail(change, effect, failure)
    else:
        outcomes.retry(change, effect, failure)


def _outcome(effect: Effect) -> Outcome:
    if effect.state == "succeeded":
        return Outcome(payloads.load(effect.stored_result))
    return Outcome(
        error=exceptions.rebuild(effect.error) if effect.state == "failed" else rienda.Denied(effect.error["reason"])
    )
