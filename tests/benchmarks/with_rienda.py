"""A real Celery worker, and the actions that the API calls, in one process as the peers are."""

import itertools
import os
import queue
import statistics
import time
from pathlib import Path
from unittest.mock import patch

import django
import psycopg

os.environ["DJANGO_SETTINGS_MODULE"] = "governance.settings"
django.setup()

from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection

from approvals import cards
from approvals.actions import contracts, decisions
from approvals.models import Approval
from governance.engine import sweep
from governance.engine.worker import Worker
from rienda import Absent, Found, agent, tool
from runs import actors, registry, rows
from runs.actions import steps as answers
from runs.models import Run
from tests.benchmarks.sides import act_and_hang, footprint, received, serve, timed, until

signals = queue.SimpleQueue()


def loaded(*tools):
    def declare(function):
        made = agent(function, tools=tools)
        made.verify(lambda run, result: signals.put(None) or True)
        registry.add(made)
        return made

    return declare


@tool(risk="low", resource="item:{number}")
def leased(call, number: int, seconds: float = 0):
    return time.sleep(seconds) if seconds else number


@tool
def signal(call):
    signals.put(time.perf_counter())


@tool(risk="low")
def act(call, name: str):
    act_and_hang(name)


act.reconcile(lambda name: Found() if name in received() else Absent())


@loaded()
def stepper(run, count: int):
    for number in range(count):
        run.step(f"step {number}", int, number)


@loaded(leased)
def actor(run, count: int, first: int = 0, seconds: float = 0):
    for number in range(first, first + count):
        run.call(f"effect {number}", leased, number=number, seconds=seconds)


@loaded(signal)
def gated(run):
    run.call("signal", signal)


@loaded()
def resumer(run, count: int):
    for number in range(count):
        run.step(f"step {number}", int, number)
    run.ask("go on", "Shall I go on?")
    signals.put(run.step("resumed", time.perf_counter))
    began = time.perf_counter()
    for number in range(200):
        run.step(f"new {number}", int, number)
    signals.put((time.perf_counter() - began) / 200)


@loaded()
def sleeper(run):
    run.sleep("a day", seconds=86400)


@loaded(act)
def crasher(run, name: str):
    run.call("act", act, name=name)


def start(name, /, **given):
    return contracts.start(name, {"input": given, "stop": {"checkpoint_steps": 100_000}}, actor=person)[0]


def finish(runs):
    """Until each receipt is committed."""
    for _ in range(runs):
        signals.get()
    until(lambda: not rows.scalar("SELECT 1 FROM runs_run WHERE state = 'running' LIMIT 1"))


def reach(run, code):
    until(Run.objects.filter(pk=run.pk, reason_code=code).exists, 0.02)


def steps(count):
    return count / timed(lambda: (start("stepper", count=count), finish(1)))


def queued(runs, count):
    return runs * count / timed(lambda: ([start("stepper", count=count) for _ in range(runs)], finish(runs)))


def effects(count):
    return count / timed(lambda: (start("actor", count=count), finish(1)))


def slow_tools(runs, seconds):
    return timed(lambda: ([start("actor", count=1, first=n, seconds=seconds) for n in range(runs)], finish(runs)))


def approval():
    run = start("gated")
    reach(run, "approval")
    asked = Approval.objects.get(run=run)
    time.sleep(0.1)
    began = time.perf_counter()
    decisions.approve(asked.pk, actor=person, review_digest=cards.review_digest(asked, None))
    waited = signals.get() - began
    finish(1)
    return waited * 1000


def resume(count):
    """Milliseconds from the answer to the first new step, and for each new step after it."""
    run = start("resumer", count=count)
    reach(run, "answer")
    began = time.perf_counter()
    answers.answer(run.pk, "Yes", actor=person)
    waited, each = signals.get() - began, signals.get()
    finish(1)
    return [waited * 1000, each * 1000]


def costs(measure, count, *more):
    """For each of `count`: round trips to the database, CPU milliseconds here and there, and kilobytes stored."""

    def totals():
        backends = rows.run("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND usename <> ''")
        nanoseconds = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for (pid,) in backends)
        size = rows.scalar("SELECT pg_database_size(current_database())")
        return next(trips), time.process_time() * 1000, nanoseconds / 1e6, size / 1000

    def counted(*arguments, **options):
        next(trips)
        return wait(*arguments, **options)

    trips, wait = itertools.count(), psycopg.Connection.wait
    with patch.object(psycopg.Connection, "wait", counted):
        before = totals()
        globals()[measure](count, *more)
        return [(after - first) / count for first, after in zip(before, totals(), strict=True)]


def idle_sweep():
    analyse()
    return statistics.median(timed(lambda: sweep.due(100)) for _ in range(200)) * 1000


def waiting(runs):
    before = footprint()
    for _ in range(runs):
        start("sleeper")
    until(lambda: not Run.objects.filter(state__in=["prepared", "running"]).exists(), 0.2)
    return [after - first for first, after in zip(before, footprint(), strict=True)]


def analyse():
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def begin_crash(trials):
    for number in range(trials):
        start("crasher", name=f"effect{number}")
    until(lambda: len(received()) == trials)


def end_crash(trials):
    finish(trials)
    return len(received()) - trials


call_command("migrate", verbosity=0)
person = actors.person(User.objects.get_or_create(username="admin", is_superuser=True)[0])
Worker().start()
serve(globals())
