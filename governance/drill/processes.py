"""Starting, telling and killing a drill's worker processes. A fresh one imports this before Django is set up."""

import gc
import importlib
import multiprocessing
import os
import signal
import stat
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import django
from django.apps import apps
from django.conf import settings
from django.db import connections

from governance.drill.journal import Boundary, Journal

_NAME = "rienda-drill"
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Orders:
    home: Path
    agent_id: int
    live: bool
    # 1 for the worker that starts the run, and 2 for the one that recovers it.
    number: int
    skipped: timedelta
    die_at: Boundary | None = None
    # How far into a call a kill "during" it comes.
    linger: float = 0

    @property
    def journal(self) -> Journal:
        return Journal(self.home / "journal")

    @property
    def log(self) -> Path:
        return self.home / "workers.log"


class WorkerProcess:
    def __init__(self, orders: Orders) -> None:
        connections.close_all()
        self._forked = _safe_to_fork()
        context: Any = multiprocessing.get_context("fork" if self._forked else "spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_main, args=(orders, theirs), name=_NAME)
        # Or the worker's first collection would copy every page that it shares with this process.
        gc.freeze()
        self._process.start()
        gc.unfreeze()
        theirs.close()

    @property
    def exit_status(self) -> int | None:
        status: int | None = self._process.exitcode
        return status

    def listen(self, seconds: float) -> bool:
        """Wait that long at most, or until it dies. Gives whether it has parked the run meanwhile."""
        parked = False
        wait([self._pipe, self._process.sentinel], seconds)
        with suppress(EOFError, OSError):
            while self._pipe.poll():
                parked = self._pipe.recv() == "parked" or parked
        return parked

    def tell(self, skipped: timedelta) -> None:
        with suppress(OSError):
            self._pipe.send(skipped)

    def share_imports(self) -> None:
        """Import here what it had to import, such as a model's library, so that the workers to come need not."""
        names: Any = None
        with suppress(EOFError, OSError):
            self._pipe.send("imports")
            while self._forked and not isinstance(names, list) and self._pipe.poll(_PATIENCE_SECONDS):
                names = self._pipe.recv()
        for name in names if isinstance(names, list) else ():
            with suppress(Exception):
                importlib.import_module(name)

    def kill(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def kill_strays() -> None:
    """A worker whose start was interrupted has nobody to kill it, and Python would wait for it before exiting."""
    for process in multiprocessing.active_children():
        if process.name == _NAME:
            process.kill()
            process.join()


def _safe_to_fork() -> bool:
    """An agent's file may start a thread, which a fork would lose, or open a socket, which a kill would spoil."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return False
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if descriptor > 2 and stat.S_ISSOCK(os.fstat(descriptor).st_mode) and not os.get_inheritable(descriptor):
                return False
    return True


def _main(orders: Orders, pipe: Connection) -> None:
    # Ctrl-C reaches the whole group, and it is the drill that ends its workers.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with orders.log.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    if not apps.ready:
        django.setup()
        importlib.import_module("runs.registry").load(settings.RIENDA_AGENTS)
    from governance.drill import worker

    worker.work(orders, pipe)
