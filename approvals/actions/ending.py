"""The end of a run. Its authority goes in the change that ends it, and it gets one receipt."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction

from approvals import receipts
from approvals.actions import leases, policies, proposals, requests
from approvals.models import Approval, Lease
from runs import keys, rows, seals, workdirs
from runs.actions import claims, effects, ledger, outcomes, steps
from runs.actors import Actor
from runs.changes import Change, acting_on
from runs.models import Effect, Receipt, Run
from runs.notes import for_record
from runs.payloads import Payload
from runs.reasons import Wait
from runs.refusals import Conflict

# Beyond its tools' `settle`, how long a cancelled run goes on looking up what is unresolved.
LOOKING = timedelta(minutes=2)


def unresolved(run: Run) -> list[Effect]:
    return rows.select(Effect, "run_id = %s AND state IN ('started', 'uncertain', 'conflict') ORDER BY id", run.pk)


def conclude(change: Change, result: Payload, verdict: bool | str | None) -> None:
    """The agent is done, and nothing is unresolved. `verdict` is True, why not, or None with no verifier."""
    run = change.run
    proposals.withdraw_all(change, "The agent finished without it.")
    steps.attach(change, result.artifact)
    run.stored_result = result.stored
    change.record("run.returned", result=result.digest)
    if verdict is True:
        _complete(change, {"status": "verified"})
    elif verdict is not None:
        run.verification = {"status": "failed", "detail": verdict}
        change.stop(Wait("verifier_failed", str(verdict)))
    elif policies.current(run.agent_id).policy.complete_unverified:
        _complete(change, {"status": "unverified"})
    else:
        change.stop(
            Wait("outcome_review", "The agent has finished, and has no verifier. Its owner decides whether to accept.")
        )


def accept(run_id: int, *, actor: Actor, reason: str = "") -> Run:
    with acting_on(run_id, actor, "owner") as change:
        change.require_live()
        run = change.run
        if run.reason_code not in ("outcome_review", "verifier_failed"):
            raise Conflict("no_outcome", "The run has no outcome that waits for its owner.", state=run.state)
        despite = {"despite": run.reason_detail} if run.reason_code == "verifier_failed" else {}
        _complete(change, {"status": "accepted", "by": actor.name, "reason": for_record(reason, "reason")} | despite)
    return run


def cancel(run_id: int, *, actor: Actor, reason: str = "") -> tuple[Run, list[Effect]]:
    """Gives the run, cancelled or still cancelling, and the effects that were already in flight."""
    return _end_by(run_id, actor, "cancelled", reason, "owner", "admin")


def fail(run_id: int, *, actor: Actor, reason: str = "") -> tuple[Run, list[Effect]]:
    """The owner gives up."""
    return _end_by(run_id, actor, "failed", reason, "owner")


def end(change: Change, state: str, reason: str) -> None:
    """As "cancelled" or "failed": at once, or after a worker has looked up what is unresolved."""
    run = change.run
    _release(change, "The run has ended.")
    open_effects = unresolved(run)
    settle = timedelta(seconds=max((effect.handling["settle"] for effect in open_effects), default=0))
    until = (change.now + settle + LOOKING).isoformat()
    run.suspended, run.ending = None, {"state": state, "reason": reason, "by": str(change.actor), "until": until}
    if any(worth_waiting_for(effect) for effect in open_effects):
        change.move("cancelling", reason=reason, ends_as=state)
        change.wake()
    else:
        finish(change)


def worth_waiting_for(effect: Effect) -> bool:
    """Whether a reply or a look-up may still say what became of it."""
    return effect.state == "started" or (effect.state == "uncertain" and not effect.stuck and not effect.resend)


def finish(change: Change) -> None:
    """Close a run that `end` has stripped of authority. What is still unresolved is listed as unknown."""
    run = change.run
    for effect in unresolved(run):
        if effect.state == "started":
            outcomes.abandon(change, effect, change.now, "The run ended before the call answered.")
        detail = f"The run ended before anyone knew whether this happened: {effect.headline}."
        code = "effect_conflict" if effect.state == "conflict" else "effect_uncertain"
        effects.hold_back(change, effect, Wait(code, detail), stuck=True)
    _seal(change, run.ending["state"], reason=run.ending["reason"])


def _end_by(run_id: int, actor: Actor, state: str, reason: str, *roles: str) -> tuple[Run, list[Effect]]:
    with acting_on(run_id, actor, *roles) as change:
        change.require_live()
        flying = effects.in_flight(run_id=run_id)
        end(change, state, for_record(reason, "reason"))
    return change.run, flying


def _complete(change: Change, verification: dict[str, Any]) -> None:
    change.run.verification = verification
    _release(change, "The run has completed.")
    _seal(change, "completed", verification=verification["status"])


def _release(change: Change, why: str) -> None:
    proposals.withdraw_all(change, why)
    if rows.first(Approval, "run_id = %s", change.run.pk):
        requests.close_all(change, "withdrawn", why)
        requests.tidy(change)
        requests.end_scopes(change, why)
    for lease in rows.select(Lease, "run_id = %s AND ended_at IS NULL ORDER BY id", change.run.pk):
        leases.end(change, lease, why)


def _seal(change: Change, state: str, **data: Any) -> None:
    run = change.run
    for key in list(run.reserved):
        ledger.forfeit(change, key)
    claims.release(change)
    run.finished_at, run.wake_at = change.now, None
    change.move(state, **data)
    body = receipts.account(run) | {"chain": {"events": change.length, "head": change.head}}
    rows.insert(rows.new(Receipt, run_id=run.pk, sealed=seals.seal(body, keys.signing_key())))
    transaction.on_commit(partial(workdirs.remove, run.uid), robust=True)
