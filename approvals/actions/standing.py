"""Someone who loses a role loses, for good, the unused authority that they gave with it."""

from collections.abc import Iterable

from django.db.models import Q

from approvals.actions import leases, requests
from approvals.models import Approval, Lease, Vote
from runs.access import Holders
from runs.changes import Change, Record, changing_run, update


def review(record: Record, user_ids: Iterable[int]) -> None:
    """Call it in the change that altered these people's access, after altering it. That change holds the gate alone."""
    people = set(user_ids)
    given = Lease.objects.filter(Q(issuer__in=people) | Q(renewer__in=people), ended_at=None)
    voted = Vote.objects.filter(user__in=people, counts=True, approves=True, approval__run__finished_at=None)
    for run_id in sorted({*given.values_list("run_id", flat=True), *voted.values_list("approval__run_id", flat=True)}):
        with changing_run(run_id, record.actor) as change:
            holders = Holders(change.run)
            _leases(change, given.filter(run_id=run_id), holders)
            _votes(change, voted.filter(approval__run_id=run_id, approval__state__in=Approval.OPEN), holders)
            if change.events:
                change.wake()


def _leases(change: Change, given: Iterable[Lease], holders: Holders) -> None:
    for lease in given:
        if not holders.has(lease.issuer_id, lease.issuer_role):
            leases.end(change, lease, f"{lease.issuer.username} no longer holds the {lease.issuer_role} role.")
        elif lease.renewer is not None and not holders.has(lease.renewer.pk, lease.renewer_role):
            leases.lapse(change, lease, f"{lease.renewer.username} no longer holds the {lease.renewer_role} role.")


def _votes(change: Change, votes: Iterable[Vote], holders: Holders) -> None:
    for vote in votes:
        if holders.has(vote.user_id, "reviewer"):
            continue
        why = f"{vote.user.username} no longer holds the reviewer role."
        if vote.approval.state == "pending":
            update(vote, counts=False)
            requests.note(change, vote.approval, "approval.vote_dropped", reason=why)
        else:
            requests.close_all(change, "void", why, pk=vote.approval_id)
            requests.end_scopes(change, why, approval=vote.approval_id)
