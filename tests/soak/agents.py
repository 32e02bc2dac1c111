"""The agent that a soak's workers load, with a low-risk and a reviewed tool for each target."""

import errno
import json
import os
import socket
import time
from contextvars import ContextVar
from pathlib import Path

from approvals.actions import gate
from governance.engine import boundaries
from rienda import Absent, Call, Denied, Found, NotApplied, Run, ToolFailed, agent, tool
from runs import artifacts
from runs.actions import findings
from tests.soak.plan import SETTLE_SECONDS, TIMEOUT_SECONDS, TOOLS

BATCH = 15
_started = ContextVar("started")


def _send(verb, **message):
    with socket.create_connection(("127.0.0.1", int(os.environ["SOAK_TARGETS_PORT"]))) as connection:
        connection.sendall(json.dumps({"verb": verb} | message).encode() + b"\n")
        line = connection.makefile("rb").readline()
    if not line.strip():
        raise ConnectionResetError("The target hung up.")
    return json.loads(line)


def _tool(name):
    @tool(
        name=name,
        risk="high" if name.endswith("_reviewed") else "low",
        resource="account:{account}",
        amount="amount",
        timeout=TIMEOUT_SECONDS,
        settle=SETTLE_SECONDS,
        **({"idempotent": 86400} if name.startswith("deduplicating") else {}),
    )
    def pay(call: Call, order: str, account: int, amount: str) -> dict:
        arguments = {"order": order, "account": account, "amount": amount}
        origin = {"started": _started.get(), "pid": os.getpid()}
        reply = _send("pay", tool=name, key=call.key, attempt=call.attempt, arguments=arguments, **origin)
        if "refused" in reply:
            raise NotApplied(reply["refused"])
        return reply

    if name.endswith("_reviewed"):

        @pay.observe
        def account_state(account: int) -> dict:
            return _send("count", account=account)

    if name.startswith("searchable"):

        @pay.reconcile
        def find(call: Call):
            return Found(found) if (found := _send("find", key=call.key)["found"]) else Absent()

    return pay


_tools = {name: _tool(name) for name in TOOLS}


@agent(tools=list(_tools.values()))
def payer(run: Run, orders: list[dict], side_by_side: bool) -> dict:
    outcomes = {}

    def propose(order):
        arguments = order["arguments"]
        return arguments["order"], run.propose(arguments["order"], _tools[order["tool"]], **arguments)

    for first in range(0, len(orders), BATCH):
        proposals = map(propose, orders[first : first + BATCH])
        for name, handle in list(proposals) if side_by_side else proposals:
            try:
                outcomes[name] = handle.result()["id"]
            except Denied:
                outcomes[name] = "denied"
            except ToolFailed:
                outcomes[name] = "failed"
        tally = run.step(f"tally:{first}", lambda so_far: run.artifact("tally.json", so_far), json.dumps(outcomes))
        run.checkpoint(f"batch:{first}", f"{len(outcomes)} orders are over", evidence=[tally])
    run.artifact("report.json", json.dumps(outcomes, indent=2))
    return outcomes


@payer.verify
def accept_anything(run: Run, result: dict) -> bool:
    """The soak is the judge, so a wrong result must reach the receipt."""
    return True


def _note_start(kind, run_id, name):
    if kind == "after_start":
        _started.set(time.monotonic())


def _fail_while_marked_full(marker):
    stage = artifacts.FolderStorage.stage

    def then_full(chunks):
        yield from chunks
        if marker.exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    artifacts.FolderStorage.stage = lambda storage, chunks: stage(storage, then_full(chunks))


boundaries.watcher = _note_start
if _marker := os.environ.get("SOAK_DISK_FULL_MARKER"):
    _fail_while_marked_full(Path(_marker))

# These show that the soak can fail. The product has no such switch.
_broken = os.environ.get("SOAK_BREAK", "").split(",")
if "reconciliation" in _broken:
    findings.answer_of = lambda name, finding: Absent()
if "leases" in _broken:
    gate._Question._check_lease = lambda question: None
