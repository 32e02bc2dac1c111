"""Small HTTP services on loopback that keep what they receive."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

HANG_UP = object()


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def json(self):
        return json.loads(self.body)


class WebServer:
    """`script` holds the next answers, each (status, body[, headers]) or HANG_UP. After those, `answer` decides."""

    KIND = ThreadingHTTPServer

    def __init__(self, answer=None, tls=None):
        self.requests, self.script, self.tls = [], [], tls
        self.answer = answer or self.answer

    def answer(self, request):
        return 200, {}

    def __enter__(self):
        server = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if len(body) < int(self.headers.get("Content-Length", 0)):
                    return
                request = Request(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                server.requests.append(request)
                answer = server.script.pop(0) if server.script else server.answer(request)
                if answer is HANG_UP:
                    return
                status, content, headers = (*answer, {})[:3]
                data = content if isinstance(content, bytes) else json.dumps(content).encode()
                kind = "text/html" if isinstance(content, bytes) else "application/json"
                self.send_response(status)
                for name, value in {"Content-Type": kind, "Content-Length": len(data), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

            def log_message(self, *arguments):
                pass

        self._server = self.KIND(("127.0.0.1", 0), Handler)
        if self.tls:
            self._server.socket = self.tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(self.tls)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


class Shop(WebServer):
    """It makes a refund for every request, whatever its key, so that a repeat shows."""

    # One request at a time, so that a look-up cannot overtake the request that it asks about.
    KIND = HTTPServer
    REFUND = {
        "path": "/orders/{order}/refunds",
        "parameters": [{"name": "order"}, {"name": "amount", "type": "decimal as text"}],
        "amount": "amount",
        "currency": "EUR",
        "observe": "/orders/{order}",
        "lookup": {"path": "/refunds?reference={key}", "found_in": "data", "absent_on": "an empty list"},
    }

    def __init__(self):
        super().__init__()
        self.refunds = []

    def answer(self, request):
        if request.method == "POST":
            refund = {"id": len(self.refunds) + 1, "reference": request.headers["idempotency-key"], **request.json}
            self.refunds.append(refund)
            return 201, refund
        if request.path.endswith("/refunds"):
            return 200, {"data": [item for item in self.refunds if item["reference"] == request.query["reference"]]}
        return 200, {"status": "paid"}


class McpServer(WebServer):
    """Streamable HTTP with the `initialize` handshake, listing 50 tools to a page.

    `on_call(request)` gives a tool's result, {"error": ...}, or an answer as in `script`.
    """

    def __init__(self, tools, on_call=None):
        super().__init__()
        self.tools, self.calls = tools, []
        self.on_call = on_call or (lambda request: said("done"))

    def answer(self, request):
        if request.method != "POST":
            return 405, {}
        message = request.json
        method, parameters = message["method"], message.get("params") or {}
        if "id" not in message:
            return 202, b""
        result = {"error": {"code": -32601, "message": "Method not found"}}
        if method == "initialize":
            about = {"name": "test", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        elif method == "tools/list":
            start = int(parameters.get("cursor") or 0)
            more = {"nextCursor": str(start + 50)} if start + 50 < len(self.tools) else {}
            result = {"tools": self.tools[start : start + 50], **more}
        elif method == "tools/call":
            self.calls.append(parameters)
            result = self.on_call(request)
        if not isinstance(result, dict):
            return result
        return 200, {"jsonrpc": "2.0", "id": message["id"], **(result if "error" in result else {"result": result})}


def said(text, error=False):
    return {"content": [{"type": "text", "text": text}], "isError": error}


def mcp_tool(name, *required, **more):
    properties = {item: {"type": "string"} for item in required}
    return {"name": name, "inputSchema": {"type": "object", "properties": properties, "required": [*required]}, **more}
