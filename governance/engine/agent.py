"""Calling an agent's function from the top, and closing the run when it returns."""

from typing import Any

import rienda
from approvals.actions import ending
from governance.engine.hosted import HostedRun, wait_for
from governance.engine.replay import Replay, Unwind
from rienda.errors import InvalidArguments
from rienda.failures import describe
from rienda.loop import resolve
from runs import payloads
from runs.actions import findings
from runs.actions.claims import ClaimLost
from runs.changes import Change
from runs.models import Effect
from runs.reasons import Wait


def play(replay: Replay) -> None:
    """Returns if the run has ended or waits for its owner's review. Otherwise it raises `Unwind`."""
    run = HostedRun(replay)
    undone = replay.run.undoes
    try:
        try:
            value = _undo(run, undone) if undone else replay.code.agent.function(run, **_input(replay))
        finally:
            if run.stopped is not None:
                raise run.stopped
        result = payloads.exact("result", value)
        run.guarded(lambda: _wind_down(replay))
        verdict = True if undone else _verify(run, payloads.load(result.stored))
    except (Unwind, ClaimLost):
        raise
    except BaseException as error:
        if replay.unproven:
            replay.quarantine()
        if not isinstance(error, rienda.GiveUp):
            raise Unwind(wait_for(error)) from error
        reason = payloads.sentence(error.detail, 2000) or "The agent gave up."
        replay.go_on(lambda change: ending.end(change, "failed", reason))
    else:
        replay.go_on(lambda change: ending.conclude(change, result, verdict))


def _input(replay: Replay) -> dict[str, Any]:
    try:
        return replay.code.agent.parameters.revive(replay.run.contract.input)
    except InvalidArguments as error:
        raise rienda.Blocked("missing_data", f"The input does not fit the agent. {error}") from None


def _undo(run: HostedRun, effect: Effect) -> Any:
    tool = run.replay.code.agent.tools[f"{effect.tool}.undo"].options(why=run.replay.run.objective)
    try:
        return run.call(
            "undo", tool, arguments=effect.arguments, result=payloads.plain(payloads.load(effect.stored_result))
        )
    except (rienda.Denied, rienda.ToolFailed) as error:
        raise rienda.GiveUp(str(error)) from None


def _wind_down(replay: Replay) -> None:
    """A run cannot finish while any of its effects is unresolved."""
    if replay.unproven:
        replay.quarantine()

    def give_up_resending(change: Change) -> list[Effect]:
        unresolved = ending.unresolved(change.run)
        for effect in unresolved:
            if effect.resend and effect.name not in replay.named:
                findings.without_proof(change, effect, "The agent no longer asks for it.", resend=False)
        return unresolved

    if ending.unresolved(replay.run) and (unresolved := replay.write(give_up_resending)):
        raise Unwind(unresolved[0].wait or Wait("reconciling", "An effect is not resolved yet.", replay.claim.now()))


def _verify(run: HostedRun, result: Any) -> bool | str | None:
    verifier = run.replay.code.agent.verifier
    if verifier is None:
        return None
    run.replay.verifying = True
    try:
        verdict = resolve(verifier(run, result))
    except (rienda.Blocked, rienda.GiveUp):
        raise
    except Exception as error:
        verdict = f"The verifier raised {describe(error)}"
    finally:
        if run.stopped is not None:
            raise run.stopped
    if verdict is True:
        return True
    return (
        payloads.sentence(verdict, 2000)
        if isinstance(verdict, str) and verdict
        else f"The verifier returned {verdict!r:.200}."
    )
