"""What an attempt reported, in time or late, and what follows for its effect."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from rienda.failures import TRANSIENT, Failure
from runs import limits, payloads
from runs.actions import checkpoints, effects, ledger, steps
from runs.changes import Change, update
from runs.models import Attempt, Effect
from runs.payloads import Payload
from runs.reasons import Wait


@dataclass(frozen=True)
class Report:
    """Either the result or the failure of one attempt."""

    result: Payload | None = None
    failure: Failure | None = None
    spent: ledger.Spent | None = None

    @property
    def outcome(self) -> Literal["applied", "not_applied", "uncertain"]:
        return "applied" if self.failure is None else "not_applied" if self.failure.certain else "uncertain"


def record(change: Change, effect: Effect, attempt: Attempt, report: Report, *, ended: datetime | None = None) -> None:
    """The reply to the attempt in hand. `ended` is when it was, or will be, abandoned, if that is not now."""
    assert effect.state == "started" and effect.attempt == attempt.number
    _apply(change, effect, attempt, report, "reply", ended_at=change.now, abandoned_at=ended or change.now)


def record_late(change: Change, effect: Effect, attempt: Attempt, report: Report) -> None:
    """A reply that came after Rienda stopped waiting for it. It settles an open question and overwrites nothing."""
    if attempt.known_by == "reply" or attempt.late is not None:
        return
    late: dict[str, Any] = {"outcome": report.outcome, "at": change.now.isoformat()}
    if report.result is not None:
        late |= {"result": report.result.stored, "digest": report.result.digest, "altered": report.result.altered}
        steps.attach(change, report.result.artifact)
    update(attempt, late=late, abandoned_at=change.now, ended_at=attempt.ended_at or change.now)
    overtaken = effect.attempt > attempt.number or effect.state not in ("proposed", "started", "uncertain", "succeeded")
    surprise = report.outcome == "applied" and attempt.outcome == "not_applied" and overtaken
    kind = "effect.late_result" if surprise else "effect.late_reply"
    effects.note(change, effect, kind, attempt=attempt.number, outcome=report.outcome)
    change.wake()
    if report.outcome == "applied":
        news = effect.state in ("proposed", "started", "uncertain")
    else:
        news = attempt.outcome in ("", "uncertain") and effect.state in ("started", "uncertain")
    # With a later attempt in flight it stays evidence, until that one has reported.
    if news and not (effect.state == "started" and effect.attempt > attempt.number):
        _apply(change, effect, attempt, report, "late")


def abandon(change: Change, effect: Effect, since: datetime, why: str) -> None:
    """Whoever made the attempt in hand has gone silent."""
    attempt = effect.attempts.get(number=effect.attempt)
    since = max(filter(None, [since, attempt.abandoned_at, change.run.restored_at]))
    record(change, effect, attempt, Report(failure=Failure("unavailable", why)), ended=since)


def succeed(change: Change, effect: Effect, result: Payload, known_by: str, spent: ledger.Spent | None = None) -> None:
    data = {"attempt": effect.attempt, "known_by": known_by, "result": result.digest, "altered": result.altered}
    steps.attach(change, result.artifact)
    effects.move(
        change, effect, "succeeded", "effect.succeeded", data, stored_result=result.stored, altered=result.altered
    )
    ledger.settle(change, ledger.of_effect(effect.name), effect.name, spent)
    if not change.run.finished:
        change.run.effects_since_checkpoint += 1
        checkpoints.note_progress(change)


def reopen(change: Change, effect: Effect, known_by: str, **fields: Any) -> None:
    """No attempt applied, so it is a proposal again."""
    data = {"attempt": effect.attempt, "known_by": known_by}
    effects.move(change, effect, "proposed", "effect.not_applied", data, **fields)
    ledger.settle(change, ledger.of_effect(effect.name), effect.name, None, used=False)
    if not change.run.live:
        effects.withdraw(change, effect, "The run has ended.")


def retry(change: Change, effect: Effect, failure: Failure, *, at_once: bool = False) -> None:
    """Count a failure of a proposal, and say when, or whether, it is tried again."""
    error = payloads.error(failure)
    update(effect, tries=effect.tries + 1, error=error)
    wait = after_failure(change.now, effect.tool, failure, effect.tries, effect.handling["retries"])
    if wait.code != "retry":
        effects.hold_back(change, effect, wait, stuck=True)
        return
    effects.note(change, effect, "effect.retrying", cause=failure.cause, tries=effect.tries)
    if not at_once:
        effects.hold_back(change, effect, wait)


def after_failure(now: datetime, what: str, failure: Failure, tries: int, retries: int) -> Wait:
    """For any call that failed and changed nothing, unless the failure goes back to the agent."""
    message = payloads.sentence(failure.message, 500)
    if failure.cause not in TRANSIENT:
        code = "effect_conflict" if failure.cause == "conflict" else "agent_error"
        return Wait(code, f"{what} failed ({failure.cause}): {message}")
    if tries > retries:
        return Wait("retries_exhausted", f"{what} failed {tries} times ({failure.cause}): {message}")
    until = now + limits.backoff(tries, failure.retry_after)
    return Wait("retry", f"{what} failed ({failure.cause}) and will be tried again: {message}", until)


def fail(change: Change, effect: Effect, failure: Failure) -> None:
    """Certainly not applied, and the agent is told."""
    change.run.failures += 1
    data = {"attempt": effect.attempt, "cause": failure.cause}
    effects.move(change, effect, "failed", "effect.failed", data, error=payloads.error(failure))
    ledger.settle(change, ledger.of_effect(effect.name), effect.name, None, used=False)


def _apply(change: Change, effect: Effect, attempt: Attempt, report: Report, known_by: str, **times: datetime) -> None:
    failure = report.failure
    error = payloads.error(failure) if failure else None
    known = "" if report.outcome == "uncertain" else known_by
    update(attempt, outcome=report.outcome, known_by=known, error=error or attempt.error, **times)
    if failure is None:
        assert report.result is not None
        succeed(change, effect, report.result, known_by, report.spent)
        return
    if report.spent is not None:
        ledger.settle(change, ledger.of_effect(effect.name), effect.name, report.spent)
    if _adopt_late_success(change, effect):
        return
    if effect.open_attempts():
        # "Not applied" speaks of one attempt. An earlier one may still have landed.
        fields = {"error": error, "looks": 0}
        if effect.state == "uncertain":
            update(effect, resend=False, **fields, **effects.FREE)
        else:
            data = {"attempt": attempt.number, "cause": failure.cause}
            effects.move(change, effect, "uncertain", "effect.uncertain", data, **fields)
    elif failure.cause == "invalid_input" and effect.state == "started":
        fail(change, effect, failure)
    else:
        reopen(change, effect, known_by)
        if effect.state == "proposed" and failure.cause == "invalid_input":
            fail(change, effect, failure)
        elif effect.state == "proposed":
            retry(change, effect, failure)


def _adopt_late_success(change: Change, effect: Effect) -> bool:
    """One that arrived while a later attempt was in flight."""
    for attempt in effect.attempts.filter(late__isnull=False):
        if attempt.late["outcome"] == "applied":
            update(attempt, outcome="applied", known_by="late")
            succeed(
                change, effect, Payload(attempt.late["result"], attempt.late["digest"], attempt.late["altered"]), "late"
            )
            return True
    return False
