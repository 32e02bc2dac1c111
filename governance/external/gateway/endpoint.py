"""A run's MCP endpoint. The official SDK speaks the protocol; each request stands alone, in every revision."""

import logging
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from asgiref.sync import async_to_sync, sync_to_async
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from governance.api import callers, problems
from governance.external.actions import progress
from governance.external.actions.contact import own_run
from governance.external.gateway import tools
from runs.actors import Actor
from runs.models import Run
from runs.refusals import Forbidden

log = logging.getLogger(__name__)
# It would announce a start and a stop for every request.
logging.getLogger("mcp.server").setLevel(logging.WARNING)


@csrf_exempt
def endpoint(request: HttpRequest, id: int) -> HttpResponse:
    try:
        actor = callers.agents_too(request)
        _require_own_origin(request)
        run = own_run(id, actor, "gateway")
        if request.method != "POST":
            response = problems.problem(405, "method_not_allowed", "The gateway takes only POST, and keeps no stream.")
            response["Allow"] = "POST"
        else:
            response = async_to_sync(_exchange)(request, request.body, run, actor)
    except ModuleNotFoundError:
        response = problems.problem(501, "extra_missing", "The gateway needs an extra: pip install 'rienda[mcp]'")
    except Exception as error:
        response = problems.present(request, error)
    response["Cache-Control"] = "no-store"
    return response


def _require_own_origin(request: HttpRequest) -> None:
    """A page of another site must not reach the gateway through a browser. Other clients send no Origin."""
    own = urlsplit(settings.RIENDA_URL)
    if request.headers.get("Origin", "").lower() not in ("", f"{own.scheme}://{own.netloc}".lower()):
        raise Forbidden("foreign_origin", "The gateway does not answer pages of other sites.")


async def _exchange(request: HttpRequest, body: bytes, run: Run, actor: Actor) -> HttpResponse:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    response, unread = HttpResponse(), [body]

    async def receive() -> dict[str, Any]:
        return {"type": "http.request", "body": unread.pop()} if unread else {"type": "http.disconnect"}

    async def send(message: Any) -> None:
        response.status_code = message.get("status", response.status_code)
        for name, value in message.get("headers", ()):
            response[name.decode("latin-1")] = value.decode("latin-1")
        response.write(message.get("body", b""))

    headers = [(name.lower().encode(), value.encode("latin-1", "replace")) for name, value in request.headers.items()]
    scope = {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": headers}
    manager = StreamableHTTPSessionManager(
        _server(run, actor), json_response=True, stateless=True, max_request_body_size=len(body) + 1
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)
    return response


def _server(run: Run, actor: Actor) -> Any:
    from mcp import MCPError, types
    from mcp.server.lowlevel import Server

    # Each goes back to the request's own thread, and so to its database connection.
    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        await sync_to_async(progress.heartbeat)(run.pk, actor=actor)
        return types.ListToolsResult.model_validate({"tools": tools.listed(run)})

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            result = await sync_to_async(tools.call)(run, params.name, params.arguments or {}, actor=actor)
        except Exception:
            log.exception("A gateway call of run %s failed.", run.pk)
            raise MCPError(
                types.INTERNAL_ERROR, "Rienda could not answer. It is safe to send the same call again."
            ) from None
        return types.CallToolResult.model_validate(result)

    return Server(
        "rienda",
        version=version("rienda"),
        instructions=tools.instructions(run),
        get_tool_input_schema=lambda name: run.definition.spec["tools"].get(name, {}).get("schema"),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
