"""What the shop and the home server share: JSON over HTTP, a bearer token, and records on disk."""

import hmac
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from runs import disk


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Service(BaseHTTPRequestHandler):
    """Subclasses give `answer`."""

    timeout = 30

    def __init__(self, *request: Any, folder: Path, token: str) -> None:
        self.folder, self.token = folder, token
        super().__init__(*request)

    def answer(self, method: str, path: list[str], query: dict[str, str]) -> Any:
        """The reply's JSON. Raising `ConnectionError` hangs up without one."""
        raise NotImplementedError

    def body(self, *fields: str) -> list[str]:
        try:
            given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            return [str(given[field]) for field in fields]
        except (ValueError, TypeError, KeyError):
            raise Refused(400, f"Send a JSON object with {', '.join(fields)}.") from None

    def records(self, name: str, **wanted: str) -> list[dict[str, Any]]:
        path = self.folder / f"{name}.json"
        kept = json.loads(path.read_text()) if path.exists() else []
        return [record for record in kept if all(record.get(key) == value for key, value in wanted.items())]

    def add_record(self, name: str, record: dict[str, Any]) -> dict[str, Any]:
        kept = self.records(name)
        record = {"id": len(kept) + 1, **record}
        with disk.staged(self.folder, [json.dumps([*kept, record], indent=2).encode()]) as staged:
            staged.replace(self.folder / f"{name}.json")
        return record

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        try:
            if not hmac.compare_digest(self.headers.get("Authorization", "").encode(), f"Bearer {self.token}".encode()):
                raise Refused(401, "The token is missing or wrong.")
            status, reply = 200, self.answer(self.command, url.path.strip("/").split("/"), dict(parse_qsl(url.query)))
        except Refused as refusal:
            status, reply = refusal.status, {"error": str(refusal)}
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def serving(service: type[Service], port: int, folder: Path, token: str) -> Iterator[str]:
    """Gives its address. It takes one request at a time, in order, so a look-up never overtakes the write it seeks."""
    with HTTPServer(("127.0.0.1", port), lambda *request: service(*request, folder=folder, token=token)) as server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name=service.__name__, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
