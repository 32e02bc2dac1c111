import asyncio
import json
import re
import shlex
from datetime import timedelta

import pytest

from approvals.actions import contracts, ending, halts, leases
from governance.connectors.actions import save_connection
from governance.connectors.mcp.actions import configure_tools, import_tools
from governance.external import run_panel
from governance.external.actions import registering
from governance.external.gateway import tools
from governance.operations import retention
from runs import actors, clock
from runs.actions import pausing
from tests.external.documented import ROOT
from tests.support.api import refused
from tests.support.shop import lose_reply
from tests.support.skips import program

HOST = actors.operator()
REFUND = {"order": "1", "amount": "20.00"}
on_sqlite = pytest.mark.sqlite


@pytest.fixture(autouse=True)
def no_patience(monkeypatch):
    """The world's worker runs only when told to, so waiting for it would be in vain."""
    monkeypatch.setattr(tools, "PATIENCE_SECONDS", 0)


def open_run(world, choices, **contract):
    registering.register("desk", "gateway", {"tools": choices}, owner="owner", actor=HOST)
    world.cast_on("desk")
    return contracts.start("desk", {"objective": "Tidy up"} | contract, **world.by(world.owner))[0]


class Desk:
    """A gateway run with the shop's tools, called with bare JSON-RPC."""

    def __init__(self, world, api, shop, **contract):
        world.add(shop.agent)
        self.world, self.run = world, open_run(world, ["agent/refunds/get_order", "agent/refunds/refund"], **contract)
        self.client = api(self.run.agent).client

    def send(self, method, params, client=None, **headers):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers |= {"Accept": "application/json, text/event-stream"}
        return (client or self.client).post(f"/runs/{self.run.pk}/mcp", message, "application/json", headers=headers)

    def ask(self, tool, **arguments):
        result = self.send("tools/call", {"name": tool, "arguments": arguments}).json()["result"]
        assert result["isError"] == (result["structuredContent"]["status"] != "done")
        return result["structuredContent"]

    def call(self, tool, **arguments):
        """The answer once the worker has done what it can."""
        number = self.ask(tool, **arguments)["call"]
        self.world.work()
        return self.ask("rienda_outcome", call=number)


@pytest.fixture
def desk(world, api, shop):
    return Desk(world, api, shop)


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_official_client_writes_a_file_once_across_a_dropped_connection(world, api, site, tmp_path, mode, revision):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    (root := tmp_path / "root").mkdir()
    server = program("mcp-server-filesystem", install="sudo .ci/install.d/connectors.sh")
    save_connection("disk", "mcp", shlex.join([server, str(root)]), actor=HOST)
    import_tools("disk", actor=HOST)
    configure_tools("disk", {"read_text_file": {"risk": "read"}}, actor=HOST)
    choices = [f"connection/disk/disk_{verb}" for verb in ("write_file", "read_text_file", "move_file")]
    run = open_run(world, choices, tools=["disk_write_file", "disk_read_text_file"])
    pasted = run_panel.context(run)["client_configuration"]
    documented = re.search(r"```json\n(.*?)\n```", (ROOT / "docs/gateway.md").read_text(), re.S)[1]
    assert pasted == documented.replace("http://127.0.0.1:8000/runs/1/", f"{site.url}/runs/{run.pk}/")
    entry = json.loads(pasted.replace("AGENT_TOKEN", api(run.agent).secret))["mcpServers"]["rienda"]
    plan, seen = root / "plan.md", {}

    async def write(drop):
        async def hang_up(response):
            if drop and b'"tools/call"' in response.request.content:
                seen["dropped"] = True
                await response.aclose()
                raise httpx2.ReadError("The connection was reset")

        async with (
            httpx2.AsyncClient(headers=entry["headers"], event_hooks={"response": [hang_up]}, timeout=60) as http,
            Client(streamable_http_client(entry["url"], http_client=http), mode=mode) as client,
        ):
            assert client.protocol_version == revision and "Objective: Tidy up" in client.instructions
            seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
            return await client.call_tool("disk_write_file", {"path": str(plan), "content": "Plan\n"})

    def dropped():
        with pytest.raises(Exception):  # noqa: B017
            asyncio.run(write(drop=True))
        assert seen.pop("dropped")
        world.work()

    dropped()
    assert [name for name in seen["tools"] if not name.startswith("rienda_")] == run.contract.tools
    pending, (approval,) = asyncio.run(write(drop=False)), world.pending(run)
    assert (pending.is_error, pending.structured_content["status"], plan.exists()) == (True, "pending", False)
    assert f"{site.url}/approvals/{approval.pk}" in pending.content[0].text
    assert 'rienda_outcome with {"call": 1}' in pending.content[0].text

    world.approve(approval)
    assert plan.read_text() == "Plan\n"
    plan.write_text("Changed since\n")
    dropped()
    done = asyncio.run(write(drop=False))
    world.work()
    assert (done.is_error, plan.read_text()) == (False, "Changed since\n")
    assert "Successfully wrote" in done.content[0].text
    effect = run.effects.get()
    assert (effect.state, effect.attempt, effect.executor) == ("succeeded", 1, "rienda")


def test_reads_go_on_while_an_effect_waits_and_a_repeat_must_be_asked_for(world, desk, shop, client):
    assert desk.call("refund", **REFUND)["status"] == "pending"
    assert desk.call("get_order", order="2")["result"]["status"] == "paid"
    shop.status["2"] = "disputed"
    assert desk.call("get_order", order="2")["result"]["status"] == "disputed"
    assert desk.ask("rienda_repeat", call=1)["code"] == "not_finished"
    assert world.state(desk.run) == "waiting: approval"

    world.approve(desk.run)
    assert (world.state(desk.run), desk.run.wake_at, shop.orders) == ("running", None, ["1"])
    assert "Nothing was sent again" in desk.ask("refund", **REFUND)["message"]
    assert desk.call("rienda_repeat", call=1) == desk.call("rienda_repeat", call=1)
    assert world.pending(desk.run)[0].effect.repeat_of == world.effect(desk.run, "call:1")
    world.deny(desk.run, "Once is enough")
    assert "Denied: Once is enough" in desk.ask("refund", **REFUND)["message"]

    for _ in range(2):
        desk.ask("rienda_checkpoint", summary="Refunded", evidence=["call:1"])
    assert desk.run.checkpoints.get().material
    assert desk.call("rienda_finish", summary="All done")["status"] == "done"
    assert desk.ask("get_order", order="3")["code"] == "run_returned"
    assert ending.accept(desk.run.pk, **world.by(world.owner)).result == {"summary": "All done"}
    client.force_login(world.viewer)
    assert "Executed by Rienda" in client.get(f"/runs/{desk.run.pk}/receipt").text

    retention.prune(0, actor=HOST)
    assert [call.arguments for call in desk.run.gateway_calls.all()] == [{}] * 5


@on_sqlite
def test_a_call_waits_a_moment_for_the_worker(world, desk, monkeypatch):
    monkeypatch.setattr(tools, "PATIENCE_SECONDS", 600)
    monkeypatch.setattr(tools, "sleep", lambda seconds: world.work())
    assert desk.ask("get_order", order="1")["status"] == "done"
    assert desk.ask("refund", **REFUND)["status"] == "pending"


@on_sqlite
def test_a_worker_that_dies_after_the_effect_and_a_lost_reply_are_recovered_as_for_any_agent(world, desk, shop):
    desk.call("refund", **REFUND)
    with world.dying_at("after_success", "call:1"):
        world.approve(desk.run)
    assert desk.ask("refund", **REFUND)["status"] == "working"
    world.outlive_claim()
    assert desk.ask("refund", **REFUND)["result"]["id"] == "re_1"

    shop.script = [lose_reply]
    desk.call("refund", order="2", amount="1")
    world.approve(desk.run)
    assert (desk.ask("rienda_outcome", call=2)["status"], shop.orders) == ("done", ["1", "2"])


@on_sqlite
@pytest.mark.parametrize(
    ("stop", "status", "words"),
    [
        (lambda world, run: leases.revoke_run(run.pk, **world.by(world.admin)), "pending", "revoked"),
        (lambda world, run: pausing.pause(run.pk, **world.by(world.owner)), "pending", "paused"),
        (lambda world, run: halts.halt(reason="Stop all", actor=HOST), "pending", "Stop all"),
        (lambda world, run: ending.cancel(run.pk, **world.by(world.owner)), "denied", "ended"),
    ],
)
def test_what_comes_after_the_approval_stops_the_call(world, desk, shop, stop, status, words):
    desk.call("refund", **REFUND)
    world.approve(desk.run, work=False)
    stop(world, desk.run)
    answer = desk.call("refund", **REFUND)
    assert (answer["status"], words in answer["message"], shop.calls) == (status, True, [])


@on_sqlite
def test_an_idle_run_meets_its_deadline_and_only_the_client_counts_as_contact(world, api, shop):
    desk = Desk(world, api, shop, deadline=clock.now() + timedelta(hours=1))
    desk.call("get_order", order="1")
    assert "run.resumed" not in world.events(desk.run)
    world.wait(3600)
    assert (world.state(desk.run), desk.run.out_of_contact) == ("blocked: deadline_passed", True)
    assert desk.call("get_order", order="1")["code"] == "deadline_passed"


@on_sqlite
def test_mistaken_calls_are_refused_and_not_stored(world, api, shop):
    desk = Desk(world, api, shop, tools=["refund"])
    save_connection("bank", "custom", "", {}, {"key": "hunter2-hunter2"}, actor=HOST)
    assert desk.ask("get_order", order="1")["code"] == "unknown_tool"
    assert "amount" in desk.ask("refund", order="1")["message"]
    assert "secret" in desk.ask("refund", **REFUND, note="hunter2-hunter2")["message"]
    assert "NUL" in desk.ask("refund", **REFUND, note="\x00")["message"]
    assert desk.ask("rienda_outcome", call=10**30)["code"] == "no_such_call"
    assert not desk.run.gateway_calls.exists()
    assert (
        desk.client.post(f"/runs/{desk.run.pk}/mcp", "{", "application/json", headers={"Accept": "*/*"}).status_code
        == 400
    )


@on_sqlite
def test_only_the_agents_own_token_gets_in_and_it_cannot_execute_or_report(world, api, desk, wire, settings):
    assert desk.send("tools/list", {}, Origin=settings.RIENDA_URL).status_code == 200
    refused(desk.send("tools/list", {}, Origin="https://other.example"), 403, "foreign_origin")
    refused(desk.send("tools/list", {}, api(None).client), 401, "unauthenticated")
    refused(desk.send("tools/list", {}, wire.http.client), 404, "not_found")
    refused(desk.send("tools/list", {}, api(world.root).client), 403, "agent_required")

    desk.call("refund", **REFUND)
    world.approve(desk.run, work=False)
    refused(api(desk.run.agent).post(f"/effects/{desk.run.effects.get().pk}/start"), 409, "wrong_kind")
    settings.RIENDA_REQUESTS_PER_MINUTE = 1
    assert 429 in [desk.send("tools/list", {}).status_code for _ in range(3)]
