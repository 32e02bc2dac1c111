"""Each stated limit, just under and just over; then far over, in a server whose memory and CPU time are capped."""

import http.client
import json
import os
import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import pytest
from django.conf import settings

from governance.api import rates
from rienda import ToolFailed, agent, canonical, tool
from runs import actors, limits, paging
from runs.changes import changing_run
from runs.models import Run
from tests.support.api import ok, refused

pytestmark = pytest.mark.sqlite
MIB = 2**20


@tool(risk="low")
def echo(call, value: Any = None, size: int = 0):
    return "r" * size if size else value


@agent(tools=[echo])
def sender(run, value: Any = None, argument: int = 0, result: int = 0):
    try:
        return run.call("echo", echo, value="a" * argument or value, size=result)
    except ToolFailed as error:
        return str(error)


@pytest.fixture
def owner(world, api):
    world.add(sender)
    return api(world.owner)


def test_body_size(owner):
    full = b'{"agent": "sender"}'.ljust(8 * MIB)
    ok(owner.post("/runs", full), 201)
    assert "8,388,608 bytes" in refused(owner.post("/runs", full + b" "), 413, "body_too_large")["detail"]


def test_nesting(world, owner):
    deep = json.loads("[" * (canonical.MAX_DEPTH - 2) + "]" * (canonical.MAX_DEPTH - 2))
    run = ok(owner.post("/runs", {"agent": "sender", "input": {"value": deep}}), 201)
    world.work()
    assert ok(owner.post(f"/runs/{run['id']}/accept"))["result"] == deep
    assert ok(owner.get(f"/runs/{run['id']}/receipt"))["effects"][0]["arguments"]["value"] == deep
    over = owner.post("/runs", {"agent": "sender", "input": {"value": [deep]}})
    assert "deeper than 100" in refused(over, 400, "invalid_json")["detail"]


def test_input_and_argument_size(world, owner):
    room = limits.MAX_ARGUMENT_BYTES - len('{"value":""}')
    over = owner.post("/runs", {"agent": "sender", "input": {"value": "i" * (room + 1)}})
    assert "2,097,152 bytes" in refused(over, 422, "too_large")["detail"]
    later = {"start_at": "2999-01-01T00:00Z"}
    ok(owner.post("/runs", {"agent": "sender", "input": {"value": "i" * room}} | later), 201)

    room -= len('"size":1,')
    assert world.start(sender, {"argument": room, "result": 1}).result == "r"
    assert "2,097,152 bytes" in world.start(sender, {"argument": room + 1, "result": 1}).result


@pytest.mark.parametrize("over", [0, 1])
def test_a_result_too_large_for_a_row_becomes_an_artifact_and_is_still_given_whole(world, owner, over):
    size = limits.MAX_INLINE_BYTES - len('""') + over
    run = world.start(sender, {"result": size})
    (listed,) = owner.items("/effects")
    assert listed["state"] == "succeeded"
    assert [listed["result_artifact"]] == ([each.sha256 for each in run.artifacts.all()] if over else [None])
    assert ok(owner.get(f"/effects/{listed['id']}"))["result"] == ok(owner.get("/runs/1"))["result"] == "r" * size


@pytest.mark.parametrize(("steps", "state"), [(3, "waiting: outcome_review"), (4, "blocked: budget_exhausted")])
def test_steps_per_run(world, steps, state):
    @agent
    def counter(run):
        return [run.step(str(number), int) for number in range(steps)]

    run = world.create(counter)
    Run.objects.update(spent_steps=limits.MAX_STEPS - 3)
    world.work()
    assert (world.state(run), run.spent_steps) == (state, limits.MAX_STEPS)


def test_page_size(world, owner):
    with changing_run(world.create(sender).pk, actors.operator()) as change:
        for _ in range(paging.LARGEST_SIZE):
            change.record("run.running")
    page = ok(owner.get("/events?limit=1000"))
    assert len(page["items"]) == 1000 and page["next"]
    assert "1,000 items" in refused(owner.get("/events?limit=1001"), 422, "invalid_limit")["detail"]


def test_request_rate(world, api, owner, monkeypatch):
    seconds = 0
    monkeypatch.setattr(rates, "monotonic", lambda: seconds)
    with ThreadPoolExecutor(8) as pool:
        shares = [1499] + [1500] * 7
        list(pool.map(lambda share: [rates.limiter.admit("person:owner") for _ in range(share)], shares))
    assert sum(shares) + 1 == settings.RIENDA_REQUESTS_PER_MINUTE
    ok(owner.get("/me"))
    over = owner.get("/me", **{"X-Forwarded-For": "192.0.2.1"})
    assert "12,000 requests a minute" in refused(over, 429, "rate_limited")["detail"]
    assert over["Retry-After"] == "1"
    ok(api(world.viewer).get("/me"))
    seconds = 1
    ok(owner.get("/me"))


AGENTS = """
import itertools
from rienda import ToolFailed, agent, tool

@tool(risk="low")
def echo(call, text: str, size: int):
    return "r" * size

@agent(tools=[echo])
def sender(run, argument: int = 0, result: int = 0, words: list[str] = []):
    try:
        return len(run.call("echo", echo, text="a" * argument, size=result))
    except ToolFailed as error:
        return str(error)

@agent
def endless(run):
    for number in itertools.count():
        run.step(str(number), int)
"""


def cap(pid, *, megabytes, cpu_seconds):
    """From now on the kernel refuses the process more memory than this, and kills it after this much work."""
    held = int(re.search(r"VmData:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    used = sum(map(int, ticks)) // os.sysconf("SC_CLK_TCK")
    resource.prlimit(pid, resource.RLIMIT_DATA, (held + megabytes * MIB,) * 2)
    resource.prlimit(pid, resource.RLIMIT_CPU, (used + cpu_seconds,) * 2)


def test_far_over_each_limit_under_a_cap_on_memory_and_cpu_time(cast, api, deployment):
    deployment.add_agents(AGENTS)
    server = deployment.serve(
        RIENDA_REQUESTS_PER_MINUTE=30, RIENDA_WEB_THREADS=2, RIENDA_CONCURRENCY=1, RIENDA_CLAIM_SECONDS=120
    )
    cap(server.pid, megabytes=500, cpu_seconds=40)
    headers = {"Authorization": f"Bearer {api(cast.root).secret}"}
    address = urlsplit(deployment.url)

    for framing, beginning in (
        ("Content-Length: 100000000000", b"["),
        ("Transfer-Encoding: chunked", b"ffffffffff\r\n"),
    ):
        with closing(socket.create_connection((address.hostname, address.port))) as line:
            head = f"POST /api/v1/runs HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: {headers['Authorization']}"
            line.sendall(f"{head}\r\n{framing}\r\n\r\n".encode() + beginning + b" " * (8 * MIB + 1))
            reply = http.client.HTTPResponse(line)
            reply.begin()
            assert json.loads(reply.read())["code"] == "body_too_large"

    with httpx.Client(base_url=f"{deployment.url}/api/v1", headers=headers, timeout=120) as web:

        def start(name="sender", **fields):
            return web.post("/runs", json={"agent": name} | fields)

        def rested(reply):
            run = Run.objects.filter(pk=reply.json()["id"]).exclude(reason_code="")
            return deployment.wait_until(run.first, "the run to stop")

        for reply, cause in (
            (web.post("/runs", content=b"[" * 8 * MIB), "deeper than 100"),
            (start(input={"k" * 5 * MIB: [0] * 100_000}), "2,097,152 bytes"),
            (start(input={"words": [0] * 300_000}), "is not of type"),
            (start(tools=[0] * 300_000), "at most 10000 items"),
            (start(budget=dict.fromkeys(range(100_000), 0)), "100,000 values"),
            (web.get(f"/events?limit={10**30}"), "1,000 items"),
        ):
            assert reply.is_client_error and cause in reply.json()["detail"]
        assert "2,097,152 bytes" in rested(start(input={"argument": 10 * MIB})).result
        large = rested(start(input={"result": 10 * MIB}))
        assert (large.result, large.effects.get().state, large.artifacts.get().size) == (
            10 * MIB,
            "succeeded",
            10 * MIB + 2,
        )

        later = start("endless", start_at="2999-01-01T00:00Z")
        with changing_run(later.json()["id"], actors.operator()) as change:
            change.run.spent_steps = limits.MAX_STEPS - 20
        ok(web.patch(f"/runs/{later.json()['id']}", json={"revision": 1, "start_at": None}))
        assert "at most 1,000,000 steps" in rested(later).reason_detail

        statuses = [web.get("/me").status_code for _ in range(100)]
        assert set(statuses) == {200, 429}
    assert server.alive and "MemoryError" not in server.output
