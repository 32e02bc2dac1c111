"""Deciding what became of an uncertain effect: from a look-up, from the target's memory of its key, or by a person."""

from datetime import datetime, timedelta
from typing import Any

from rienda import Absent, CannotTell, Differs, Found
from rienda.failures import TRANSIENT, Failure
from runs import access, limits, payloads
from runs.actions import effects, outcomes
from runs.actors import Actor
from runs.changes import Change, acting_on, update
from runs.connections import learn_secrets
from runs.models import Attempt, Effect
from runs.notes import for_record
from runs.payloads import Payload
from runs.reasons import Wait
from runs.refusals import Conflict, Invalid, storable

# How long a call that timed out may go on running before a person is told.
OVERRUN = timedelta(seconds=30)
LOOKS = 5

Answer = Payload | Absent | Differs | CannotTell | Failure


def answer_of(name: str, finding: Any) -> Answer:
    """What a `reconcile` returned, ready to be recorded. It may store an artifact, so call it outside a change."""
    if isinstance(finding, Found):
        return payloads.whatever(name, finding.result)
    if isinstance(finding, Absent | Differs | CannotTell):
        return finding
    return CannotTell(f"The look-up returned {type(finding).__name__}, not Found, Absent, Differs or CannotTell.")


def record(change: Change, effect: Effect, attempt: int, answer: Answer, began: datetime) -> None:
    """A look-up about `attempt`, which began at `began` and went to the effect's own destination."""
    if effect.state not in ("uncertain", "conflict") or effect.attempt != attempt:
        return
    word = {Payload: "found", Absent: "absent", Differs: "differs", CannotTell: "cannot_tell"}.get(
        type(answer), "error"
    )
    detail = answer.why if isinstance(answer, CannotTell) else answer.message if isinstance(answer, Failure) else ""
    observed = payloads.plain(answer.observed) if isinstance(answer, Differs) else None
    looked = {"finding": word, "detail": payloads.sentence(detail), "observed": observed, "at": began.isoformat()}
    update(effect, looked=looked)
    effects.note(change, effect, "effect.looked", attempt=attempt, finding=word)
    if isinstance(answer, Differs) and effect.state == "uncertain":
        effects.move(change, effect, "conflict", "effect.conflict", {"attempt": attempt})
    if effect.state == "conflict":
        # Something else was there once, so only a person can say what became of ours.
        detail = f"The target holds something other than what was intended: {effect.headline}."
        effects.hold_back(change, effect, Wait("effect_conflict", detail), stuck=True)
    elif isinstance(answer, Payload):
        _mark(effect, "applied", "look-up")
        outcomes.succeed(change, effect, answer, "look-up")
    elif isinstance(answer, Absent):
        _absent(change, effect, began)
    elif isinstance(answer, Failure) and answer.cause in TRANSIENT and effect.looks + 1 < LOOKS:
        update(effect, looks=effect.looks + 1)
        until = change.now + limits.backoff(effect.looks, answer.retry_after)
        effects.hold_back(change, effect, Wait("reconciling", f"The look-up failed: {looked['detail']}", until))
    else:
        settled = _settled_at(effect, effect.open_attempts())
        why = f"The look-up could not tell: {payloads.sentence(detail, 500) or 'it gave no reason.'}"
        without_proof(change, effect, why, look_at=settled if began < settled else None)


def without_proof(
    change: Change, effect: Effect, why: str, *, look_at: datetime | None = None, resend: bool = True
) -> None:
    """Nothing shows whether it happened. Send it again if the target deduplicates; else it is for a person."""
    if effect.state != "uncertain":
        return
    attempts = effect.open_attempts()
    if _wait_for_flight(change, effect, attempts):
        return
    if resend and change.run.live and target_remembers(change, effect):
        if effect.tries < effect.handling["retries"]:
            update(effect, tries=effect.tries + 1, resend=True)
            effects.note(change, effect, "effect.retrying", cause=(effect.error or {}).get("cause"), tries=effect.tries)
            until = change.now + limits.backoff(effect.tries, (effect.error or {}).get("retry_after"))
            effects.hold_back(
                change, effect, Wait("retry", f"{effect.tool} will be sent again with the same key.", until)
            )
            return
        why = f"It was sent {effect.attempt} times with the same key, and never answered."
    update(effect, resend=False)
    detail = f"Nobody knows whether this happened: {effect.headline}. {why}"
    effects.hold_back(change, effect, Wait("effect_uncertain", detail, look_at), stuck=True)


def target_remembers(change: Change, effect: Effect) -> bool:
    """Whether a request sent now would arrive while the target still knows the key from the first attempt."""
    seconds = effect.handling["idempotent"]
    if not seconds or effect.started_at is None or any(not attempt.authority for attempt in effect.open_attempts()):
        return False
    margin = min(effect.handling["settle"], seconds / 10)
    return change.now < effect.started_at + timedelta(seconds=seconds - margin)


def resolve(effect_id: int, *, actor: Actor, attempt: int, outcome: str, note: str = "", result: Any = None) -> Effect:
    """A person's finding. It names the attempt that they looked into, and may come after the run has ended."""
    if outcome not in ("applied", "not_applied"):
        raise Invalid("invalid_input", "The outcome must be applied or not_applied.", "outcome")
    storable(result, "result")
    seen = access.one_of_a_run(actor, Effect, effect_id)
    access.require(actor, seen.run, "owner", "admin")
    learn_secrets()
    payload = payloads.whatever(seen.name, result)
    with acting_on(seen.run_id, actor, "owner", "admin") as change:
        effect = _in_question(effect_id)
        if effect.attempt != attempt:
            raise Conflict(
                "stale_attempt",
                f"This finding is about attempt {attempt}, but attempt {effect.attempt} is in question.",
            )
        effects.note(change, effect, "effect.resolved", attempt=attempt, outcome=outcome, note=for_record(note, "note"))
        _mark(effect, outcome, "person")
        if outcome == "applied":
            outcomes.succeed(change, effect, payload, "person")
        else:
            outcomes.reopen(change, effect, "person", tries=0)
        change.carry_on()
    return effect


def look_again(effect_id: int, *, actor: Actor, reason: str = "") -> Effect:
    seen = access.one_of_a_run(actor, Effect, effect_id)
    with acting_on(seen.run_id, actor, "owner", "admin") as change:
        effect = _in_question(effect_id)
        if change.run.finished:
            raise Conflict("run_ended", "The run has ended, so no worker will look. Check the target, and resolve it.")
        effects.note(
            change, effect, "effect.look_requested", attempt=effect.attempt, reason=for_record(reason, "reason")
        )
        update(effect, looks=0, resend=False, **effects.FREE)
        change.carry_on()
    return effect


def _in_question(effect_id: int) -> Effect:
    effect = Effect.objects.get(pk=effect_id)
    if effect.state not in ("uncertain", "conflict"):
        raise Conflict(
            "not_in_question", f"The effect is {effect.state}, so there is nothing to find.", state=effect.state
        )
    return effect


def _absent(change: Change, effect: Effect, began: datetime) -> None:
    attempts = effect.open_attempts()
    if _wait_for_flight(change, effect, attempts):
        return
    settled = _settled_at(effect, attempts)
    if began < settled:
        detail = f"The target has no trace of {effect.tool} yet. A request could still land, so Rienda will look again."
        effects.hold_back(change, effect, Wait("reconciling", detail, settled))
        return
    _mark(effect, "not_applied", "look-up")
    outcomes.reopen(change, effect, "look-up")
    if effect.state == "proposed" and any(attempt.authority for attempt in attempts):
        error = effect.error
        outcomes.retry(change, effect, Failure(error["cause"], error["message"]), at_once=True)


def _settled_at(effect: Effect, attempts: list[Attempt]) -> datetime:
    abandoned = max(attempt.abandoned_at for attempt in attempts if attempt.abandoned_at)
    return abandoned + timedelta(seconds=effect.handling["settle"])


def _wait_for_flight(change: Change, effect: Effect, attempts: list[Attempt]) -> bool:
    flying = next((attempt for attempt in attempts if attempt.in_flight(change.now)), None)
    if flying is None:
        return False
    assert flying.ended_at is not None and flying.abandoned_at is not None
    limit = flying.ended_at + OVERRUN
    if change.now < limit:
        detail = f"{effect.tool} did not answer in time and is still running."
        effects.hold_back(change, effect, Wait("reconciling", detail, min(limit, flying.abandoned_at)))
    else:
        detail = f"{effect.tool} timed out and is still running, so it may yet happen: {effect.headline}."
        effects.hold_back(change, effect, Wait("effect_uncertain", detail, flying.abandoned_at), stuck=True)
    return True


def _mark(effect: Effect, outcome: str, known_by: str) -> None:
    """Absence speaks for every open attempt. Presence is put down to the latest."""
    attempts = effect.open_attempts()
    for attempt in attempts[-1:] if outcome == "applied" else attempts:
        update(attempt, outcome=outcome, known_by=known_by)
