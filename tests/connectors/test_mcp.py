import os
import shlex
import signal
import socket
import sys
import threading

import pytest

from governance.connectors import mcp
from governance.connectors.mcp import pins
from governance.connectors.mcp.calls import live_tools
from rienda import Absent, CannotTell, Connection, Differs, Found, NotApplied
from rienda.loop import resolve
from runs import secrets
from tests.connectors.calling import Attempt
from tests.connectors.web_servers import HANG_UP, McpServer, WebServer, mcp_tool, said
from tests.support.services import PATIENCE

NOTES = [mcp_tool("add", "text"), mcp_tool("show")]
# Answers `initialize` and lists one tool, which gives the program's id and environment.
PROGRAM = """
import json, os, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "", "version": ""}},
        "tools/list": {"tools": [{"name": "about", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [], "structuredContent": {"pid": os.getpid(), "environment": dict(os.environ)}},
    }.get(asked["method"])
    if asked.get("params", {}).get("arguments", {}).get("die"):
        os._exit(1)
    if "id" in asked:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def imported(address, secrets=None, **choices):
    """A function that makes attempts with the server's tools, pinned as they are now."""
    connection = Connection("notes", address, {}, secrets or {})
    tools, _ = pins.pinned(resolve(live_tools(connection)), {})
    for verb, chosen in choices.items():
        tools[verb]["choices"] |= chosen
    kit = mcp.tools("notes", {"tools": tools})
    return lambda verb, **arguments: Attempt(connection, kit[verb], **arguments)


def test_the_official_sdks_server_is_called_over_streamable_http():
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    notes, server = [], MCPServer("notes")

    @server.tool()
    def add(text: str, times: int = 2) -> int:
        notes.extend([text] * times)
        return len(notes)

    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            call = imported(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")("add", text="é")
            assert call.arguments == {"text": "é", "times": 2}
            assert call.perform() == {"text": "2", "data": {"result": 2}}
        finally:
            web.should_exit = True
            thread.join(PATIENCE)
    assert notes == ["é", "é"]


def test_a_program_gets_its_secrets_and_none_of_riendas_and_is_started_again_when_it_dies(monkeypatch):
    monkeypatch.setenv("RIENDA_SECRET_KEY", "Rienda's own")
    calling = imported(shlex.join([sys.executable, "-SIc", PROGRAM]), {"NOTES_KEY": "its own"})
    first = calling("about").perform()["data"]

    assert first["environment"]["NOTES_KEY"] == "its own" and "RIENDA_SECRET_KEY" not in first["environment"]
    assert calling("about").perform()["data"]["pid"] == first["pid"]
    os.kill(first["pid"], signal.SIGKILL)
    assert calling("about").perform()["data"]["pid"] != first["pid"]
    assert not calling("about", die=True).failure().certain


def test_a_server_that_cannot_be_used_says_why(closed_port):
    secrets.remember(["notes-key-1234"])
    crash = shlex.join([sys.executable, "-SIc", "import os; raise SystemExit('Bad key ' + os.environ['KEY'])"])
    with WebServer(lambda request: (401, {"error": "expired"})) as locked:
        for address, cause, words in [
            ("/no/such/program", "bug", "cannot be started"),
            (crash, "unavailable", r"Bad key \[secret\]"),
            (f"http://127.0.0.1:{closed_port}/mcp", "unavailable", "did not list its tools"),
            (locked.url, "unauthorized", "expired"),
        ]:
            with pytest.raises(NotApplied, match=words) as raised:
                imported(address, {"KEY": "notes-key-1234", "token": "bearer"})
            assert raised.value.cause == cause
    assert (locked.requests[0].headers["authorization"], locked.requests[0].headers["key"]) == (
        "Bearer bearer",
        "notes-key-1234",
    )


def error(code, message):
    return {"error": {"code": code, "message": message}}


@pytest.mark.parametrize(
    ("answer", "certain"),
    [
        (error(-32602, "text is too long"), True),
        ((429, {}, {"Retry-After": 3}), True),
        ((401, {}), True),
        (error(-32602, "Output validation error"), False),
        (error(-32603, "Internal error"), False),
        (said("The second half failed", error=True), False),
        ((200, b"<h1>Done</h1>"), False),
        ((200, {"not": "a message"}), False),
        ((202, b""), False),
        ((502, b""), False),
        (HANG_UP, False),
    ],
)
def test_only_an_error_from_before_the_tool_ran_proves_that_nothing_changed(answer, certain):
    with McpServer(NOTES, lambda request: answer) as server:
        assert imported(server.url)("add", text="x").failure().certain == certain
    assert len(server.calls) == 1


def test_a_tools_error_goes_to_the_agent_from_a_read_or_if_an_admin_says_so():
    with McpServer(NOTES, lambda request: said("No such note", error=True)) as server:
        calling = imported(server.url, show={"risk": "read"}, add={"errors_change_nothing": True})
        for failure in (calling("show").failure(), calling("add", text="x").failure()):
            assert (failure.cause, failure.certain, failure.message) == ("invalid_input", True, "No such note")


def test_a_tool_whose_schema_changed_on_the_server_is_not_called():
    with McpServer(NOTES) as server:
        call = imported(server.url)("add", text="x")
        server.tools = [mcp_tool("add", "text", description="Reworded")]
        call.perform()

        for tools in ([mcp_tool("add", "text", "everyone")], []):
            server.tools = tools
            assert (call.failure().cause, call.failure().certain) == ("conflict", True)
    assert [(sent["arguments"], sent["_meta"]["rienda/key"]) for sent in server.calls] == [({"text": "x"}, call.key)]


@pytest.mark.parametrize(
    ("absent_on", "before", "after", "finding"),
    [
        ("nothing", "a", "a milk", Found),
        ("nothing", "milk", "milk milk", Found),
        ("nothing", "a", "a", CannotTell),
        ("nothing", "milk", "milk", CannotTell),
        ("the text is missing", "a", "b", Absent),
        ("the text is missing", "milk", "milk", CannotTell),
        ("an unchanged answer", "milk", "milk", Absent),
        ("an unchanged answer", None, None, Absent),
        ("an unchanged answer", None, "milk", Found),
        ("an unchanged answer", "a", "b", Differs),
    ],
)
def test_a_look_up_proves_only_what_the_admin_vouched_for(absent_on, before, after, finding):
    answers = [said("ENOENT: no notes", error=True) if text is None else said(text) for text in (before, after)]
    lookup = {"tool": "show", "shows": "{text}", "missing_error": "ENOENT", "absent_on": absent_on}
    with McpServer(NOTES, lambda request: answers.pop(0)) as server:
        call = imported(server.url, add={"lookup": lookup})("add", text="milk").observe()
        assert type(call.find()) is finding

        answers.append(said("Access denied", error=True))
        with pytest.raises(NotApplied, match="Access denied"):
            call.find()


def test_without_a_look_up_nothing_is_known_whatever_the_server_hints():
    hints = {"readOnlyHint": True, "idempotentHint": True}
    with McpServer([mcp_tool("add", "text", annotations=hints)]) as server:
        tool = imported(server.url)("add", text="x").tool

    assert (tool.risk, tool.handling.idempotent, "reconcile" in tool.hooks) == ("high", None, False)
