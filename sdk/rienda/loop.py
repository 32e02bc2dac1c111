"""One event loop for every `async` tool, hook and step, so that clients made at import time keep working."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from contextvars import ContextVar
from typing import Any

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
# Set in a thread that works for an async program, whose tools belong on the program's own loop.
home: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("home", default=None)


def resolve(value: Any) -> Any:
    """The value itself or, if it is awaitable, what it gives. Blocks the calling thread meanwhile."""
    if not inspect.isawaitable(value):
        return value
    result, error = asyncio.run_coroutine_threadsafe(_guarded(value), home.get() or _running()).result()
    if error is not None:
        raise error
    return result


async def _guarded(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    home.set(None)  # A bare tool called from this task must not wait for the loop that it is blocking.
    # A SystemExit that escaped a task would stop the loop for everyone.
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error


def _running() -> asyncio.AbstractEventLoop:
    global _loop
    with _lock:
        if _loop is None:
            _loop = asyncio.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="rienda-loop", daemon=True).start()
        return _loop
