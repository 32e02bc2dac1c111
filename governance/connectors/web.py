"""Requests under one base URL, and what their outcomes prove (RFC 9110).

A connection that was never made, and a 4xx, mean that nothing changed. A 5xx or a lost answer means nothing either
way: a gateway gives 502, 503 and 504 whether or not the service behind it did the work.
"""

import email.utils
import json
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote, unquote

import httpx

from rienda import NotApplied
from rienda.errors import Cause
from rienda.failures import cause_of_status
from runs.payloads import sentence

MOST_BYTES = 20 * 2**20
MOST_REDIRECTS = 5
SECONDS = 60
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.UnsupportedProtocol)


class Unanswered(ConnectionError):
    """A request that changes something went out, and its answer does not say whether it did."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    # The JSON value, or else the text.
    body: Any
    is_json: bool
    whole: bool = True

    def said(self) -> str:
        text = json.dumps(self.body, ensure_ascii=False) if self.is_json else self.body
        return f"{self.status} {httpx.codes.get_reason_phrase(self.status)}: {sentence(text, 2000)}".rstrip(": ")


def check_base(address: str, *, query: bool = False) -> str:
    try:
        url = httpx.URL(address)
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or re.search(r"\s", address):
        raise ValueError("Give a web address, such as https://api.example.com/v1.")
    if url.userinfo or "#" in address or ("?" in address and not query):
        raise ValueError("Leave out any user name, '?' or '#'. Credentials go in the secrets.")
    return str(url) if query else str(url).rstrip("/")


def segment(value: Any) -> str:
    """A value as one part of a path. Servers decode an escaped slash, sometimes twice, so it is refused instead."""
    text = str(value)
    for reading in (text, unquote(text)):
        if not reading.strip(". ") or re.search(r"[/\\]", reading) or reading.startswith("..;"):
            raise ValueError(f"{text[:80]!r} cannot be part of a path: it is empty, only dots, or holds a slash.")
    return quote(text, safe="")


def header_value(text: str, what: str) -> str:
    """A pasted token often ends with a line break."""
    text = text.strip()
    if not (text and text.isascii() and text.isprintable()):
        raise NotApplied("unauthorized", f"The {what} is empty or holds characters that a header cannot carry.")
    return text


def retry_after(headers: Mapping[str, str]) -> float | None:
    wish = headers.get("retry-after", "").strip()
    try:
        if wish.isdecimal():
            return float(wish)
        return max(0, (email.utils.parsedate_to_datetime(wish) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return None


def failure(reply: Reply, *, changes: bool) -> Exception:
    """What to raise for an answer that is not a success."""
    cause: Cause = cause_of_status(reply.status) if reply.status >= 400 else "bug"
    said = f"The service answered {reply.said()}"
    if reply.status < 400:
        said += f" (a redirect to {reply.headers.get('location', 'nowhere')}, which was not followed)"
    # After a POST, 301, 302 and 303 can each mean "done, look there" or "sign in first".
    if changes and not (400 <= reply.status < 500 or reply.status in (307, 308)):
        return Unanswered(said)
    return NotApplied(cause, said, retry_after=retry_after(reply.headers))


class Service:
    """Every request gets a connection of its own, so none is lost to one that the server had already closed."""

    def __init__(self, base: str, headers: Mapping[str, str], query: Mapping[str, str] | None = None) -> None:
        self.base = httpx.URL(base + "/")
        self.headers, self.query = {"User-Agent": "Rienda", "Accept": "application/json", **headers}, dict(query or {})

    def request(
        self,
        method: str,
        path: str,
        *,
        changes: bool,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **body: Any,
    ) -> Reply:
        """`path` is already escaped. Redirects are followed only under the base, and only with the same method."""
        url = self._under(str(self.base) + path.removeprefix("/"))
        if url is None:
            raise NotApplied("invalid_input", "The request would leave the connection's base URL, or is too long.")
        url = url.copy_merge_params(query) if query else url
        with httpx.Client(verify=_trust(), timeout=SECONDS, headers={**self.headers, **(headers or {})}) as client:
            for _ in range(MOST_REDIRECTS):
                url = url.copy_merge_params(self.query) if self.query else url
                reply = self._once(client, client.build_request(method, url, **body), changes)
                follows = reply.status in (307, 308) or (method == "GET" and reply.status in (301, 302, 303))
                onward = follows and "location" in reply.headers and self._under(reply.headers["location"], url)
                if not onward:
                    break
                url = onward
        return reply

    def _under(self, address: str, here: httpx.URL | None = None) -> httpx.URL | None:
        try:
            url = here.join(address) if here else httpx.URL(address)
        except (httpx.InvalidURL, ValueError):
            return None
        same = (url.scheme, url.netloc) == (self.base.scheme, self.base.netloc) and not url.userinfo
        climbs = any(part.startswith("..") and not part.strip(".;") for part in re.split(r"[/\\]", unquote(url.path)))
        return url if same and not climbs and (url.path + "/").startswith(self.base.path) else None

    def _once(self, client: httpx.Client, request: httpx.Request, changes: bool) -> Reply:
        where = self.base.netloc.decode()
        try:
            response = client.send(request, stream=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if changes and not isinstance(error, _NEVER_SENT):
                lost = TimeoutError if isinstance(error, httpx.TimeoutException) else Unanswered
                raise lost(f"{where} was sent the request and gave no answer: {error}") from None
            cause: Cause = "timeout" if isinstance(error, httpx.TimeoutException) else "unavailable"
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                cause = "unauthorized"
            raise NotApplied(cause, f"{where} cannot be reached: {error}") from None
        reply = _read(response)
        # The status has said what became of a change. A read is worth nothing without its body.
        if not (reply.whole or changes):
            raise NotApplied("unavailable", f"The answer from {where} was cut off, or is over 20 MB.")
        return reply


def _read(response: httpx.Response) -> Reply:
    data, whole = bytearray(), True
    try:
        for chunk in response.iter_bytes():
            data += chunk
            if len(data) > MOST_BYTES:
                whole = False
                break
    except httpx.HTTPError:
        whole = False
    finally:
        response.close()
    if not whole:
        return Reply(response.status_code, response.headers, "", False, whole=False)
    try:
        return Reply(response.status_code, response.headers, json.loads(data), True)
    except (ValueError, RecursionError):
        return Reply(
            response.status_code, response.headers, data.decode(response.encoding or "utf-8", "replace"), False
        )


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()
