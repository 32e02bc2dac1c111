"""Removing the payloads and artifacts of old finished runs. Receipts, events, names, keys and digests stay."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet

from approvals.models import Approval
from rienda import canonical
from runs import access, actors, artifacts, clock, moves
from runs.actors import Actor
from runs.changes import Change, changing_run, update
from runs.models import Artifact, Attempt, Evidence, Run


def candidates(days: float) -> QuerySet[Run]:
    """An unresolved effect, or an undo under way, still needs its arguments."""
    old = Run.objects.filter(finished_at__lte=clock.now() - timedelta(days=days), pruned_at=None)
    undoing = Run.objects.filter(finished_at=None, undoes__isnull=False).values("undoes__run_id")
    return old.exclude(effects__state__in=moves.UNRESOLVED).exclude(pk__in=undoing)


def prune(days: float, *, actor: Actor) -> tuple[int, int]:
    """Gives how many runs were pruned, and how many files removed."""
    if actor.kind != "worker":
        access.require(actor, None, "admin")
    runs = files = 0
    for run_id in list(candidates(days).order_by("pk").values_list("pk", flat=True)):
        # Files go first, so that a crash in between leaves the run to be pruned again rather than its files for good.
        held = Artifact.objects.filter(run_id=run_id).values("sha256")
        shared = Artifact.objects.filter(sha256__in=held, run__pruned_at=None).exclude(run_id=run_id).values("sha256")
        for sha256 in held.exclude(sha256__in=shared).values_list("sha256", flat=True):
            artifacts.remove(sha256)
            files += 1
        with changing_run(run_id, actor) as change:
            if change.run.pruned_at is None:
                _empty(change)
                runs += 1
    return runs, files


def prune_by_setting() -> None:
    if settings.RIENDA_RETENTION_DAYS is not None:
        prune(settings.RIENDA_RETENTION_DAYS, actor=actors.worker("retention"))


def _empty(change: Change) -> None:
    run = change.run
    run.steps.update(stored_result=None, arguments=None, error=None)
    Evidence.objects.filter(run=run).delete()
    run.gateway_calls.update(arguments={})
    Attempt.objects.filter(effect__run=run).update(late=None)
    for effect in run.effects.all():
        text = canonical.text(effect.intent | {"arguments": {}})
        update(effect, text=text, asked={}, observed=None, looked=None, stored_result=None, why="")
    for approval in Approval.objects.filter(run=run):
        update(approval, card=approval.card | {"arguments": {}, "observed": None, "why": ""})
    run.contract_text = run.contract.model_copy(update={"input": {}}).model_dump_json()
    run.stored_result, run.pruned_at = None, change.now
    change.record("run.pruned")
