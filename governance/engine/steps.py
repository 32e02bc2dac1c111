"""Steps and reads: replaying the stored ones, and running and storing the rest."""

import hashlib
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

import rienda
from governance.engine import boundaries, exceptions
from governance.engine.replay import Outcome, Replay, Unwind
from rienda import canonical, values
from rienda.failures import Failure, classify
from runs import limits, payloads
from runs.actions import ledger, outcomes, steps
from runs.artifacts import StoreUnavailable
from runs.calls import Tab, ToolCall, within
from runs.changes import Change
from runs.connections import MissingConnection
from runs.models import Step
from runs.reasons import Wait

# For a step that raises `NotApplied`. A tool declares its own.
RETRIES = 5
# These say something about the run rather than the step, so they are not stored as its outcome.
_NOT_OUTCOMES = (
    rienda.Blocked,
    rienda.GiveUp,
    rienda.DefinitionError,
    rienda.ArtifactDamaged,
    StoreUnavailable,
    MissingConnection,
)


def digests(inputs: Mapping[str, Any]) -> dict[str, str]:
    texts = {canonical.storable(name): canonical.text(values.salvage(value)[0]) for name, value in inputs.items()}
    return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}


def stored(replay: Replay, draft: Step) -> Step | None:
    """The stored step that `draft` repeats, unless another input has made it stale."""
    step = replay.steps.get(draft.name)
    if step is None or (step.kind, step.tool, step.inputs) != (draft.kind, draft.tool, draft.inputs):
        return None
    replay.replayed(step.name)
    return step


def outcome(replay: Replay, step: Step, retries: int = RETRIES) -> Outcome | Wait | None:
    """None if it is time to try again."""
    if step.state in ("done", "failed"):
        if step.kind in ("step", "read"):
            replay.newest = max(replay.newest, step.position)
        if step.state == "done":
            return Outcome(payloads.load(step.stored_result))
        error = exceptions.rebuild(step.error)
        error.__dict__["__step__"] = step.name
        return Outcome(error=error)
    if step.state == "waiting" and (step.due_at is None or step.due_at <= replay.claim.now()):
        return None
    return failure_wait(replay.claim.now(), step, retries)


def failure_wait(now: datetime, step: Step, retries: int) -> Wait:
    failure = Failure(step.error["cause"], step.error["message"])
    wait = outcomes.after_failure(now, step.tool or f"The step {step.name}", failure, step.tries, retries)
    about = {"actions": ["resume", "rewind", "fail"]} if wait.code == "effect_conflict" else {}
    return Wait(wait.code, wait.detail, step.due_at, about | {"step": step.name})


def admit(replay: Replay, cost: Decimal = Decimal(0), *, counted: bool = True) -> Wait | None:
    """Before a new step or read: why the contract does not allow it, or None once its cost is reserved."""
    replay.before_new_work()
    if wait := limits.obstacle(replay.run, replay.claim.now(), steps=counted, cost=cost):
        return wait
    replay.show_running()
    return reserve(replay, cost, 0) if cost else None


def reserve(replay: Replay, cost: Decimal, tokens: int) -> Wait | None:
    def work(change: Change) -> Wait | None:
        wait = limits.obstacle(change.run, change.now, cost=cost, tokens=tokens)
        if wait is None:
            ledger.reserve(change, ledger.CALL, cost, tokens)
        return wait

    return replay.go_on(work)


def run_step(replay: Replay, draft: Step, function: Callable[[], Any], tab: Tab) -> Outcome | Wait:
    if (old := stored(replay, draft)) and (known := outcome(replay, old)):
        return known
    if wait := admit(replay):
        return wait
    boundaries.reached("before_call", replay.run_id, draft.name)
    try:
        try:
            boundaries.reached("during_call", replay.run_id, draft.name)
            value = function()
        except rienda.NotApplied as error:
            return failed(replay, draft, classify(error), RETRIES, tab)
        except _NOT_OUTCOMES:
            raise
        except Exception as error:
            draft.state, draft.error = "failed", exceptions.store(error)
            known = keep(replay, draft, tab=tab)
            assert isinstance(known, Outcome) and known.error is not None
            known.error.with_traceback(error.__traceback__)
            return known
        boundaries.reached("after_success", replay.run_id, draft.name)
        result = payloads.exact(draft.name, value)
    except (Unwind, Exception):
        _settle(replay, draft.name, tab)
        raise
    return keep(replay, draft, result, tab)


def run_read(replay: Replay, draft: Step, tool: rienda.Tool, call: ToolCall) -> Outcome | Wait:
    if wait := admit(replay, tool.handling.cost):
        return wait
    boundaries.reached("before_call", replay.run_id, draft.name)

    def perform() -> Any:
        boundaries.reached("during_call", replay.run_id, draft.name)
        return tool.perform(call, draft.arguments)

    try:
        result = payloads.whatever(draft.name, within(tool, call, perform, replay.tick(call)))
        draft.fingerprint = fingerprint(tool, call, draft.arguments, result)
    except _NOT_OUTCOMES:
        _settle(replay, draft.name, call)
        raise
    except Exception as error:
        return failed(replay, draft, classify(error, tool.not_applied), tool.handling.retries, call)
    boundaries.reached("after_success", replay.run_id, draft.name)
    return keep(replay, draft, result, call)


def fingerprint(tool: rienda.Tool, call: ToolCall, arguments: dict[str, Any], result: payloads.Payload) -> str:
    if "fingerprint" not in tool.hooks:
        return result.digest
    value = payloads.load(result.stored)
    return canonical.digest(
        payloads.plain(within(tool, call, lambda: tool.ask("fingerprint", arguments, call=call, result=value)))
    )


def failed(replay: Replay, draft: Step, failure: Failure, retries: int, tab: Tab | None = None) -> Outcome | Wait:
    """A failure that changed nothing: back to the agent, tried again later, or left for a person."""
    draft.error = payloads.error(failure)
    if failure.cause in ("invalid_input", "denied"):
        draft.state = "failed"
        return keep(replay, draft, tab=tab)
    old = stored(replay, draft)
    draft.tries = (old.tries if old else 0) + 1
    wait = outcomes.after_failure(replay.claim.now(), draft.name, failure, draft.tries, retries)
    draft.state, draft.due_at = "waiting" if wait.code == "retry" else "stuck", wait.until
    store(replay, draft, tab=tab)
    return failure_wait(replay.claim.now(), draft, retries)


def keep(replay: Replay, draft: Step, result: payloads.Payload | None = None, tab: Tab | None = None) -> Outcome | Wait:
    """Store a final outcome, and give it as a replay would."""
    if result is not None:
        draft.state, draft.stored_result, draft.result_digest = "done", result.stored, result.digest
    store(replay, draft, result.artifact if result else None, tab)
    boundaries.reached("after_record", replay.run_id, draft.name)
    known = outcome(replay, draft)
    assert known is not None
    return known


def store(replay: Replay, draft: Step, artifact: rienda.Artifact | None = None, tab: Tab | None = None) -> None:
    """Work that was done is stored even if the run was paused meanwhile, but not if it was rewound."""
    old, spent = replay.steps.get(draft.name), tab.spent if tab else None
    seconds = replay.working_seconds(tab if isinstance(tab, ToolCall) else None)
    draft.by_verifier = replay.verifying

    def work(change: Change) -> None:
        if replay.rewound(change.run):
            ledger.settle(change, ledger.CALL, draft.name, spent)
            return
        draft.pk = None
        steps.attach(change, artifact)
        steps.record(change, draft, old=old, replayed=replay.named, spent=spent, seconds=seconds)

    replay.write(work, adds_only=old is None and artifact is None)
    if replay.rewound(replay.run):
        raise Unwind
    replay.steps[draft.name] = draft


def _settle(replay: Replay, name: str, tab: Tab) -> None:
    """For a call that ended with no outcome to store."""
    if tab.reported or ledger.CALL in replay.run.reserved:
        replay.write(lambda change: ledger.settle(change, ledger.CALL, name, tab.spent, used=False))
