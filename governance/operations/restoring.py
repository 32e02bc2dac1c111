"""A restored database may not know of effects, revokes or halts that came after its backup."""

from approvals.actions import halts
from approvals.models import Halt
from runs import access
from runs.actors import Actor
from runs.changes import changing_deployment, changing_run
from runs.models import Run

REASON = (
    "The database was restored from a backup. Repeat any revoke, halt or change of access made since, then lift this."
)


def mark(*, actor: Actor) -> tuple[Halt, int]:
    """Halt everything, and have each live run look up its next effects before it sends them. Gives how many runs."""
    with changing_deployment(actor) as record:
        access.require(actor, None, "admin")
        live = list(Run.objects.filter(finished_at=None).order_by("pk").values_list("pk", flat=True))
        for run_id in live:
            with changing_run(run_id, actor) as change:
                run = change.run
                change.record("run.restored")
                run.restored_at = change.now
                if run.claimed_by:
                    run.claim_expires_at = change.now
                change.wake()
        record.record("database.restored", live_runs=len(live))
        return halts.place(record, REASON)[0], len(live)
