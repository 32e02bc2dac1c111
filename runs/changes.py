"""The transaction in which every action runs: lock, read the clock, write, append events, nudge after commit.

Lock order is the gate, then the run, then the rest. Effect starts and people's actions on a run share the gate.
Halts and changes of policy or access take it alone, so when one is acknowledged no start that missed it is under way.
On SQLite every write transaction is alone already.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any

from django.db import connection, models, transaction
from django.db.models import Q, QuerySet

from runs import access, clock, moves, rows, seals
from runs.actors import Actor
from runs.models import Agent, Event, Run
from runs.nudges import nudge
from runs.reasons import Wait
from runs.refusals import Conflict, NotFound

GATE = 0x5249454E4441
NOTABLE = frozenset(
    {"approval.requested", "approval.expired", "effect.late_result", "run.needs_person", "run.blocked", "run.finished"}
)
_NEEDS_PERSON = frozenset({"lease", "answer", "outcome_review"})
_NOTICE = "INSERT INTO runs_notice (event_id) SELECT id FROM runs_event WHERE run_id = %s AND number = %s"
_EVENTS_AT_ONCE = 4
_COLUMNS = [field.attname for field in Run._meta.concrete_fields]


class Record:
    """Events on their way into one chain."""

    def __init__(self, actor: Actor, run: Run | None, length: int, head: str, now: datetime | None = None) -> None:
        self.actor, self.now = actor, now or clock.now()
        self.length, self.head = length, head
        self.events: list[Event] = []
        self._run = run

    def record(self, kind: str, /, *, agent: Agent | None = None, **data: Any) -> int:
        """Append an event and give its number. `data` is plain JSON, holds no payload, and is kept for good."""
        self.length += 1
        agent_id = self._run.agent_id if self._run else agent and agent.pk
        if self._run is None and agent is not None:
            data = {"agent": agent.name} | data
        where = {"run_id": self._run and self._run.pk, "agent_id": agent_id, "number": self.length, "at": self.now}
        event = rows.new(Event, kind=kind, actor=str(self.actor), tool=data.get("tool") or "", data=data, **where)
        event.hash = self.head = seals.link(self.head, event.content())
        self.events.append(event)
        return self.length

    def flush(self) -> None:
        self._write_events()

    def _write_events(self, *also: rows.Statement) -> None:
        starts = range(0, len(self.events), _EVENTS_AT_ONCE)
        batches = [rows.inserting_all(self.events[start : start + _EVENTS_AT_ONCE]) for start in starts]
        for batch in batches[:-1]:
            rows.run(*batch)
        rows.together(*batches[-1:], *also)
        for event in self.events:
            if event.kind in NOTABLE:
                rows.run(_NOTICE, [event.run_id, event.number])


class Change(Record):
    """A locked run. Assign to `run`'s fields, never mutate them in place; what differs is saved at the end."""

    def __init__(self, run: Run, actor: Actor, now: datetime | None = None) -> None:
        super().__init__(actor, run, run.version, run.head, now)
        self.run = run
        self.rows: list[models.Model] = []
        self.roles: frozenset[str] = frozenset()
        self._before = vars(run).copy()

    def move(self, state: str, wait: Wait | None = None, **data: Any) -> None:
        run = self.run
        moves.check(moves.RUN, run.state, state)
        code, detail, about = (wait.code, wait.detail, wait.about) if wait else ("", "", {})
        if (run.state, run.reason_code, run.reason_detail, run.reason_about) == (state, code, detail, about):
            return
        run.state, run.reason_code, run.reason_detail, run.reason_about = state, code, detail, about
        if wait:
            data = {"code": code, "detail": detail} | about | data
        if state in moves.FINAL:
            self.record("run.finished", state=state, **data)
        else:
            self.record("run.needs_person" if code in _NEEDS_PERSON else f"run.{state}", **data)

    def stop(self, wait: Wait) -> None:
        self.move(wait.state, wait)

    def wake(self, at: datetime | None = None) -> None:
        """Have a worker look at the run by then. An earlier wake-up is never postponed."""
        at = at or self.now
        if not self.run.finished and (self.run.wake_at is None or at < self.run.wake_at):
            self.run.wake_at = at

    def carry_on(self, *, even_if_held: bool = False) -> None:
        """A person removed what the run may be waiting for. The next pass finds out whether anything else remains."""
        if self.run.state in ("waiting", "blocked") and (even_if_held or not self.run.held):
            self.move("running" if self.run.started_at else "prepared")
        self.wake()

    def add(self, row: models.Model) -> None:
        """Insert a row with the events, at the end. It gets no id here."""
        self.rows.append(row)

    def require_live(self) -> None:
        if not self.run.live:
            raise Conflict("run_ended", f"The run is already {self.run.state}.", state=self.run.state)

    def flush(self) -> None:
        for row in self.rows:
            rows.insert(row)
        run, changed = self.run, self._changed()
        self._write_events(*[rows.updating(Run, run.pk, changed)] if changed else [])
        due = run.wake_at is not None and run.wake_at <= self.now
        if due and not run.claimed_by and ("wake_at" in changed or "claimed_by" in changed):
            transaction.on_commit(partial(nudge, [run.pk]))

    def flush_if_unchanged(self) -> bool:
        """For a change that was made on a copy of a claimed run, with no lock, and that only added rows.

        It is written whole if the run has gained no event, and its claim has held, since the copy was read. Otherwise
        nothing is written. On PostgreSQL that takes one statement, which is what makes a step cheap.
        """
        # Lists go by id, so two events need the path that keeps them in order.
        plain = len(self.events) <= 1 and not any(event.kind in NOTABLE for event in self.events)
        if not plain or self.run.wake_at != self._before["wake_at"]:
            return False
        sql, values = rows.updating(Run, self.run.pk, self._changed())
        now, moment = clock.sql()
        sql += f" AND version = %s AND epoch = %s AND claim_expires_at > {now}"
        guard = sql, [*values, self._before["version"], self.run.epoch, *moment]
        return rows.insert_if(guard, [*self.events, *self.rows])

    def _changed(self) -> dict[str, Any]:
        run, before = self.run, self._before
        if self.events:
            run.version, run.head, run.changed_at = self.length, self.head, self.now
        now = vars(run)
        return {
            name: now[name] for name in _COLUMNS if now[name] is not before[name] and not _same(before[name], now[name])
        }


@contextmanager
def changing_run(run_id: int, actor: Actor, *, gate: bool = False) -> Iterator[Change]:
    with transaction.atomic():
        if gate:
            share_gate()
        held = rows.locked(Run, run_id, clock.column()) if 0 < run_id < 2**63 else None
        if held is None:
            raise NotFound("run")
        change = Change(held[0], actor, clock.now(held[1]))
        yield change
        change.flush()


@contextmanager
def acting_on(run_id: int, actor: Actor, *any_of: str) -> Iterator[Change]:
    """A change by someone who, now that the locks are held, has one of these roles."""
    with changing_run(run_id, actor, gate=True) as change:
        change.roles = access.require(actor, change.run, *any_of)
        yield change


@contextmanager
def changing_deployment(actor: Actor) -> Iterator[Record]:
    """A change that is not about one run. The caller checks the actor, inside."""
    with transaction.atomic():
        _lock("pg_advisory_xact_lock")
        access.forget()  # Every change of access is one of these.
        last = Event.objects.filter(run=None).order_by("-number").values_list("number", "hash").first()
        record = Record(actor, None, *(last or (0, "")))
        yield record
        record.flush()


def update(row: models.Model, /, **fields: Any) -> None:
    """Set these fields on a row that the change has locked, and save those that differ."""
    changed = {name: value for name, value in fields.items() if not _same(getattr(row, name), value)}
    for name, value in changed.items():
        setattr(row, name, value)
    if changed:
        columns = [row._meta.get_field(name).attname for name in changed]  # type: ignore[union-attr]
        rows.run(*rows.updating(type(row), row.pk, {column: getattr(row, column) for column in columns}))


def _same(old: Any, new: Any) -> bool:
    # To Python 1, 1.0 and True are equal, also inside JSON.
    return type(old) is type(new) and old == new and (not isinstance(old, dict | list) or repr(old) == repr(new))


def share_gate() -> None:
    _lock("pg_advisory_xact_lock_shared")


def wake_runs(runs: QuerySet[Run] | Iterable[int], now: datetime) -> None:
    """Wake runs whose reason to wait may be gone. Call it holding the gate alone, or with no lock at all."""
    chosen = runs if isinstance(runs, QuerySet) else Run.objects.filter(pk__in=list(runs))
    ids = list(chosen.filter(Q(wake_at=None) | Q(wake_at__gt=now), state__in=moves.ACTIVE).values_list("pk", flat=True))
    for start in range(0, len(ids), 500):
        Run.objects.filter(pk__in=ids[start : start + 500], finished_at=None).update(wake_at=now)
    transaction.on_commit(partial(nudge, ids))


def _lock(function: str) -> None:
    if connection.vendor == "postgresql":
        rows.run(f"SELECT {function}({GATE})")
