"""Each engine is measured in a process of its own, which takes one line of JSON and answers with another."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path


class Side:
    def __init__(self, module, **variables):
        environment = {name: text for name, text in os.environ.items() if not name.startswith(("RIENDA_", "DJANGO_"))}
        self.command = [sys.executable, "-m", f"tests.benchmarks.{module}"]
        self.environment = environment | {name: str(value) for name, value in variables.items()}
        self.start()

    def start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(self.command, env=self.environment, text=True, **pipes)
        self.process.stdout.readline()

    def __call__(self, name, *arguments):
        print(json.dumps([name, *arguments]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()


def serve(measures):
    answers, sys.stdout = sys.stdout, sys.stderr
    print("ready", file=answers, flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(measures[name](*arguments)), file=answers, flush=True)
    os._exit(0)


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def until(condition, pause=0.002):
    while not (found := condition()):
        time.sleep(pause)
    return found


def footprint():
    """Megabytes resident, and threads."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf(
        "SC_PAGE_SIZE"
    ) / 1e6, threading.active_count()


def received():
    ledger = Path(os.environ["LEDGER"])
    return ledger.read_text().split() if ledger.exists() else []


def act_and_hang(name):
    """The crash trial's effect. At first it never returns, so the kill comes after it and before its record."""
    first = name not in received()
    with open(os.environ["LEDGER"], "a") as ledger:
        print(name, file=ledger)
    if first:
        threading.Event().wait()
