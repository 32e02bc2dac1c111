"""Requests to Rienda's API. Each one that the client makes is safe to repeat, so each is retried."""

import os
import random
import time
from typing import Any

import httpx

from rienda import canonical, values
from rienda.errors import DefinitionError, Refused, Unreachable

Json = dict[str, Any]
_LONGEST_PAUSE = 5


def plain(value: Any) -> Any:
    """Any value as JSON. What JSON cannot hold is replaced, since the result of an effect must be reported."""
    return values.plain(values.salvage(value)[0])


class Transport:
    def __init__(self, url: str | None, token: str | None, retry_seconds: float) -> None:
        self.url = (url or os.environ.get("RIENDA_URL") or "http://127.0.0.1:8000").rstrip("/").removesuffix("/api/v1")
        if not self.url.startswith(("http://", "https://")):
            raise DefinitionError("Rienda's address must begin with http:// or https://.")
        token = (token or os.environ.get("RIENDA_TOKEN", "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise DefinitionError("The client needs a token. Pass token=, or set RIENDA_TOKEN.")
        self.retry_seconds = retry_seconds
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=30)

    def get(self, path: str, **query: str) -> Json:
        return self.send("GET", path, None, query=query)

    def post(self, path: str, body: Json | None = None) -> Json:
        return self.send("POST", path, body or {})

    def send(
        self, method: str, path: str, body: Json | None, *, query: dict[str, str] | None = None, once: bool = False
    ) -> Json:
        content = None if body is None else canonical.text(body).encode()
        give_up, pause = time.monotonic() + (0 if once else self.retry_seconds), 0.1
        while True:
            wish = 0.0
            try:
                response = self.http.request(method, path, content=content, params=query)
            except httpx.RequestError as error:
                fault = f"{type(error).__name__}: {error}"
            else:
                if response.status_code < 500 and response.status_code not in (408, 429):
                    return self._read(response)
                fault, asked = f"it answered {response.status_code}", response.headers.get("Retry-After", "")
                wish = min(float(asked), 60) if asked.isdecimal() else 0
            if (left := give_up - time.monotonic()) <= 0:
                raise Unreachable(f"Rienda at {self.url} cannot be reached ({fault}).")
            time.sleep(min(max(wish, pause * random.uniform(0.5, 1)), left))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _read(self, response: httpx.Response) -> Json:
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and response.is_success:
            return answer
        if isinstance(answer, dict) and {"status", "code", "detail"} <= answer.keys():
            raise Refused(answer)
        raise Unreachable(f"What answers at {self.url} is not Rienda's API (status {response.status_code}).")
