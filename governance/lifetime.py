"""How a long-running process starts its worker, hears that it should stop, and leaves."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from governance.startup import RiendaCommand

EXIT_SECONDS = 2


def on_stop_signal(stop: Callable[[], None]) -> None:
    """Call `stop`, on the main thread, at SIGTERM or Ctrl-C."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop())


@contextmanager
def working() -> Iterator[None]:
    """Run a worker during the block. On leaving, it finishes the calls in hand and gives its runs back."""
    from governance.engine.worker import Worker

    worker = Worker()
    worker.start()
    try:
        yield
    finally:
        # A second Ctrl-C ends the process at once. That is as safe as any other crash.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        worker.stop()


class LongRunningCommand(RiendaCommand):
    def run_from_argv(self, argv: list[str]) -> None:
        # A supervisor reads stdout through a pipe, where Python would hold lines back.
        sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        status = 1
        try:
            super().run_from_argv(argv)
            status = 0
        finally:
            # Python waits for its threads before it exits, and a tool that hangs cannot be interrupted.
            timer = threading.Timer(EXIT_SECONDS, os._exit, [status])
            timer.daemon = True
            timer.start()
