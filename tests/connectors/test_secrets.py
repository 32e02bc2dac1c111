"""A secret is planted in each kind of connection, and every target echoes it in its results and its errors."""

import base64
import html
import json
import re
import shlex
import sys
from contextlib import ExitStack
from urllib.parse import quote, urlsplit

import httpx
import pytest
from aiosmtpd.smtp import AuthResult
from django.test import Client

from approvals.models import Approval
from governance.builtin.actions import define_agent
from governance.connectors.actions import save_connection, try_connection
from governance.connectors.http.actions import save_operations
from governance.connectors.kinds import KINDS
from governance.connectors.mcp.actions import configure_tools, import_tools
from runs.actors import operator
from runs.models import Connection, Run
from tests.connectors.web_servers import McpServer, WebServer, mcp_tool, said
from tests.support.model_server import Error, ModelServer, calls
from tests.support.services import wait_until
from tests.support.smtp_server import SmtpServer

HOST = operator()
# Letters and digits alone come through most escaping unchanged, so the search finds a secret however it was spelt.
CORE = "Zq7plantedX9k"
PROGRAM = """
import json, os, sys
key = os.environ["KEY"]
print("starting with", key, file=sys.stderr, flush=True)
print("not a message, and long enough to be shortened in an error", key, flush=True)
for line in sys.stdin:
    asked = json.loads(line)
    fails = "fail" in json.dumps(asked.get("params", {}).get("arguments"))
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "", "version": ""}},
        "tools/list": {"tools": [{"name": "ask", "description": key, "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": key}], "isError": fails},
    }.get(asked["method"])
    if "id" in asked:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": key}}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""
AGENTS = """
import logging

from governance.connectors import stored
from rienda import ToolFailed, agent, tool

@tool(risk="low", connections=["own"])
def own_ask(call, what: str):
    key = call.connection("own").secrets["key"]
    logging.getLogger("own").warning("Using %s", key)
    call.progress(f"Using {key}")
    if what == "crash":
        raise RuntimeError(f"Bad key {key}")
    return {key: key.encode(), "large": "x" * 270_000 + key}

names = ("docs", "outbox", "shop", "git", "remote", "program")
TOOLS = {each.name: each for name in names for each in stored.tools(name)} | {"own_ask": own_ask}

@agent(tools=TOOLS.values())
def echoes(run, calls: list):
    for number, (name, arguments) in enumerate(calls):
        try:
            answer = run.call(f"call:{number}", TOOLS[name], **arguments)
        except ToolFailed as error:
            answer = error.message
        run.artifact(f"answer-{number}.txt", repr(answer))
"""
MAIL = {"to": ["a@example.com"], "subject": "Hello", "body": "Hi"}
RUNS = [
    [["docs_read", {"path": "leaked.txt"}], ["docs_write", {"path": "leaked.txt", "content": "Gone.\n"}]],
    [["outbox_send", MAIL]],
    [["shop_ask", {"what": "fine"}], ["shop_ask", {"what": "fail"}], ["shop_ask", {"what": "crash"}]],
    [["git_get_issue", {"repo": "a/fine", "number": 1}], ["git_open_issue", {"repo": "a/fail", "title": "x"}]],
    [["remote_ask", {"what": "fine"}], ["remote_ask", {"what": "fail"}]],
    [["program_ask", {"what": "fine"}], ["program_ask", {"what": "fail"}]],
    [["own_ask", {"what": "fine"}], ["own_ask", {"what": "crash"}]],
]


def secret(name):
    return f'{name}/{CORE}+"&<'


def echo(request):
    token = request.headers["authorization"].split()[1]
    spellings = [token, quote(token, safe=""), html.escape(token), base64.b64encode(token.encode()).decode()]
    status = 422 if "fail" in request.path else 500 if "crash" in request.path else 200
    body = {"id": 1, "body": " ".join(spellings), token: "as a key"}
    return status, [body] if request.path.endswith("/comments") else body


def echo_to_the_model(request):
    key = request.headers.get("Authorization") or request.headers["authorization"]
    if request.turn == 0:
        return calls("shop_ask", what="fine").but(text=f"I was given {key}")
    return Error(401, f"Incorrect key {key}")


def plant(stack, folder):
    web, model = stack.enter_context(WebServer(echo)), stack.enter_context(ModelServer(echo_to_the_model))
    remote = stack.enter_context(McpServer([mcp_tool("ask", "what", description=secret("remote"))]))
    remote.on_call = lambda request: said(request.headers["authorization"], error=b"fail" in request.body)
    smtp = stack.enter_context(SmtpServer(auth_require_tls=False, authenticator=lambda *_: AuthResult(success=True)))
    smtp.replies = [f"550 Not with {secret('mail')}"]
    (folder / "leaked.txt").write_text(f"One\n{secret('own')}\n")
    program = shlex.join([sys.executable, "-SIc", PROGRAM])
    for connection in [
        ("docs", "files", str(folder)),
        ("outbox", "email", smtp.url, {"sender": "b@example.com", "username": "b"}, {"password": secret("mail")}),
        ("shop", "http", web.url, {"test_path": "/fail"}, {"token": secret("shop") + "\n"}),
        ("git", "forge", f"{web.url}/api", {}, {"token": {"env": "FORGE_TOKEN"}}),
        ("remote", "mcp", remote.url, {}, {"token": secret("remote")}),
        ("program", "mcp", program, {}, {"KEY": secret("program")}),
        ("own", "custom", "", {}, {"key": secret("own")}),
        ("brain", "model", model.url, {"model": "small"}, {"api_key": secret("model")}),
    ]:
        try_connection(save_connection(*connection, actor=HOST).name, actor=HOST)
    operation = {"path": "/{what}", "parameters": [{"name": "what"}], "risk": "low", "observe": "/state"}
    save_operations("shop", {"ask": operation}, actor=HOST)
    for name in ("remote", "program"):
        import_tools(name, actor=HOST)
        configure_tools(name, {"ask": {"risk": "low"}}, actor=HOST)
    config = {"instructions": "Ask.", "connection": "brain", "tools": ["connection/shop/shop_ask"]}
    define_agent("clerk", config, actor=HOST)
    return model


def crawl(url, user):
    """What a signed-in admin can reach by following links to connections, agents, runs and their parts."""
    signed_in = Client()
    signed_in.force_login(user)
    pages, todo = {}, ["/", "/connections", "/agents", "/runs", "/audit"]
    with httpx.Client(base_url=url, cookies={name: it.value for name, it in signed_in.cookies.items()}) as browser:
        while todo:
            if (path := todo.pop()) not in pages:
                response = browser.get(path, timeout=60)
                assert response.status_code < 500, path
                pages[path] = response.content
                links = [urlsplit(html.unescape(link)).path for link in re.findall(r'href="(/[^"]*)"', response.text)]
                todo += [link for link in links if re.match("/(connections|runs|effects|approvals|artifacts)/", link)]
    return pages


@pytest.mark.sqlite
@pytest.mark.timeout(600)
@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_no_secret_reaches_the_database_artifacts_logs_prompts_or_pages(cast, deployment, tmp_path, monkeypatch):
    def at_rest():
        for approval in Approval.objects.filter(state="pending"):
            cast.approve(approval, work=False)
        resting = Run.objects.filter(reason_code="outcome_review") | Run.objects.filter(state="blocked")
        return resting.count() == len(runs)

    monkeypatch.setenv("FORGE_TOKEN", secret("forge"))
    with ExitStack() as stack:
        model = plant(stack, tmp_path)
        deployment.add_agents(AGENTS)
        deployment.start(RIENDA_LOG_LEVEL="debug", RIENDA_CLAIM_SECONDS=120)
        runs = [cast.create(cast.cast_on("echoes"), {"calls": each}) for each in RUNS]
        runs.append(cast.create(cast.cast_on("clerk")))
        wait_until(at_rest, "every run to stop", seconds=300)
        pages = crawl(deployment.url, cast.root)
    deployment.web.kill()

    assert set(Connection.objects.values_list("kind", flat=True)) == set(KINDS)
    for run in runs:
        errors = [attempt.error for effect in run.effects.all() for attempt in effect.attempts.all()]
        record = [errors, list(run.steps.values()), list(run.effects.values())]
        assert "[secret]" in repr(record), f"Nothing was echoed to {run.contract.input}"
        assert f"/runs/{run.pk}" in pages
    assert "Using [secret]" in deployment.web.output
    places = {path: path.read_bytes() for path in deployment.home.rglob("*") if path.is_file()} | pages
    places |= {
        "log": deployment.web.log.read_bytes(),
        "prompts": json.dumps([it.body for it in model.requests]).encode(),
    }
    in_base64 = [base64.b64encode(CORE.encode()[start : start + 9]) for start in range(3)]
    assert [name for name, data in places.items() if any(it in data for it in [CORE.encode(), *in_base64])] == []
