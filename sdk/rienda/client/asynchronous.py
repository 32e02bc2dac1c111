"""The client for async programs. It drives the same code in threads; async tools still run on the caller's loop."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, ParamSpec, Self, TypeVar

from rienda import loop
from rienda.client import effects
from rienda.client.runs import Client, ExternalRun
from rienda.client.transport import Json
from rienda.errors import Waiting
from rienda.protocols import Connection
from rienda.tools import Tool

Given = ParamSpec("Given")
Value = TypeVar("Value")


async def in_thread(function: Callable[Given, Value], /, *args: Given.args, **kwargs: Given.kwargs) -> Value:
    """If the caller is cancelled, no effect starts any more, and one that has started is still reported.

    A thread of its own, since the tool that it waits for may need one from the loop's pool.
    """
    outcome: Future[Value] = Future()
    outcome.set_running_or_notify_cancel()
    home, gone = asyncio.get_running_loop(), threading.Event()

    def work() -> None:
        loop.home.set(home)
        effects.abandoned.set(gone)
        try:
            outcome.set_result(function(*args, **kwargs))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(work,), name="rienda-client", daemon=True).start()
    try:
        return await asyncio.wrap_future(outcome)
    finally:
        gone.set()


class AsyncClient:
    """`Client`, with methods to await."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        connections: Iterable[Connection] = (),
        retry_seconds: float = 60,
        poll_seconds: float = 1,
    ) -> None:
        self.sync = Client(url, token, connections=connections, retry_seconds=retry_seconds, poll_seconds=poll_seconds)

    async def register(
        self,
        name: str,
        tools: Iterable[Tool | Json],
        *,
        owner: str | None = None,
        description: str = "",
        unlisted: bool = True,
    ) -> Json:
        return await in_thread(self.sync.register, name, tools, owner=owner, description=description, unlisted=unlisted)

    async def start(
        self, agent: str, objective: str = "", *, key: str | None = None, **contract: Any
    ) -> "AsyncExternalRun":
        return AsyncExternalRun(await in_thread(self.sync.start, agent, objective, key=key, **contract))

    async def run(self, id: int) -> "AsyncExternalRun":
        return AsyncExternalRun(await in_thread(self.sync.run, id))

    async def close(self) -> None:
        self.sync.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncExternalRun:
    """`ExternalRun`, with methods to await. A call that waits for a person holds no thread."""

    def __init__(self, run: ExternalRun) -> None:
        self.sync = run
        self.id, self.agent, self.objective, self.input, self.url = run.id, run.agent, run.objective, run.input, run.url

    async def call(self, name: str, tool: Tool, /, **arguments: Any) -> Any:
        while True:
            try:
                return await self.try_call(name, tool, **arguments)
            except Waiting:
                await self.wait(name)

    async def try_call(self, name: str, tool: Tool, /, **arguments: Any) -> Any:
        return await in_thread(self.sync.try_call, name, tool, **arguments)

    async def wait(self, *names: str, timeout: float | None = None) -> bool:
        end = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            await asyncio.sleep(min(self.sync.client.poll_seconds, end - time.monotonic()))
            if await in_thread(self.sync.moved, *names):
                return True
            if time.monotonic() >= end:
                return False

    async def checkpoint(
        self,
        name: str,
        summary: str,
        *,
        evidence: Iterable[str] = (),
        decisions: Iterable[str] = (),
        blockers: Iterable[str] = (),
        next: str = "",
    ) -> None:
        await in_thread(
            self.sync.checkpoint, name, summary, evidence=evidence, decisions=decisions, blockers=blockers, next=next
        )

    async def complete(self, result: Any = None) -> Json:
        return await in_thread(self.sync.complete, result)

    async def give_up(self, reason: str = "") -> Json:
        return await in_thread(self.sync.give_up, reason)

    async def heartbeat(self) -> Json:
        return await in_thread(self.sync.heartbeat)
