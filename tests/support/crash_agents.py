"""Agents for real worker processes. Their target is a file in the working folder, with one line for each request.

With `HOLD` set, a call stops at the point that its name gives, and leaves a file to say so. A test can kill it there.
"""

import json
import os
import signal
import threading
from decimal import Decimal
from pathlib import Path

from celery import current_app

from governance.engine import boundaries
from rienda import Absent, Call, Found, Run, agent, tool

LEDGER = Path("ledger.jsonl")


def hold(point: str, name: str) -> None:
    """A call whose name ends in "@point" stops there."""
    if os.environ.get("HOLD") and name.endswith(f"@{point}"):
        Path(f"held {name}").touch()
        if os.environ["HOLD"] == "freeze" and point == "after_start":
            os.kill(os.getpid(), signal.SIGSTOP)
        wait_for("release")


def wait_for(file: str) -> None:
    while not Path(file).exists():
        threading.Event().wait(0.02)


boundaries.watcher = lambda point, run_id, name: hold(point, name)
_send_task = current_app.send_task
if os.environ.get("TWICE"):
    current_app.send_task = lambda *args, **options: [_send_task(*args, **options) for _ in range(2)]


def send(call: Call, name: str, amount: Decimal = Decimal("9.99")) -> dict:
    hold("in_flight", name)
    line = {"name": name, "amount": str(amount), "key": call.key, "process": os.getpid()}
    with LEDGER.open("a") as file:
        file.write(json.dumps(line) + "\n")
    return line


def look_up(call: Call) -> Found | Absent:
    lines = [json.loads(line) for line in LEDGER.read_text().splitlines()] if LEDGER.exists() else []
    return next((Found(line) for line in lines if line["key"] == call.key), Absent())


findable = tool(send, name="findable", risk="low", resource="item:{name}", settle=0)
findable.reconcile(look_up)
blind = tool(send, name="blind", risk="low", resource="item:{name}", settle=0)
gated = tool(send, name="gated", resource="item:{name}")


@agent(tools=[findable, blind, gated])
def sender(run: Run, calls: list[tuple[str, str]], hold_first: bool = False) -> None:
    if hold_first:
        run.step("first", wait_for, "release")
    for tool_name, name in calls:
        run.call(name, sender.tools[tool_name], name=name)


sender.verify(lambda run, result: True)
