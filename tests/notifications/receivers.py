"""An HTTP server on a free loopback port that stands for a chat service or a webhook's receiver."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.services import PATIENCE


@dataclass(frozen=True)
class Post:
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """`replies` scripts the next answers, each a status or (status, headers). It hangs while `answering` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.received, self.replies = [], []
        self.answering = threading.Event()
        self.answering.set()
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.answering.set()
        self.shutdown()
        self.server_close()

    @property
    def types(self):
        return sorted(post.json["type"] for post in self.received)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.replies.pop(0) if self.server.replies else 200
        self.server.received.append(Post(self.path, {name.lower(): text for name, text in self.headers.items()}, body))
        self.server.answering.wait(3 * PATIENCE)
        status, headers = reply if isinstance(reply, tuple) else (reply, {})
        # As careless servers do, it quotes the address that it was called at.
        answer = json.dumps({"path": self.path}).encode()
        self.send_response(status)
        for name, text in (headers | {"Content-Length": str(len(answer))}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass
