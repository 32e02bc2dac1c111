"""The change in which an agent's own request is handled. It counts as contact."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from approvals.models import Lease
from governance.engine import external
from runs import access
from runs.actors import Actor
from runs.changes import Change, changing_run, update
from runs.models import Run
from runs.refusals import Conflict, Forbidden

# So that polling does not redraw the run's page each time.
NOTED_EVERY = timedelta(seconds=5)


def own_run(run_id: int, actor: Actor, *kinds: str) -> Run:
    """Only the agent itself speaks for its run. A person who could would be acting without a name on the effect."""
    run = access.one(access.runs(actor).select_related("agent", "definition"), pk=run_id)
    if actor.kind != "agent":
        raise Forbidden("agent_required", "Only the run's own agent can do this, with its token.")
    if run.agent.kind not in kinds:
        raise Conflict("wrong_kind", f"This is for {' and '.join(kinds)} agents, and this one is {run.agent.kind}.")
    return run


@contextmanager
def hearing(seen: Run, actor: Actor) -> Iterator[Change]:
    """`seen` comes from `own_run`. A refusal raised inside undoes everything, the contact too."""
    with changing_run(seen.pk, actor, gate=True) as change:
        run = change.run
        run.agent = seen.agent
        if run.out_of_contact:
            _lapse_leases(change)
        if not run.finished and (run.contact_at is None or change.now - run.contact_at >= NOTED_EVERY):
            run.contact_at = change.now
        if run.agent.kind == "external":
            external.begin_if_due(change)
        yield change
        if run.agent.kind == "external":
            external.tend(change)


def require_begun(change: Change) -> None:
    change.require_live()
    run = change.run
    if run.reason_code == "outcome_review":
        raise Conflict("run_returned", "The agent has completed this run, which waits for its owner's review.")
    if run.started_at is None:
        when = "It is paused." if run.held else f"It starts at {run.contract.start_at}."
        raise Conflict("not_started", f"The run has not started. {when}", advice="wait")


def _lapse_leases(change: Change) -> None:
    """Progress from before the silence renews nothing that ran out during it."""
    run = change.run
    ran_out = Lease.objects.filter(run=run, ended_at=None, expires_at__lte=change.now, risk="low")
    for lease in ran_out.filter(progress_count__lt=run.progress_count).order_by("pk"):
        update(lease, progress_count=run.progress_count)
        change.record("lease.lapsed", lease=lease.pk, tool=lease.tools[0], reason="The agent was out of contact.")
