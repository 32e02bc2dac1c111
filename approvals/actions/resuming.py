"""An owner gets a paused or blocked run going again."""

from approvals.actions import requests
from runs import access, artifacts
from runs.actions import checkpoints, effects, pausing, steps
from runs.actors import Actor
from runs.changes import Change, acting_on, update
from runs.models import Effect, Run, Step
from runs.notes import for_record
from runs.refusals import Conflict


def resume(run_id: int, *, actor: Actor, reason: str = "") -> Run:
    seen = access.one(access.runs(actor), pk=run_id)
    lost = seen.reason_about.get("artifact")
    still_lost = lost if lost and artifacts.fault(lost) else None
    with acting_on(run_id, actor, "owner", "admin") as change:
        change.require_live()
        run, reason = change.run, for_record(reason, "reason")
        if run.state == "paused":
            pausing.lift(change, reason)
            return run
        offered = run.reason["actions"] if run.reason else []
        # A run that only waits may still have a request that lapsed a moment ago.
        requests.tidy(change)
        lapsed = Effect.objects.filter(run=run, reason_code="approval_expired").exists()
        if "resume" not in offered and not (lapsed and not run.held):
            instead = f" It needs: {', '.join(offered)}." if offered else ""
            raise Conflict(
                "not_resumable",
                f"The run is {run.state}, and resuming would not change that.{instead}",
                state=run.state,
            )
        change.record("run.unblocked", code=run.reason_code, reason=reason)
        _try_again(change)
        _remedy(change, still_lost)
        change.carry_on(even_if_held=True)
    return run


def _try_again(change: Change) -> None:
    run = change.run
    run.crashes = run.stalls = 0
    checkpoints.restart_cadence(change)
    Step.objects.filter(run=run, superseded=False, state="stuck").update(state="waiting", tries=0, due_at=change.now)
    for effect in Effect.objects.filter(run=run, stuck=True):
        if effect.state == "proposed" or effect.reason_code == "approval_expired":
            update(effect, tries=0, **effects.FREE)


def _remedy(change: Change, still_lost: str | None) -> None:
    """What resuming means for this particular block. Each block's own sentence has told the owner."""
    run = change.run
    about, live = run.reason_about, Step.objects.filter(run=run, superseded=False)
    if run.reason_code == "verifier_failed":
        live.filter(by_verifier=True).update(superseded=True)
        run.verification = None
    if "redo" in about:
        for step in live.filter(name=about["redo"]):
            steps.supersede(change, step)
    if "fingerprint" in about:
        steps.refingerprint(change, about["step"], about["fingerprint"], "The owner accepted the change.")
    if "asked" in about:
        Effect.objects.filter(run=run, pk=about["effect"]).update(accepted_digest=about["asked"])
    if "workdir" in about:
        run.has_workdir = False
    if still_lost is not None and still_lost == about.get("artifact"):
        run.artifacts.filter(sha256=still_lost).update(superseded=True)
        for step in live.filter(stored_result__isnull=False).iterator():
            if still_lost in repr(step.stored_result):
                steps.supersede(change, step)
