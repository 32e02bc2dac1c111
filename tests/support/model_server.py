"""A model on loopback that speaks the chat-completions protocol, with scripted replies and faults.

    with ModelServer([calls("refund", order="7"), Error(503), says("Done.")]) as model:
        ...  # point a client at model.url
    assert model.requests[-1].messages[-1]["role"] == "tool"

A script is a list, played in order of arrival, or a function from a `Request` to a reply. `by_turn` makes a script
that answers a repeated request in the same way.
"""

import json
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Reply:
    """`calls` holds (name, arguments) or (name, arguments, id); arguments given as a text are sent as they are.
    `usage` is (input, output) tokens, or None for a server that reports none. Add two replies for parallel calls."""

    text: str | None = None
    calls: tuple = ()
    usage: tuple | None = (100, 20)
    finish_reason: str | None = None

    def __add__(self, other):
        return replace(self, text=self.text or other.text, calls=self.calls + other.calls)

    def but(self, **changes):
        return replace(self, **changes)


@dataclass(frozen=True)
class Error:
    status: int
    message: str = "The model server has a fault."
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Hangup:
    """The connection closes halfway through this reply."""

    reply: Reply = Reply("This reply never arrives whole.")


def says(text):
    return Reply(text)


def calls(name, /, **arguments):
    return Reply(calls=((name, arguments),))


def by_turn(*replies):
    return lambda request: replies[request.turn]


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def turn(self):
        """How many replies the history already holds."""
        return sum(message["role"] == "assistant" for message in self.messages)

    @property
    def tools(self):
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools", ())}

    def texts(self, *roles):
        return [text_of(message) for message in self.messages if not roles or message["role"] in roles]


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def check_history(messages):
    """What real servers insist on: each call is answered at once, and each answer has its call."""
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] in waiting, f"{message['tool_call_id']} answers no call"
            waiting.remove(message["tool_call_id"])
        else:
            assert not waiting, f"{waiting} got no answer"
            waiting = [call["id"] for call in message.get("tool_calls") or ()]
            assert len(set(waiting)) == len(waiting), f"{waiting} holds an id twice"
    assert not waiting, f"{waiting} got no answer"


class ModelServer:
    """An exception in the script is answered with a 400, and fails the test when the server is closed."""

    def __init__(self, script=()):
        self.requests = []
        self.problems = []
        self.play(script)
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def play(self, script):
        self._script = script if callable(script) else list(script)

    def answer(self, request):
        try:
            with self._lock:
                self.requests.append(request)
                check_history(request.messages)
                if not callable(self._script):
                    assert self._script, f"The script has no reply left for {request.messages[-1]}"
                    return self._script.pop(0)
            return self._script(request)
        except Exception:
            self.problems.append(traceback.format_exc())
            return Error(400, self.problems[-1])

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        assert not self.problems, self.problems[0]


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()

    def do_POST(self):
        length = int(self.headers.get("Content-Length", -1))
        sent = self.rfile.read(max(length, 0))
        if len(sent) != length:
            self.close_connection = True
            return
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, json.loads(sent))
        known = self.path.partition("?")[0].endswith("/chat/completions")
        answer = self.server.model.answer(request) if known else Error(404, f"There is nothing at {self.path}.")
        if isinstance(answer, Error):
            body = {"error": {"message": answer.message, "type": "error", "param": None, "code": answer.code}}
            return self._send(answer.status, json.dumps(body), answer.headers)
        cut = isinstance(answer, Hangup)
        completion = _completion(request, answer.reply if cut else answer)
        if request.body.get("stream"):
            return self._send(200, _stream(completion), {"Content-Type": "text/event-stream"}, cut=cut)
        self._send(200, json.dumps(completion), {}, cut=cut)

    def _send(self, status, text, headers, cut=False):
        data = text.encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection |= cut

    def log_message(self, *arguments):
        pass


def _completion(request, reply):
    message = {"role": "assistant", "content": reply.text}
    for index, (name, arguments, *given) in enumerate(reply.calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        call = {"id": given[0] if given else f"call_{request.turn}_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
    completion = {
        "id": f"chatcmpl-{request.turn}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": request.body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
    }
    if reply.usage:
        sent, made = reply.usage
        completion["usage"] = {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made}
    return completion


def _stream(completion):
    [choice] = completion["choices"]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        call["index"] = index
    frame = completion | {"object": "chat.completion.chunk", "usage": None}
    chunks = [
        frame | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
        frame | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
    ]
    if "usage" in completion:
        chunks.append(frame | {"choices": [], "usage": completion["usage"]})
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
