"""Calling a tool of an MCP server, and what a failure proves.

The protocol has no idempotency key and no way to say "nothing changed". A tool's own error can follow half of its work,
and the SDK makes up "invalid request" and "parse error" for answers that it cannot read. That leaves two errors which
come before a tool runs: an unknown method and invalid parameters.
"""

import asyncio
import re
import uuid
from typing import Any

from governance.connectors.kinds import extra
from governance.connectors.mcp import sessions
from governance.connectors.web import Unanswered
from rienda import Call, Connection, NotApplied
from rienda.failures import describe
from runs import secrets, specs

METHOD_NOT_FOUND, INVALID_PARAMS = -32601, -32602
# Some SDKs give "invalid parameters" when a tool's result breaks its schema, which is after the tool has run.
_ABOUT_THE_RESULT = re.compile(r"output|structured content|result", re.IGNORECASE)


class ToolError(Exception):
    """The tool ran and reported an error."""


async def live_tools(connection: Connection) -> list[dict[str, Any]]:
    """From a session of its own, so that a program that was upgraded is started anew."""
    async with sessions.listed(connection, fresh=True) as (_, tools):
        return tools


def same_schema(pinned: dict[str, Any], live: dict[str, Any]) -> bool:
    return bool(specs.bare(pinned) == specs.bare(secrets.scrub(live)))


async def call_tool(
    connection: Connection, call: Call, name: str, schema: dict[str, Any], arguments: dict[str, Any], *, changes: bool
) -> dict[str, Any]:
    """Raises `ToolError` for the tool's own error."""
    async with sessions.listed(connection) as (session, tools):
        live = next((tool for tool in tools if tool["name"] == name), None)
        if live is None or not same_schema(schema, live["inputSchema"]):
            # It may be an old program that is still running after the admin imported from a new one.
            session.retire()
            what = "no longer has" if live is None else "has changed the schema of"
            raise NotApplied("conflict", f"{connection.name} {what} {name}. An admin must import its tools again.")
        if call.cancelled:
            raise NotApplied("timeout", "The server took too long to start.")
        request = uuid.uuid4().hex
        try:
            result = await _request(session, call, name, arguments, request)
        except Exception as error:
            raise _failure(session, error, request, changes) from None
    text = "\n".join(block.text for block in result.content if block.type == "text")
    if result.is_error:
        raise ToolError(text or "The tool reported an error without saying what.")
    other = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in result.content]
    extras = {"data": result.structured_content, "other": [block for block in other if block["type"] != "text"] or None}
    return {"text": text} | {key: value for key, value in extras.items() if value is not None}


async def _request(session: sessions.Session, call: Call, name: str, arguments: dict[str, Any], request: str) -> Any:
    async def progress(done: float, total: float | None, message: str | None) -> None:
        call.progress(message or f"{done:g}{f' of {total:g}' if total else ''}")

    # The session's method sends one request. The client's would send some again by itself.
    meta = {"rienda/key": call.key, "rienda/request": request}
    answer = asyncio.ensure_future(
        session.client.session.call_tool(name, arguments, progress_callback=progress, meta=meta)
    )
    while not (await asyncio.wait([answer], timeout=0.5))[0]:
        # Ending the session stops a program that hangs, once no other call needs it.
        if call.cancelled:
            answer.cancel()
            session.retire()
            raise TimeoutError(f"{name} did not answer in time")
    return answer.result()


def _failure(session: sessions.Session, error: Exception, request: str, changes: bool) -> Exception:
    if isinstance(error, extra("mcp.shared.exceptions", "mcp").MCPError):
        code, said = error.code, error.message
        if code == INVALID_PARAMS and not _ABOUT_THE_RESULT.search(said):
            return NotApplied("invalid_input", said)
        if code == METHOD_NOT_FOUND:
            return NotApplied("bug", said)
    for content, response in session.refusals:
        if request.encode() in content and response.status_code in (401, 403, 404, 429):
            return sessions.refused(response)
    if isinstance(error, TimeoutError):
        return error
    why = secrets.redact_error(describe(error))
    return Unanswered(why) if changes else NotApplied("unavailable", why)
