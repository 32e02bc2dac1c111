"""What a person can act on now."""

from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet

from approvals.models import Approval, Vote
from runs import access, clock, moves, reasons
from runs.models import Effect, Run

_FOR_OWNERS = [name for name, code in reasons.CODES.items() if code.who == "owner"]


def approvals(user: User, now: datetime) -> QuerySet[Approval]:
    """Requests that wait for this reviewer's vote."""
    voted = Vote.objects.filter(approval=OuterRef("pk"), user=user, counts=True)
    pending = access.of_runs(user, Approval, "reviewer").filter(state="pending", decide_by__gt=now)
    return pending.exclude(barred=user).exclude(Exists(voted))


def runs(user: User) -> QuerySet[Run]:
    """Runs that wait for their owner, or for an admin to renew a lease."""
    owned = access.runs(user, "owner").filter(reason_code__in=_FOR_OWNERS)
    return owned | access.runs(user, "admin").filter(reason_code="lease")


def effects(user: User) -> QuerySet[Effect]:
    """Effects that stayed unknown when their run ended. Each holds its resources until a person resolves it."""
    return access.of_runs(user, Effect, "owner").filter(state__in=moves.UNRESOLVED, run__finished_at__isnull=False)


def count(user: User) -> int:
    return approvals(user, clock.now()).count() + runs(user).count() + effects(user).count()
