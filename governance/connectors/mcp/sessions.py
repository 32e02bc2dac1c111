"""Sessions with MCP servers, kept for a while between calls since starting a program takes a second or more.

Everything here runs on the SDK's one event loop, so the pool needs no lock.
"""

import asyncio
import os
import shlex
import threading
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import Context
from typing import Any, TextIO

from governance.connectors import web
from governance.connectors.kinds import extra
from rienda import Connection, NotApplied, canonical
from rienda.errors import Cause
from rienda.failures import cause_of_status, describe
from runs import secrets
from runs.payloads import sentence

IDLE_SECONDS = 300
LISTING_SECONDS = 60
MOST_PAGES = 200

_pool: dict[str, "Session"] = {}
_holders: set[asyncio.Task[None]] = set()


def is_web(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


class Session:
    def __init__(self, connection: Connection, identity: str) -> None:
        self.connection, self.identity = connection, identity
        self.client: Any = None
        self.users = 0
        # Each request that got an HTTP error, with the answer. The SDK keeps the status to itself.
        self.refusals: deque[tuple[bytes, Any]] = deque(maxlen=64)
        self._error: BaseException | None = None
        self._stderr = b""
        self._drained = threading.Event()
        self._settled, self._ending = asyncio.Event(), asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None
        # It outlives the call that started it, so its log lines must not carry that call's run.
        self._holder = asyncio.create_task(self._hold(), context=Context())
        _holders.add(self._holder)
        self._holder.add_done_callback(_holders.discard)

    def take(self) -> None:
        self.users += 1
        if self._idle is not None:
            self._idle.cancel()

    def give_back(self) -> None:
        self.users -= 1
        if not self.users:
            wait = IDLE_SECONDS if _pool.get(self.identity) is self else 0
            self._idle = asyncio.get_running_loop().call_later(wait, self.end)

    def retire(self) -> None:
        """Calls in hand may finish."""
        if _pool.get(self.identity) is self:
            del _pool[self.identity]

    def end(self) -> None:
        self.retire()
        self._ending.set()
        if not self._settled.is_set():
            self._holder.cancel()

    async def tools(self) -> list[dict[str, Any]]:
        """As the server lists them now."""
        found: list[dict[str, Any]] = []
        async with asyncio.timeout(LISTING_SECONDS):
            await self._settled.wait()
            if self.client is None:
                raise self._error or ConnectionError("the session has ended")
            cursor = None
            for _ in range(MOST_PAGES):
                page = await self.client.list_tools(cursor=cursor)
                found += [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools]
                if not (cursor := page.next_cursor):
                    return found
        raise NotApplied("bug", f"The server's list of tools has more than {MOST_PAGES} pages.")

    async def refusal(self, error: BaseException) -> NotApplied:
        """For a failure before any tool was called."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, NotApplied):
            return error
        if self.refusals and not isinstance(error, TimeoutError):
            return refused(self.refusals[-1][1])
        cause: Cause = "timeout" if isinstance(error, TimeoutError) else "unavailable"
        if isinstance(error, FileNotFoundError | PermissionError):
            return NotApplied("bug", f"The server's program cannot be started: {error}")
        if self._holder.done() and not is_web(self.connection.address):
            await asyncio.to_thread(self._drained.wait, 20)
        last = secrets.redact(self._stderr.decode(errors="replace")).strip()[-1000:]
        why = secrets.redact_error(describe(error))
        return NotApplied(cause, f"The server did not list its tools: {why}. {last}".strip())

    async def _hold(self) -> None:
        """The SDK's sessions must be left by the task that entered them."""
        try:
            async with AsyncExitStack() as stack:
                mcp = extra("mcp", "mcp")
                transport = await self._transport(stack)
                # A result that breaks its own schema still tells of an effect that happened.
                client = mcp.Client(transport, cache=None, validate_tool_results=False)
                self.client = await stack.enter_async_context(client)
                self._settled.set()
                await self._ending.wait()
        except Exception as error:
            self._error = error
        finally:
            self.client = None
            self.retire()
            self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Any:
        connection = self.connection
        if not is_web(connection.address):
            stdio = extra("mcp.client.stdio", "mcp")
            command, *arguments = shlex.split(connection.address)
            program = stdio.StdioServerParameters(command=command, args=arguments, env=dict(connection.secrets))
            return stdio.stdio_client(program, errlog=stack.enter_context(self._stderr_pipe()))
        headers = {name: web.header_value(value, f"secret {name}") for name, value in connection.secrets.items()}
        if "token" in headers:
            headers["Authorization"] = f"Bearer {headers.pop('token')}"
        httpx2 = extra("httpx2", "mcp")
        client = httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(web.SECONDS, read=None),
            # A connection that the server has just closed would make a call uncertain for no reason.
            limits=httpx2.Limits(max_keepalive_connections=0),
            event_hooks={"response": [self._note]},
        )
        await stack.enter_async_context(client)
        return extra("mcp.client.streamable_http", "mcp").streamable_http_client(
            connection.address, http_client=client, keep_open_on_network_error=True
        )

    async def _note(self, response: Any) -> None:
        # Older servers refuse the probe for the newest revision, which is no fault.
        if response.request.method == "POST" and response.status_code >= 400:
            await response.aread()
            if b'"server/discover"' not in response.request.content:
                self.refusals.append((response.request.content, response))

    def _stderr_pipe(self) -> TextIO:
        """What a program prints may hold its secrets, so it goes to no log. Its end explains a failure to start."""
        reading, writing = os.pipe()

        def drain() -> None:
            with open(reading, "rb", buffering=0) as pipe:
                while chunk := pipe.read(2**16):
                    self._stderr = (self._stderr + chunk)[-(2**16) :]
            self._drained.set()

        threading.Thread(target=drain, name="rienda-mcp-stderr", daemon=True).start()
        return open(writing, "w")


def refused(response: Any) -> NotApplied:
    said = f"The server answered {response.status_code}: {sentence(response.text, 1000)}".rstrip(": ")
    cause = cause_of_status(response.status_code)
    # The agent's arguments have nothing to do with a session that is refused or lost.
    cause = "unavailable" if cause == "invalid_input" else cause
    return NotApplied(cause, said, retry_after=web.retry_after(response.headers))


@asynccontextmanager
async def listed(connection: Connection, *, fresh: bool = False) -> AsyncIterator[tuple[Session, list[dict[str, Any]]]]:
    """A session that has just listed its tools, which also shows that it is alive. Raises `NotApplied` otherwise."""
    identity = canonical.digest([connection.name, connection.address, dict(connection.secrets)])
    while True:
        kept = None if fresh else _pool.get(identity)
        session = kept or Session(connection, identity)
        if not fresh:
            _pool[identity] = session
        session.take()
        try:
            try:
                tools = await session.tools()
            except Exception as error:
                session.retire()
                if kept is None:
                    raise await session.refusal(error) from None
                continue
            yield session, tools
            return
        finally:
            session.give_back()


async def end_all() -> None:
    for session in list(_pool.values()):
        session.end()
    with suppress(ValueError):
        await asyncio.wait(_holders, timeout=LISTING_SECONDS)
