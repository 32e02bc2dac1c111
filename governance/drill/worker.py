"""Inside a drill's worker process: an ordinary worker, with a watcher that kills it at one boundary."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import Counter
from multiprocessing.connection import Connection, wait

from approvals.actions import policies
from governance.drill import homes, targets
from governance.drill.journal import Boundary
from governance.drill.processes import Orders
from governance.engine import boundaries, duties
from governance.engine.worker import Worker
from runs import clock


class Watcher:
    def __init__(self, orders: Orders, pipe: Connection) -> None:
        self.orders, self.pipe = orders, pipe
        self.seen: Counter[tuple[str, str]] = Counter()
        self.doomed = False
        self.lock = threading.Lock()

    def __call__(self, kind: str, run_id: int, name: str) -> None:
        with self.lock:
            # The call was quicker than it was undisturbed, and must still not be recorded.
            if self.doomed:
                self.die()
            self.seen[kind, name] += 1
            nth = self.seen[kind, name]
            self.orders.journal.write("reached", worker=self.orders.number, kind=kind, name=name, nth=nth)
            if Boundary(kind, name, nth) != self.orders.die_at:
                if kind == "waiting":
                    self.pipe.send("parked")
            elif kind == "during_call":
                self.doomed = True
                threading.Timer(self.orders.linger, self.die).start()
            else:
                self.die()

    def die(self) -> None:
        self.orders.journal.write("killed")
        os.kill(os.getpid(), signal.SIGKILL)


def work(orders: Orders, pipe: Connection) -> None:
    """Never returns. The drill kills it, and if the drill is killed first it leaves by itself."""
    imported = set(sys.modules)
    homes.enter(orders.home)
    clock.skipped = orders.skipped
    policy = policies.current(orders.agent_id).policy
    target = targets.RealTargets(orders.journal) if orders.live else targets.Ledger(orders.journal)
    targets.intercept(target, lambda tool: tool.risk != "read" or policy.risk(tool.name, "read") != "read")
    watcher = boundaries.watcher = Watcher(orders, pipe)
    # Nobody is to be told of a drill's run.
    duties.DUTIES.clear()
    Worker().start()
    drill = multiprocessing.parent_process()
    assert drill is not None
    try:
        while drill.sentinel not in wait([pipe, drill.sentinel]):
            if (message := pipe.recv()) != "imports":
                clock.skipped = message
                continue
            with watcher.lock:
                pipe.send([name for name in list(sys.modules) if name not in imported])
    finally:
        os._exit(1)
