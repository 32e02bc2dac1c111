"""The `Call` that a tool receives in an external agent, and the heartbeat that tells Rienda it is still running."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from rienda import canonical
from rienda.client.transport import Json, Transport
from rienda.errors import NotApplied, Refused, Unreachable
from rienda.money import money, spelt
from rienda.protocols import Connection, Cost

_BEAT_SECONDS = 10


class LocalCall:
    def __init__(self, connections: Mapping[str, Connection], effect: Json | None = None) -> None:
        known = effect or {}
        self.key: str = known.get("key", "")
        self.attempt: int = known.get("attempt", 0)
        self.observed: Any = known.get("observed")
        self.cancelled = False
        self.spent: Json = {}
        self.report = ""
        self._connections = connections

    def connection(self, name: str) -> Connection:
        if name not in self._connections:
            raise NotApplied("bug", f"The client was given no connection called {name}.")
        return self._connections[name]

    def spend(self, cost: Cost = 0, tokens: int = 0) -> None:
        if isinstance(tokens, bool) or not isinstance(tokens, int) or not 0 <= tokens < 10**12:
            raise ValueError(f"{tokens!r} is not a number of tokens")
        total = Decimal(self.spent.get("cost", 0)) + money(cost)
        self.spent = {"cost": spelt(total), "tokens": self.spent.get("tokens", 0) + tokens}

    def progress(self, text: str) -> None:
        self.report = canonical.storable(str(text)[:300])

    def redact(self, value: Any) -> Any:
        """Plain JSON without the secrets of the client's connections, which the server does not know."""
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact(item) for item in value]
        if isinstance(value, str):
            for connection in self._connections.values():
                for secret in filter(None, connection.secrets.values()):
                    value = value.replace(secret, "[redacted]")
        return value


@contextmanager
def beating(transport: Transport, started: Json, call: LocalCall, timeout: float | None) -> Iterator[None]:
    """While the call runs it is in flight, however long that takes, so no look-up can call it absent."""
    ended, began = threading.Event(), time.monotonic()

    def beat() -> None:
        while not ended.wait(min(started["silence_seconds"] / 3, _BEAT_SECONDS)):
            over = timeout is not None and time.monotonic() - began > timeout
            body = {"attempt": call.attempt, "progress": call.redact(call.report)}
            try:
                over |= (
                    transport.send("POST", f"/effects/{started['id']}/heartbeat", body, once=True)["advice"] == "stop"
                )
            except Refused:
                over = True
            except Unreachable:
                pass
            call.cancelled |= over

    threading.Thread(target=beat, name="rienda-heartbeat", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
