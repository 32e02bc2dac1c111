import os
import queue
import time

from dbos import DBOS

from tests.benchmarks.sides import act_and_hang, footprint, received, serve, timed, until

DBOS(config={"name": "bench", "system_database_url": os.environ["DATABASE"], "log_level": "ERROR"})
signals = queue.SimpleQueue()


@DBOS.step()
def step(number):
    return number


@DBOS.workflow()
def stepper(count):
    for number in range(count):
        step(number)
    signals.put(None)


@DBOS.step()
def signal():
    signals.put(time.perf_counter())


@DBOS.workflow()
def gated():
    DBOS.recv("approval", timeout_seconds=3600)
    signal()


@DBOS.step()
def act(name):
    act_and_hang(name)


@DBOS.workflow()
def crasher(name):
    act(name)


def none_pending():
    return not DBOS.list_workflows(status=["PENDING", "ENQUEUED"], limit=1, load_input=False, load_output=False)


def steps(count):
    seconds = timed(lambda: stepper(count))
    signals.get()
    return count / seconds


def queued(runs, count):
    def work():
        for _ in range(runs):
            line.enqueue(stepper, count)
        for _ in range(runs):
            signals.get()
        until(none_pending)

    return runs * count / timed(work)


def effects(count):
    """One step for the intent and one for the outcome."""
    return steps(2 * count) / 2


def approval():
    handle = DBOS.start_workflow(gated)
    time.sleep(0.1)
    began = time.perf_counter()
    DBOS.send(handle.workflow_id, True, "approval")
    waited = signals.get() - began
    until(none_pending)
    return waited * 1000


def waiting(runs):
    before = footprint()
    for _ in range(runs):
        DBOS.start_workflow(gated)
    time.sleep(2)
    return [after - first for first, after in zip(before, footprint(), strict=True)]


def begin_crash(trials):
    for number in range(trials):
        DBOS.start_workflow(crasher, f"effect{number}")
    until(lambda: len(received()) == trials)


def end_crash(trials):
    until(none_pending, 0.1)
    return len(received()) - trials


DBOS.launch()
line = DBOS.register_queue("bench", worker_concurrency=32, polling_interval_sec=0.05)
serve(globals())
