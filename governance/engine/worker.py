"""A Celery worker inside this process, with the threads that renew its claims, sweep, and do its other duties."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from celery.worker import state
from django.conf import settings
from django.db import connection
from django.utils.module_loading import import_string

from governance.celery import app
from governance.engine import duties, passes, sweep
from governance.engine.host import Host
from runs import nudges
from runs.actions import claims, workers

# How long `stop` waits for the calls in hand. One that takes longer is recovered as after a crash.
STOP_SECONDS = 75
# How long the sweep leaves alone a run that this worker could not take.
_LEAVE_SECONDS = 2

log = logging.getLogger(__name__)
_running: "Worker | None" = None


@app.task(name=nudges.TASK)
def advance(run_id: int) -> None:
    if _running is not None:
        _running.advance(run_id)


class Worker:
    def __init__(self) -> None:
        self.host = Host(f"{socket.gethostname()[:150]}-{os.getpid()}-{secrets.token_hex(2)}")
        self._stopped = threading.Event()
        self._queued: set[int] = set()
        self._advancing: set[int] = set()
        self._left: dict[int, float] = {}

    def start(self) -> None:
        global _running
        _running = self
        workers.arrive(self.host.name)
        # Threads, because runs mostly wait for other systems, and timeouts are Rienda's own on every pool.
        self._celery = app.WorkController(
            hostname=f"rienda@{self.host.name}",
            pool_cls="threads",
            concurrency=settings.RIENDA_CONCURRENCY,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        threading.Thread(target=self._celery.start, name="rienda-celery", daemon=True).start()
        self._every(settings.RIENDA_CLAIM_SECONDS / 4, self._keep, "keeper")
        self._every(settings.RIENDA_SWEEP_SECONDS, self._sweep, "sweep")
        for name, seconds in duties.DUTIES:
            self._every(seconds, import_string(name), name)

    def stop(self) -> None:
        """Each pass ends at its next call, and wakes its run for another worker."""
        self.host.stopping = True
        log.info("The worker is stopping, once it has finished the calls in hand.")
        state.should_stop = 0
        give_up = time.monotonic() + STOP_SECONDS
        while self._advancing and time.monotonic() < give_up:
            time.sleep(0.02)
        self._stopped.set()
        with suppress(*claims.DATABASE_AWAY):
            workers.leave(self.host.name)

    def advance(self, run_id: int) -> None:
        me = threading.get_ident()
        self._advancing.add(me)
        try:
            taken = passes.advance(self.host, run_id)
        except Exception:
            log.exception("Run %s could not be advanced.", run_id)
            connection.close()
            taken = False
        finally:
            self._advancing.discard(me)
        if not taken and run_id in self._queued:
            self._left[run_id] = time.monotonic() + _LEAVE_SECONDS
        self._queued.discard(run_id)

    def _keep(self) -> None:
        self.host.keep()
        workers.beat(self.host.name)

    def _sweep(self) -> None:
        if self.host.stopping:
            return
        now, threads = time.monotonic(), settings.RIENDA_CONCURRENCY
        self._left = {run_id: until for run_id, until in list(self._left.items()) if until > now}
        room = max(8 * threads - len(self._queued), 0)
        for run_id in sweep.due(room, {*self._queued, *self._left}):
            # Straight to the pool: the broker may be the very thing that is down.
            self._queued.add(run_id)
            self._celery.pool.executor.submit(self.advance, run_id)
        in_hand = {claim.run.pk for claim in list(self.host.claims)}
        self.host.crowded = len(in_hand) >= threads and bool(self._queued - in_hand)

    def _every(self, seconds: float, duty: Callable[[], object], name: str) -> None:
        def repeat() -> None:
            while not self._stopped.is_set():
                try:
                    claims.persistently(duty)
                except Exception:
                    log.exception("The duty %s failed, and will be tried again.", name)
                self._stopped.wait(seconds)

        threading.Thread(target=repeat, name=f"rienda-{name}", daemon=True).start()
