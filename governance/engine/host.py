"""What one worker process has in hand, and keeping it alive in the database."""

from collections.abc import Callable
from contextlib import nullcontext

from django.db import connection, transaction

from runs import actors, clock
from runs.actions import claims
from runs.actions.claims import Claim
from runs.models import Attempt

# The least time for which a run keeps its worker while others are due.
SLICE_SECONDS = 5


class Host:
    def __init__(self, name: str) -> None:
        self.name, self.actor = name, actors.worker(name)
        self.claims: set[Claim] = set()
        # Each attempt whose thread is running, with a test for whether its pass has stopped answering for it.
        self.flights: dict[int, Callable[[], bool]] = {}
        self.stopping = False
        self.crowded = False

    def keep(self) -> None:
        """Renew each claim, and tell other workers that calls which outlived theirs are still in flight."""
        # On SQLite each transaction queues behind every other, so one serves for all.
        with transaction.atomic() if self.claims and connection.vendor == "sqlite" else nullcontext():
            for claim in list(self.claims):
                claim.renew()
        if stray := [pk for pk, is_stray in list(self.flights.items()) if is_stray()]:
            running = Attempt.objects.filter(pk__in=stray, outcome__in=["", "uncertain"], late__isnull=True)
            running.update(abandoned_at=clock.now() + claims.term())
