"""An effect's intent and its moves up to a start. Whether it may start is for `approvals.actions.gate` to say."""

from datetime import datetime
from typing import Any

from runs import intents, moves, payloads, rows
from runs.actions import holds, ledger
from runs.changes import Change, update
from runs.intents import Intent
from runs.models import Attempt, Effect
from runs.reasons import Wait

FREE: dict[str, Any] = {"reason_code": "", "reason_detail": "", "reason_about": {}, "due_at": None, "stuck": False}


def in_flight(**where: Any) -> list[Effect]:
    """Effects that were sent and may still land."""
    return list(Effect.objects.filter(state__in=["started", "uncertain"], **where).order_by("pk"))


def note(change: Change, effect: Effect, kind: str, /, **data: Any) -> int:
    return change.record(kind, effect=effect.pk, name=effect.name, tool=effect.tool, **data)


def create(change: Change, name: str, intent: Intent, *, asked_digest: str, why: str, executor: str) -> Effect:
    effect = rows.new(
        Effect,
        run_id=change.run.pk,
        name=name,
        key=intents.key(change.run, name),
        position=change.length + 1,
        executor=executor,
        asked_digest=asked_digest,
        why=payloads.sentence(why),
        risk=intent.handling["risk"],
        created_at=change.now,
        **_content(change, intent, None),
    )
    rows.insert(effect)
    note(change, effect, "effect.proposed", digest=effect.digest, repeat_of=effect.repeat_of_id)
    return effect


def replace(change: Change, effect: Effect, intent: Intent, *, asked_digest: str, why: str) -> None:
    """A new proposal under the name of one that never started."""
    assert effect.attempt == 0
    fresh = {"state": "proposed", "edited": False, "asked": {}, "error": None, "finished_at": None, "tries": 0}
    update(effect, asked_digest=asked_digest, why=payloads.sentence(why), **fresh)
    rewrite(change, effect, intent, "effect.replaced")


def rewrite(change: Change, effect: Effect, intent: Intent, event: str) -> None:
    before = effect.digest
    update(effect, **_content(change, intent, effect), **FREE)
    note(change, effect, event, digest=effect.digest, was=before)


def move(change: Change, effect: Effect, state: str, event: str, data: dict[str, Any], **fields: Any) -> None:
    moves.check(moves.EFFECT, effect.state, state)
    if effect.unresolved and state not in moves.UNRESOLVED:
        holds.release(change, effect)
    position = note(change, effect, event, **data)
    if not moves.EFFECT[state]:
        fields |= {"finished_at": change.now, "finished_position": position}
    update(effect, **(FREE | {"state": state, "resend": False} | fields))


def hold_back(change: Change, effect: Effect, wait: Wait, *, stuck: bool = False) -> None:
    """Note why it is not going ahead. When `stuck`, only a person can change that."""
    if (effect.reason_code, effect.stuck) != (wait.code, stuck) and wait.code != "approval":
        note(change, effect, "effect.waiting", code=wait.code)
    reason = {"reason_code": wait.code, "reason_detail": wait.detail, "reason_about": wait.about}
    update(effect, due_at=wait.until, stuck=stuck, **reason)


def deny(change: Change, effect: Effect, reason: str, by: str) -> None:
    """While an attempt may have applied the effect cannot be called denied: it is only not sent again."""
    if effect.unresolved:
        detail = f"It may have happened already, and sending it again was refused: {reason}"
        update(effect, resend=False)
        hold_back(change, effect, Wait("effect_uncertain", detail), stuck=True)
        return
    change.run.denials += 1
    move(change, effect, "denied", "effect.denied", {"by": by, "reason": reason}, error={"reason": reason, "by": by})


def withdraw(change: Change, effect: Effect, reason: str) -> None:
    error = {"reason": reason, "by": str(change.actor)}
    move(change, effect, "withdrawn", "effect.withdrawn", {"reason": reason}, error=error)


def begin(
    change: Change, effect: Effect, authority: dict[str, Any], *, start_id: str = "", silent_at: datetime | None = None
) -> Attempt:
    """Record a start. The caller holds the gate and the effect's resources, and has checked `authority`."""
    run = change.run
    if effect.started_at is None:
        run.effects_started += 1
        run.spent_steps += 1
    if ledger.of_effect(effect.name) not in run.reserved:
        ledger.reserve(change, ledger.of_effect(effect.name), effect.cost)
    number = effect.attempt + 1
    data = {"attempt": number, "digest": effect.digest} | authority
    move(change, effect, "started", "effect.started", data, attempt=number, started_at=effect.started_at or change.now)
    attempt = rows.new(
        Attempt,
        effect_id=effect.pk,
        number=number,
        by=str(change.actor),
        start_id=start_id,
        authority=authority,
        started_at=change.now,
        abandoned_at=silent_at,
    )
    return rows.insert(attempt)


def may_predate_restore(change: Change, effect: Effect) -> bool:
    """Whether the deployment that this database was restored from could have sent it, unknown to us."""
    restored = change.run.restored_at
    return restored is not None and not effect.attempts.filter(started_at__gte=restored).exists()


def presume_sent(change: Change, effect: Effect) -> None:
    number = effect.attempt + 1
    error = {
        "cause": "unavailable",
        "message": "The database was restored from a backup, and it may have been sent since.",
    }
    Attempt.objects.create(
        effect=effect,
        number=number,
        by=str(change.actor),
        outcome="uncertain",
        error=error,
        started_at=change.now,
        abandoned_at=change.run.restored_at,
    )
    note(change, effect, "effect.uncertain", attempt=number, presumed=True)
    update(effect, state="uncertain", attempt=number, error=error, resend=False, looks=0, **FREE)


def _content(change: Change, intent: Intent, effect: Effect | None) -> dict[str, Any]:
    twins = "SELECT max(id) FROM runs_effect WHERE run_id = %s AND digest = %s AND state <> 'withdrawn' AND id <> %s"
    repeat_of = rows.scalar(twins, change.run.pk, intent.digest, effect.pk if effect else 0)
    names = ("tool", "text", "digest", "amount", "currency", "cost", "headline", "handling")
    return {name: getattr(intent, name) for name in names} | {"repeat_of_id": repeat_of}
