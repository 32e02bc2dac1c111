"""The account of a finished run. It is kept for good, so it names large payloads by digest."""

import re
from datetime import datetime
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import prefetch_related_objects

from approvals.models import Approval, Lease, Scope
from rienda import canonical
from rienda.money import spelt
from runs import rows
from runs.actions import ledger
from runs.models import Attempt, Effect, Run

INLINE_BYTES = 2000
_ID = re.compile(r"(?i)(^|_)(id|number|reference|ref|url|sha|sha256)$")


def account(run: Run) -> dict[str, Any]:
    assert run.finished_at is not None
    effects = rows.select(Effect, "run_id = %s ORDER BY position", run.pk)
    prefetch_related_objects(effects, "attempts")
    approvals = rows.select(Approval, "run_id = %s ORDER BY id", run.pk)
    prefetch_related_objects(approvals, "votes__user")
    leases = rows.select(Lease, "run_id = %s ORDER BY id", run.pk)
    contract = run.contract.model_dump(mode="json")
    return {
        "run": {
            "id": run.pk,
            "uid": run.uid.hex,
            "agent": run.agent.name,
            "agent_version": run.definition.version,
            "undoes": run.undoes_id,
            "created_at": _moment(run.created_at),
            "started_at": _moment(run.started_at),
            "finished_at": _moment(run.finished_at),
        },
        "state": run.state,
        "ending": run.ending and {"by": run.ending["by"], "reason": run.ending["reason"]},
        "contract": contract | {"revision": run.revision} | _payload("input", contract["input"]),
        **_payload("result", run.result),
        "verification": run.verification or {"status": "none"},
        "spend": ledger.summary(run) | {"currency": settings.RIENDA_CURRENCY},
        "duration_seconds": _seconds(run.started_at or run.created_at, run.finished_at),
        "effects": [_effect(effect) for effect in effects],
        "approvals": [_approval(approval, run) for approval in approvals],
        "scopes": [
            {"id": scope.pk, "approval": scope.approval_id, "sentence": scope.sentence, "uses": scope.uses}
            for scope in (rows.select(Scope, "run_id = %s ORDER BY id", run.pk) if approvals else ())
        ],
        "leases": [_lease(lease) for lease in leases],
        "unknown": [effect.pk for effect in effects if effect.unresolved],
        "exceptions": _exceptions(run, effects, approvals),
    }


def _effect(effect: Effect) -> dict[str, Any]:
    result, intent = effect.result, effect.intent
    fields = result if isinstance(result, dict) else {}
    ids = {name: value for name, value in fields.items() if _ID.search(name) and isinstance(value, str | int)}
    return {
        "id": effect.pk,
        "name": effect.name,
        "key": effect.key,
        "tool": effect.tool,
        "headline": effect.headline,
        "executor": effect.executor,
        "state": effect.state,
        "digest": effect.digest,
        "resources": intent["resources"],
        "amount": None if effect.amount is None else spelt(effect.amount),
        "currency": effect.currency,
        **_payload("arguments", intent["arguments"]),
        **_payload("result", result),
        "ids": {name: value for name, value in list(ids.items())[:20] if len(str(value)) <= 500},
        "error": None if effect.state == "succeeded" else effect.error,
        "attempts": [_attempt(attempt) for attempt in sorted(effect.attempts.all(), key=lambda each: each.number)],
    }


def _attempt(attempt: Attempt) -> dict[str, Any]:
    return {
        "number": attempt.number,
        "by": attempt.by,
        "started_at": _moment(attempt.started_at),
        "seconds": _seconds(attempt.started_at, attempt.ended_at),
        "outcome": attempt.outcome or "uncertain",
        "known_by": attempt.known_by,
        "authority": attempt.authority,
    }


def _approval(approval: Approval, run: Run) -> dict[str, Any]:
    votes = [vote for vote in approval.votes.all() if vote.counts]
    return {
        "id": approval.pk,
        "effect": approval.effect_id,
        "state": approval.state,
        "rule": approval.rule,
        "decided_at": _moment(approval.decided_at),
        "votes": [{"by": vote.user.username, "approves": vote.approves, "note": vote.note} for vote in votes],
        "self_approved": any(vote.approves and vote.user_id == run.owner_id for vote in votes),
    }


def _lease(lease: Lease) -> dict[str, Any]:
    return {
        "id": lease.pk,
        "tools": lease.tools,
        "resources": lease.resources,
        "issuer": rows.get(User, lease.issuer_id).username,
        "issued_at": _moment(lease.issued_at),
        "ended_at": _moment(lease.ended_at),
        "uses": lease.uses,
        "renewals": lease.renewals,
        "revoked": lease.revoked_position is not None,
    }


def _exceptions(run: Run, effects: list[Effect], approvals: list[Approval]) -> list[dict[str, Any]]:
    """Whatever a reader would not assume of an ordinary run."""
    own = {approval.effect_id for approval in approvals if _approval(approval, run)["self_approved"]}
    found = []
    for effect in effects:
        attempts = list(effect.attempts.all())
        known_by = {attempt.known_by for attempt in attempts}
        late = any(
            each.late and (each.late["outcome"], each.outcome) == ("applied", "not_applied") for each in attempts
        )
        for kind, applies, what in (
            ("unknown", effect.unresolved, "is not known to have happened or not"),
            ("failed", effect.state == "failed", "failed"),
            ("denied", effect.state == "denied", "was denied"),
            ("edited", effect.edited, "had its arguments edited by a reviewer"),
            ("self_approved", effect.pk in own, "was approved by the run's own owner"),
            ("repeat", effect.repeat_of_id is not None and effect.attempt > 0, "repeats an earlier effect"),
            ("reconciled", "look-up" in known_by, "was interrupted, and settled by a look-up"),
            ("resolved", "person" in known_by, "was interrupted, and settled by a person"),
            ("late_result", late, "reported success after it was taken for absent, so it may have happened twice"),
            ("altered", effect.altered, "gave a result that had to be altered to be stored"),
            ("kept", effect.kept, "stayed done across a rewind, and was not replayed"),
        ):
            if applies:
                found.append({"kind": kind, "effect": effect.pk, "detail": f"{effect.name} {what}."})
    setbacks = {"run.recovered": "Its worker was lost", "run.rewound": "It was rewound"}
    counting = "SELECT kind, count(*) FROM runs_event WHERE run_id = %s AND kind IN (%s, %s) GROUP BY kind"
    counts = dict(rows.run(counting, [run.pk, *setbacks]))
    for kind, what in setbacks.items():
        if count := counts.get(kind):
            times = "once" if count == 1 else f"{count} times"
            found.append({"kind": kind.removeprefix("run."), "effect": None, "detail": f"{what} {times}."})
    return found


def _payload(name: str, value: Any) -> dict[str, Any]:
    small = len(canonical.text(value).encode()) <= INLINE_BYTES
    return {name: value if small else None, f"{name}_digest": canonical.digest(value)}


def _moment(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def _seconds(start: datetime, end: datetime | None) -> float | None:
    return round((end - start).total_seconds(), 3) if end else None
