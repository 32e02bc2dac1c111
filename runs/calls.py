"""The `Call` that a tool receives, and running code in a thread that can be left behind."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from decimal import Decimal
from typing import Any

from django.db import connections as databases

import rienda
from rienda.money import money
from rienda.protocols import Cost
from runs.connections import Connections

# For a tool with no `timeout`: how long it may go without returning or reporting progress.
SILENCE_SECONDS = 900
_TICK_SECONDS = 0.5


class Tab:
    """What one call has spent."""

    def __init__(self) -> None:
        self.cost, self.tokens, self.reported = Decimal(0), 0, False

    def spend(self, cost: Cost = 0, tokens: int = 0) -> None:
        cost, tokens = checked_spend(cost, tokens)
        self.cost, self.tokens, self.reported = self.cost + cost, self.tokens + tokens, True

    @property
    def spent(self) -> tuple[Decimal, int] | None:
        return (self.cost, self.tokens) if self.reported else None


def checked_spend(cost: Cost, tokens: int) -> tuple[Decimal, int]:
    if isinstance(tokens, bool) or not isinstance(tokens, int) or not 0 <= tokens < 10**12:
        raise ValueError(f"{tokens!r} is not a number of tokens")
    return money(cost), tokens


class ToolCall(Tab):
    """It never touches the database: whoever waits for the call passes its reports on."""

    def __init__(self, key: str, attempt: int, connections: Connections, observed: Any = None) -> None:
        super().__init__()
        self.key, self.attempt, self.observed = key, attempt, observed
        self.cancelled = False
        self.reports, self.report = 0, ""
        self._connections = connections

    def connection(self, name: str) -> rienda.Connection:
        return self._connections.get(name)

    def progress(self, text: str) -> None:
        self.reports, self.report = self.reports + 1, str(text)


class Flight:
    """A function running in its own thread. A thread cannot be killed, so after a timeout it may still be running."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.value: Any = None
        self.error: BaseException | None = None
        self.done = threading.Event()
        self._lock = threading.Lock()
        self._afterwards: Callable[[], None] | None = None
        threading.Thread(target=copy_context().run, args=(self._fly, function), name="rienda-call", daemon=True).start()

    def wait(self, call: ToolCall, timeout: float | None, tick: Callable[[bool], None] | None = None) -> bool:
        """Whether it ended in time. `tick` is called meanwhile, and told if the call has reported progress."""
        end = time.monotonic() + (timeout or SILENCE_SECONDS)
        seen = 0
        while not self.done.wait(max(0, min(_TICK_SECONDS, end - time.monotonic()))):
            if time.monotonic() >= end:
                call.cancelled = True
                return False
            news, seen = call.reports != seen, call.reports
            if news and timeout is None:
                end = time.monotonic() + SILENCE_SECONDS
            if tick is not None:
                tick(news)
        return True

    def then(self, afterwards: Callable[[], None]) -> None:
        """Call this when the function has ended, which may be now."""
        with self._lock:
            if not self.done.is_set():
                self._afterwards = afterwards
                return
        afterwards()

    def _fly(self, function: Callable[[], Any]) -> None:
        try:
            self.value = function()
        except BaseException as error:
            self.error = error
        with self._lock:
            self.done.set()
        try:
            if self._afterwards is not None:
                self._afterwards()
        finally:
            with suppress(Exception):
                databases.close_all()


def within(
    tool: rienda.Tool, call: ToolCall, function: Callable[[], Any], tick: Callable[[bool], None] | None = None
) -> Any:
    """For reads and hooks, which are safe to leave running: the value, the exception, or `TimeoutError`."""
    flight = Flight(function)
    if not flight.wait(call, tool.handling.timeout, tick):
        raise timed_out(tool)
    if isinstance(flight.error, Exception):
        raise flight.error
    if flight.error is not None:
        raise RuntimeError(f"{tool.name} raised {flight.error!r}")
    return flight.value


def timed_out(tool: rienda.Tool) -> TimeoutError:
    return TimeoutError(f"{tool.name} did not answer within {tool.handling.timeout or SILENCE_SECONDS:g} seconds")
