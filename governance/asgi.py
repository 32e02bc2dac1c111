"""What the web server serves: Django on a fixed pool of threads."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from a2wsgi import WSGIMiddleware
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from governance import config

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Application:
    def __init__(self) -> None:
        # Django's own ASGI handler would give each request a new thread, and with it a new database connection.
        wsgi: Any = get_wsgi_application()
        self.django: Any = WSGIMiddleware(wsgi, workers=config.current().web_threads)
        get_resolver().check()  # A page that cannot be imported should stop the start, not the first request.

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if any(name == b"transfer-encoding" for name, _ in scope["headers"]):
            return await self._with_length(scope, receive, send)
        return await self.django(scope, receive, send)

    async def _with_length(self, scope: Message, receive: Receive, send: Send) -> None:
        """Django takes a chunked body for an empty one, so read it here and state its length."""
        body, more = bytearray(), True
        while more and len(body) <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            more = message.get("more_body", False)
        if more:
            return await _refuse_unmeasured(send)

        async def replay() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        headers = [header for header in scope["headers"] if header[0] not in (b"transfer-encoding", b"content-length")]
        await self.django({**scope, "headers": [*headers, (b"content-length", b"%d" % len(body))]}, replay, send)


async def _refuse_unmeasured(send: Send) -> None:
    detail = f"A body sent without Content-Length may have at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE} bytes."
    problem = {"status": 413, "code": "body_too_large", "title": "The body is too large", "detail": detail}
    headers = [(b"content-type", b"application/problem+json")]
    await send({"type": "http.response.start", "status": 413, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps(problem).encode()})
