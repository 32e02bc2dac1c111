"""The part of the REST API that GitHub and Gitea share."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from governance.connectors import web
from rienda import Connection, NotApplied

MOST_PAGES = 2000
# GitHub reads the first and Gitea the second. Either may give fewer.
PAGE_SIZE = {"per_page": 100, "limit": 100}


class Forge:
    def __init__(self, connection: Connection) -> None:
        headers = {"Accept": "application/vnd.github+json, application/json", "X-GitHub-Api-Version": "2022-11-28"}
        if "token" in connection.secrets:
            headers["Authorization"] = f"token {web.header_value(connection.secrets['token'], 'token')}"
        self.service = web.Service(connection.address, headers)

    def get(self, path: str, **query: Any) -> Any:
        return self._get(path, query).body

    def page(self, path: str, number: int, **query: Any) -> tuple[list[dict[str, Any]], bool]:
        """The items of one page, and whether the forge says that there are more."""
        reply = self._get(path, {**PAGE_SIZE, **query, "page": number})
        if not isinstance(reply.body, list) or not all(isinstance(item, dict) and "id" in item for item in reply.body):
            raise NotApplied("bug", f"The forge did not answer with a list: {reply.said()}")
        return reply.body, 'rel="next"' in reply.headers.get("link", "")

    def pages(self, path: str, **query: Any) -> Iterator[list[dict[str, Any]]]:
        """Every page, until one brings nothing new.

        Pages are counted here, not taken from the Link header. Gitea builds that from its public address, which may
        not be the connection's, and sends none with comments, which it gives all at once whatever page is asked for.
        """
        seen: set[Any] = set()
        for number in range(1, MOST_PAGES + 1):
            items, more = self.page(path, number, **query)
            fresh = [item for item in items if item["id"] not in seen]
            if not fresh and not more:
                return
            seen.update(item["id"] for item in fresh)
            yield fresh
        raise NotApplied("bug", f"{path} has more than {MOST_PAGES:,} pages.")

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        reply = self.service.request("POST", path, changes=True, json=body)
        if not 200 <= reply.status < 300:
            raise _failure(reply, changes=True)
        # Such as a proxy's sign-in page.
        if not isinstance(reply.body, dict) or "id" not in reply.body:
            raise web.Unanswered(f"The forge did not answer with what it made: {reply.said()}")
        return reply.body

    def _get(self, path: str, query: Mapping[str, Any]) -> web.Reply:
        reply = self.service.request("GET", path, changes=False, query=query)
        if not 200 <= reply.status < 300:
            raise _failure(reply, changes=False)
        if not isinstance(reply.body, dict | list):
            raise NotApplied("bug", "The answer is not JSON. Give the address of the forge's API, not of its pages.")
        return reply


def _failure(reply: web.Reply, *, changes: bool) -> Exception:
    """GitHub reports its rate limits as 403 as well as 429, and asks for a minute's wait if it names no time."""
    spent = reply.headers.get("x-ratelimit-remaining") == "0"
    limited = spent or "retry-after" in reply.headers or "rate limit" in reply.said().lower()
    if reply.status not in (403, 429) or not limited:
        return web.failure(reply, changes=changes)
    reset = reply.headers.get("x-ratelimit-reset", "")
    until_reset = max(1, float(reset) - time.time()) if spent and reset.isdecimal() else 60
    wait = web.retry_after(reply.headers) or until_reset
    return NotApplied("rate_limited", f"The forge answered {reply.said()}", retry_after=wait)
