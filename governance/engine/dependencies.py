"""The outside reads that a run's checkpoints depend on, and what happens when the world has moved."""

from collections.abc import Iterable

from approvals import halts
from governance.engine import steps
from governance.engine.replay import Replay, Unwind
from rienda.failures import TRANSIENT, Failure, classify
from runs import intents, payloads
from runs.actions import outcomes
from runs.actions import steps as stored_steps
from runs.calls import ToolCall, within
from runs.changes import Change
from runs.models import Step
from runs.reasons import Wait

UNREADABLE = "unreadable"
_OURS = "The run's own effect changed it."


def names(replay: Replay) -> list[str]:
    return list(dict.fromkeys(name for each in replay.checkpoints.values() for name in each.depends_on))


def check(replay: Replay) -> dict[str, str]:
    """Read each again. Gives what became of each, or unwinds."""
    found = {}
    for step in _reads(replay, names(replay)):
        if wait := halts.obstacle(replay.run, step.tool):
            raise Unwind(wait)
        now = _read(replay, step)
        if isinstance(now, Failure):
            raise Unwind(_retry(replay, step, now))
        if now == step.fingerprint and not _touched(replay, step):
            found[step.name] = "unchanged"
        elif _touched(replay, step):
            _refresh(replay, step, now)
            found[step.name] = "changed by its own effect"
        elif replay.run.effects_started == step.effects_before:
            _recompute(replay, step)
            found[step.name] = "changed, so it is read again"
        else:
            detail = (
                f"What {step.name} read has changed, and effects have started since. "
                "Rewind to read it again, or resume to go on with what was read."
            )
            raise Unwind(Wait("dependency_changed", detail, about={"step": step.name, "fingerprint": now}))
    return found


def follow_own_effects(replay: Replay, among: Iterable[str]) -> None:
    """Take the fingerprint straight after our own effect, so that anyone else's later change still shows."""
    for step in _reads(replay, among):
        if _touched(replay, step) and not halts.obstacle(replay.run, step.tool):
            now = _read(replay, step)
            if isinstance(now, str):
                _refresh(replay, step, now)


def _reads(replay: Replay, among: Iterable[str]) -> list[Step]:
    known = (replay.steps.get(name) for name in among)
    tools = set(replay.code.agent.tools) & set(replay.run.contract.tools)
    return [step for step in known if step and step.kind == "read" and step.state == "done" and step.tool in tools]


def _touched(replay: Replay, step: Step) -> bool:
    return any(
        effect.state == "succeeded"
        and effect.finished_position > step.fingerprint_position
        and not set(step.resources).isdisjoint(effect.resources)
        for effect in replay.effects.values()
    )


def _read(replay: Replay, step: Step) -> str | Failure:
    """Today's fingerprint. What can no longer be read at all, such as a deleted file, has changed."""
    tool = replay.code.agent.tools[step.tool]
    call = ToolCall(intents.key(replay.run, step.name), 1, replay.connections)
    try:
        value = within(tool, call, lambda: tool.perform(call, step.arguments), replay.tick(call))
        return steps.fingerprint(tool, call, step.arguments, payloads.whatever(step.name, value))
    except Exception as error:
        failure = classify(error, tool.not_applied)
        return failure if failure.cause in (*TRANSIENT, "unauthorized") else UNREADABLE


def _retry(replay: Replay, step: Step, failure: Failure) -> Wait:
    what, retries = f"Checking {step.name} again", replay.code.agent.tools[step.tool].handling.retries
    wait = outcomes.after_failure(replay.claim.now(), what, failure, step.tries + 1, retries)
    replay.write(lambda change: stored_steps.recheck_failed(change, step, failure.cause, again=wait.code == "retry"))
    return wait


def _refresh(replay: Replay, step: Step, fingerprint: str) -> None:
    replay.write(lambda change: stored_steps.refingerprint(change, step.name, fingerprint, _OURS))
    step.fingerprint, step.fingerprint_position = fingerprint, replay.run.version


def _recompute(replay: Replay, step: Step) -> None:
    def work(change: Change) -> None:
        change.record("step.stale", name=step.name, tool=step.tool)
        stored_steps.supersede(change, step)

    replay.go_on(work)
    del replay.steps[step.name]
