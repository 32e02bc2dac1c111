"""A worker's expiring hold on a run. It carries no authority: it only keeps two workers from writing at once."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from runs import clock, rows
from runs.actions import ledger, outcomes
from runs.actors import Actor
from runs.changes import Change, changing_run
from runs.models import Run
from runs.reasons import Wait

Value = TypeVar("Value")
DATABASE_AWAY = (OperationalError, InterfaceError)
MAX_CRASHES = 5
PERSIST_SECONDS = 60
FIRST_PAUSE_SECONDS = 0.02

log = logging.getLogger(__name__)


class ClaimLost(BaseException):
    """Not an `Exception`, since it passes through the agent's code."""


def term() -> timedelta:
    return timedelta(seconds=settings.RIENDA_CLAIM_SECONDS)


def persistently(work: Callable[[], Value]) -> Value:
    """Try again while the database is away, for a bounded time. `work` must be safe to repeat after its commit."""
    give_up, pause = time.monotonic() + PERSIST_SECONDS, FIRST_PAUSE_SECONDS
    while True:
        try:
            return work()
        except DATABASE_AWAY as error:
            with suppress(*DATABASE_AWAY):
                connection.close()
            if time.monotonic() > give_up:
                raise
            log.warning("The database did not answer, trying again: %s", " ".join(str(error).split()))
            time.sleep(pause)
            pause = min(pause * 2, 1)


class Claim:
    def __init__(self, change: Change, asked: float, *, recovered: bool, contact: bool) -> None:
        # The row as of the latest write.
        self.run = change.run
        self.actor, self.epoch, self.recovered = change.actor, change.run.epoch, recovered
        self.lost = False
        self._writes = 0
        self._writing = threading.RLock()
        self._contact = contact
        self._read = (change.now, time.monotonic())
        self._counted = change.now
        self._confirmed = asked

    def now(self) -> datetime:
        """The database's time, carried forward from the latest write."""
        return clock.frozen or self._read[0] + timedelta(seconds=time.monotonic() - self._read[1])

    def worked(self) -> float:
        """Seconds since this was last asked."""
        before, self._counted = self._counted, self.now()
        return max((self._counted - before).total_seconds(), 0)

    def write(self, work: Callable[[Change], Value], *, gate: bool = False, adds_only: bool = False) -> Value:
        """Make a change under the claim. If a commit fails `work` runs again, so it must read what it changes.

        With `adds_only`, `work` promises to make no query: it only sets the run's fields, records events and adds rows.
        """
        with self._writing:
            self._writes += 1
            token = f"{self.epoch}.{self._writes}"
            results: list[Value] = []
            if adds_only and self._write_unlocked(lambda change: results.append(work(change)), token):
                return results[-1]
            self._write(lambda change: results.append(work(change)), gate, token)
            return results[-1]

    def _write_unlocked(self, work: Callable[[Change], None], token: str) -> bool:
        change = Change(rows.copy(self.run), self.actor, self.now())
        self._sign(change, token)
        work(change)
        try:
            if not change.flush_if_unchanged():
                return False
        except DATABASE_AWAY:
            # The token will show whether it went through.
            connection.close()
            return False
        self.run = change.run
        return True

    def _sign(self, change: Change, token: str) -> None:
        change.run.last_write = token
        if self._contact:
            change.run.contact_at = change.now

    def _write(self, work: Callable[[Change], None], gate: bool, token: str) -> None:
        def commit() -> None:
            with changing_run(self.run.pk, self.actor, gate=gate) as change:
                run, read = change.run, (change.now, time.monotonic())
                # Equal if the last try did commit, and only its acknowledgement was lost.
                if run.last_write != token:
                    if run.epoch != self.epoch or not run.claimed(change.now):
                        raise ClaimLost
                    self._sign(change, token)
                    if run.definition_id == self.run.definition_id:
                        run.agent, run.definition = self.run.agent, self.run.definition
                    work(change)
            self.run, self._read = run, read

        try:
            persistently(commit)
        except (ClaimLost, *DATABASE_AWAY) as error:
            self.lost = True
            raise ClaimLost from error

    def renew(self) -> bool:
        """An expired claim stays expired, even if no other worker has noticed."""
        asked, now = _uptime(), clock.now()
        mine = Run.objects.filter(pk=self.run.pk, epoch=self.epoch, claim_expires_at__gt=now)
        if mine.update(claim_expires_at=now + term(), **({"contact_at": now} if self._contact else {})):
            self._confirmed = asked
        else:
            self.lost = True
        return not self.lost

    def fresh(self) -> bool:
        """Whether it will certainly hold a little longer. A process that was frozen finds out here."""
        if not self.lost and _uptime() - self._confirmed > settings.RIENDA_CLAIM_SECONDS * 2 / 3:
            with suppress(*DATABASE_AWAY):
                self.renew()
        return not self.lost and _uptime() - self._confirmed < settings.RIENDA_CLAIM_SECONDS


def take(run_id: int, *, actor: Actor, contact: bool = True) -> Claim | None:
    """Claim the run if it is due, or if its last claim expired. `contact` says that the worker speaks for its agent."""
    asked = _uptime()
    with changing_run(run_id, actor) as change:
        run = change.run
        due = run.wake_at is not None and run.wake_at <= change.now
        if run.finished or run.claimed(change.now) or not (due or run.claimed_by):
            return None
        recovered = bool(run.claimed_by)
        if recovered:
            _take_over(change)
        run.epoch, run.claimed_by, run.claim_expires_at = run.epoch + 1, actor.name, change.now + term()
        run.wake_at = None
    return Claim(change, asked, recovered=recovered, contact=contact)


def release(change: Change) -> None:
    change.run.claimed_by, change.run.claim_expires_at, change.run.activity = "", None, ""


def _take_over(change: Change) -> None:
    run = change.run
    assert run.claim_expires_at is not None
    run.crashes += 1
    change.record("run.recovered", lost=run.claimed_by, epoch=run.epoch + 1)
    ledger.forfeit(change, ledger.CALL)
    for effect in run.effects.filter(state="started", executor="rienda"):
        outcomes.abandon(change, effect, run.claim_expires_at, "Its worker stopped before it recorded an outcome.")
    if run.crashes >= MAX_CRASHES and run.may_work:
        last = run.steps.filter(superseded=False).order_by("position").values_list("name", flat=True).last()
        where = f"after the step {last}" if last else "before its first step was stored"
        change.stop(Wait("agent_error", f"The run's worker died {run.crashes} times in a row, {where}."))


def _uptime() -> float:
    """Unlike `time.monotonic`, it counts the time for which a machine was suspended, where the system can."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
