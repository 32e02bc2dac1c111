"""Model connections against loopback servers: the protocols, the causes of failure, prices and the test button."""

import json
import socket
import threading
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from governance.builtin import providers
from governance.builtin.conversation import arguments_of, calls_of, text_of
from governance.builtin.kind import KIND
from governance.builtin.providers import Model, ReplyLost, TooLong
from governance.connectors.actions import save_connection, try_connection
from rienda import Connection, NotApplied
from runs.actors import operator
from runs.refusals import Invalid
from tests.support.model_server import Error, Hangup, ModelServer, calls, says

KEY = "sk-planted-0123456789abcdef"
QUESTION = [{"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Look up order 7."}]}]
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = [{"name": "look_up", "description": "Read an order.", "parameters_json_schema": SCHEMA}]


def model_at(address, key=KEY, **settings):
    return Model(Connection("brain", address, {"model": "small"} | settings, {"api_key": key} if key else {}))


def round_trip(model):
    """A call, stored as JSON, then sent back with its result."""
    reply = model.request(QUESTION, TOOLS)
    stored = json.loads(json.dumps(providers.storable(reply.message)))
    [call] = calls_of(stored)
    assert (call["tool_name"], arguments_of(call), reply.tokens) == ("look_up", {"order": "7"}, 120)
    result = {
        "part_kind": "tool-return",
        "tool_name": "look_up",
        "tool_call_id": call["tool_call_id"],
        "content": "Paid",
    }
    last = model.request([*QUESTION, stored, {"kind": "request", "parts": [result]}], TOOLS)
    assert text_of(last.message) == "It is paid."


@contextmanager
def serving(*bodies):
    """Answers each POST with the next JSON body, and gives the address and the requests."""
    requests, replies = [], list(bodies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append((self.path.partition("?")[0], self.headers, body))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(replies.pop(0)).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


CHAT_PROVIDERS = """openai-compatible openai-chat alibaba cerebras deepseek fireworks heroku litellm moonshotai nebius
ollama ovhcloud sambanova together vercel vllm zai azure"""


@pytest.mark.parametrize("provider", CHAT_PROVIDERS.split())
def test_a_chat_completions_provider_calls_a_tool(provider):
    with ModelServer([calls("look_up", order="7"), says("It is paid.")]) as server:
        address = server.url.replace("/v1", "/openai/v1") if provider == "azure" else server.url
        round_trip(model_at(address, provider=provider))
    first, second = server.requests
    assert KEY in first.headers.get("api-key", "") + first.headers.get("authorization", "")
    assert first.body.get("max_tokens", first.body.get("max_completion_tokens")) == 8192
    assert second.texts("tool") == ["Paid"]


def test_anthropic_gets_its_signed_thinking_back():
    frame = {"id": "m", "type": "message", "role": "assistant", "model": "claude-sonnet-5-5"}
    frame["usage"] = {"input_tokens": 100, "output_tokens": 20}
    thinking = {"type": "thinking", "thinking": "I should look.", "signature": "c2lnbmVk"}
    call = {"type": "tool_use", "id": "toolu_1", "name": "look_up", "input": {"order": "7"}}
    with serving(
        frame | {"content": [thinking, call], "stop_reason": "tool_use"},
        frame | {"content": [{"type": "text", "text": "It is paid."}], "stop_reason": "end_turn"},
    ) as (address, requests):
        round_trip(model_at(address, provider="anthropic", model="claude-sonnet-5-5"))
    path, headers, body = requests[1]
    assert path == "/v1/messages" and KEY in str(headers)
    assert body["messages"][1]["content"] == [thinking, call]
    assert body["messages"][2]["content"][0]["tool_use_id"] == "toolu_1"


def test_openai_is_reached_through_its_responses_protocol():
    frame = {"id": "r", "object": "response", "created_at": 1, "model": "gpt-4o", "status": "completed"}
    frame["usage"] = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "look_up", "arguments": '{"order":"7"}'}
    text = {"type": "output_text", "text": "It is paid.", "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}
    with serving(frame | {"output": [call]}, frame | {"output": [message]}) as (address, requests):
        round_trip(model_at(f"{address}/v1", provider="openai", model="gpt-4o"))
    path, _, body = requests[1]
    assert path == "/v1/responses"
    assert body["input"][-1] == {"type": "function_call_output", "call_id": "call_1", "output": "Paid"}


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        (Error(429), NotApplied, "rate_limited"),
        (Error(429, code="insufficient_quota"), NotApplied, "unauthorized"),
        (Error(500), NotApplied, "unavailable"),
        (Error(503), NotApplied, "unavailable"),
        (Error(401), NotApplied, "unauthorized"),
        (Error(404), NotApplied, "bug"),
        (Error(400), NotApplied, "bug"),
        (Error(400, code="context_length_exceeded"), TooLong, "bug"),
        (Hangup(), ReplyLost, "unavailable"),
    ],
)
def test_a_fault_is_asked_once_and_has_a_cause(fault, kind, cause):
    with ModelServer([fault]) as server, pytest.raises(NotApplied) as raised:
        model_at(server.url).request(QUESTION, TOOLS)
    assert (type(raised.value), raised.value.cause, len(server.requests)) == (kind, cause, 1)


def test_a_rate_limit_passes_on_the_wait():
    limit = Error(429, "Slow down.", headers={"Retry-After": "17"})
    with ModelServer([limit]) as server, pytest.raises(NotApplied, match="brain answered 429: Slow down") as raised:
        model_at(server.url).request(QUESTION, TOOLS)
    assert raised.value.retry_after == 17


def test_a_request_that_was_never_sent_is_not_a_lost_reply():
    with socket.socket() as closed, pytest.raises(NotApplied, match="cannot be reached") as raised:
        closed.bind(("127.0.0.1", 0))
        model_at(f"http://127.0.0.1:{closed.getsockname()[1]}/v1").request(QUESTION, TOOLS)
    assert (type(raised.value), raised.value.cause) == (NotApplied, "unavailable")


def test_a_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(NotApplied) as raised:
        model_at(f"http://127.0.0.1:{silent.getsockname()[1]}/v1", timeout=1).request(QUESTION, TOOLS)
    assert raised.value.cause in ("timeout", "unavailable")


def test_a_redirect_does_not_take_the_key_elsewhere():
    with ModelServer([says("Hello.")]) as other:
        moved = Error(307, headers={"Location": f"{other.url}/chat/completions"})
        with ModelServer([moved]) as server, pytest.raises(NotApplied, match="307"):
            model_at(server.url).request(QUESTION, TOOLS)
    assert other.requests == []


def test_a_key_in_the_environment_is_not_sent_unasked(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelServer([says("Hello.")]) as server:
        model_at(server.url, key=None, provider="openai-chat").request(QUESTION, TOOLS)
    assert KEY not in str(server.requests[0].headers)


def test_prices_are_entered_or_published_and_never_guessed(settings):
    here = "http://127.0.0.1:9/v1"
    assert model_at(here, input_price="2", output_price="10").cost(1000, 100) == Decimal("0.003")
    assert model_at(here, input_price="0", output_price="0").cost(1000, 100) == 0
    assert model_at(here, provider="openai-chat", model="gpt-4o").cost(1000, 100) == Decimal("0.0035")
    assert model_at(here, model="gpt-4o").cost(1000, 100) is None
    assert model_at(here, provider="openai-chat", model="unheard-of").cost(1000, 100) is None
    settings.RIENDA_CURRENCY = "EUR"
    assert model_at(here, provider="openai-chat", model="gpt-4o").cost(1000, 100) is None


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(NotApplied, match=r"rienda\[models\]"):
        model_at("http://127.0.0.1:9/not-cached")


@pytest.mark.sqlite
def test_the_test_button_says_what_it_found(db):
    script = [calls("ready"), says("Ready!").but(usage=None), Error(401, f"Incorrect API key: {KEY}")]
    with ModelServer(script) as server:
        priced = {"model": "small", "input_price": "2.5", "output_price": "10"}
        save_connection("brain", "model", f"{server.url}/chat/completions", priced, {"api_key": KEY}, actor=operator())
        good = try_connection("brain", actor=operator())["message"]
        save_connection("brain", "model", server.url, {"model": "small"}, actor=operator())
        doubtful = try_connection("brain", actor=operator())["message"]
        refused = try_connection("brain", actor=operator())
    assert good == "small answered and called a tool. A million tokens cost 2.5 USD to read and 10 USD to write."
    assert all(words in doubtful for words in ("did not call the tool", "reports no usage", "price is not known"))
    assert refused["cause"] == "unauthorized"
    assert refused["message"] == "Model brain answered 401: Incorrect API key: [secret]"


@pytest.mark.sqlite
def test_half_a_price_is_refused(db):
    with pytest.raises(Invalid, match="both prices"):
        save_connection("brain", "model", "", {"model": "small", "input_price": "1"}, actor=operator())


@pytest.mark.sqlite
def test_a_saved_key_does_not_follow_a_change_of_provider(db):
    save_connection("brain", "model", "", {"provider": "openai", "model": "small"}, {"api_key": KEY}, actor=operator())
    save_connection("brain", "model", "", {"provider": "openai", "model": "large"}, actor=operator())
    with pytest.raises(Invalid, match="Enter api_key again"):
        save_connection("brain", "model", "", {"provider": "deepseek", "model": "large"}, actor=operator())


@pytest.mark.parametrize("address", ["localhost:11434", "ftp://host", "http://", "http://h:x/", "http://h/v1?key=1"])
def test_a_bad_address_is_refused(address):
    with pytest.raises(ValueError, match="address"):
        KIND.check_address(address)
