import asyncio
import socket
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import httpx
import pytest
from pydantic import Field

import rienda
from approvals.actions import ending
from rienda import AsyncClient, Call, Connection, Denied, NotApplied, Refused, ToolFailed, Unreachable, Waiting, tool
from runs.models import Effect, Run
from runs.refusals import Invalid
from tests.support.services import PATIENCE, wait_until
from tests.support.shop import Shop, lose_reply

pytestmark = pytest.mark.sqlite


def waits(run, name, called, **arguments):
    with pytest.raises(Waiting) as caught:
        run.try_call(name, called, **arguments)
    return caught.value


def row(run):
    return Run.objects.get(pk=run.id)


def test_the_same_tools_work_hosted_and_external(world, connect, shop, twenty):
    hosted = world.start(shop.agent, {"orders": ["1"]})
    world.approve(hosted)
    run = connect(shop.get_order, shop.refund).start("support", "Refund order 1")
    assert run.call("read:1", shop.get_order, order="1")["total"] == "20.00"
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(run.call, "refund:1", shop.refund.options(why="It broke"), **twenty)
        (approval,) = wait_until(lambda: world.pending(row(run)))
        world.approve(approval, arguments={"order": "1", "amount": "15.00"})
        assert result.result(PATIENCE)["id"] == "re_2"

    assert run.call("refund:1", shop.refund, **twenty) == result.result()
    assert [made["amount"] for made in shop.refunds] == [Decimal("20.00"), Decimal("15.00")]
    assert (approval.card["observed"], approval.card["why"]) == ({"status": "paid"}, "It broke")
    assert approval.card["headline"] == hosted.effects.get().headline
    run.checkpoint("done", "Refunded", evidence=["refund:1"])
    assert run.complete({"total": Decimal("15.00")})["result"] == {"total": "15.00"}


def test_every_reply_may_be_lost_once(world, connect, twenty):
    shop, lost = Shop(risk="low"), set()
    client = connect(shop.refund)

    def lose(response):
        if (request := (response.request.url, response.request.content)) not in lost:
            lost.add(request)
            raise httpx.ReadError("The connection was reset")

    client.transport.http.event_hooks["response"] = [lose]
    run = client.start("support")
    assert run.call("refund:1", shop.refund, **twenty)["id"] == "re_1"
    run.checkpoint("done", "Refunded")
    run.complete()
    assert (len(shop.calls), world.state(Run.objects.get())) == (1, "waiting: outcome_review")
    assert {url.path.rpartition("/")[2] for url, _ in lost} >= {"runs", "effects", "start", "finish", "complete"}


@pytest.mark.parametrize("down_from", ["effects", "start", "finish"])
def test_with_the_server_down_no_effect_starts_and_no_outcome_is_lost(world, connect, twenty, down_from):
    shop = Shop(look_up=False)
    client = connect(shop.refund)
    run = client.start("support")
    waits(run, "refund:1", shop.refund, **twenty)
    world.approve(row(run))
    client.transport.retry_seconds = 0.2
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))

        def divert(request):
            if request.url.path.endswith(down_from):
                request.url = request.url.copy_with(port=closed.getsockname()[1])

        client.transport.http.event_hooks["request"] = [divert]
        with pytest.raises(Unreachable, match="ConnectError"):
            run.call("refund:1", shop.refund, **twenty)
    assert len(shop.calls) == (down_from == "finish")
    client.transport.http.event_hooks["request"] = []
    assert (run.try_call("refund:1", shop.refund, **twenty)["id"], len(shop.calls)) == ("re_1", 1)


def test_a_changed_state_asks_again_and_a_denial_gives_its_reason(world, connect, shop, twenty, site):
    run = connect(shop.refund).start("support")
    waiting = waits(run, "refund:1", shop.refund, **twenty)
    assert waiting.url == f"{site.url}/approvals/{world.approve(row(run)).pk}"
    shop.status["1"] = "disputed"
    assert waits(run, "refund:1", shop.refund, **twenty).code == "approval"
    assert not run.wait(timeout=0)
    world.deny(row(run), "It is disputed")
    assert run.wait(timeout=0)
    with pytest.raises(Denied, match="It is disputed"):
        run.call("refund:1", shop.refund, **twenty)

    waits(run, "refund:2", shop.refund, **twenty)
    ending.cancel(run.id, **world.by(world.owner))
    with pytest.raises(Refused, match="cancelled"):
        run.call("refund:2", shop.refund, **twenty)
    assert shop.calls == []


def test_after_an_unclear_failure_it_looks_before_it_sends_again(world, connect, twenty):
    shop = Shop(risk="low")
    run = connect(shop.refund).start("support")
    shop.script = [lose_reply, ConnectionResetError(), None, NotApplied("invalid_input", "No such order")]
    assert run.try_call("found", shop.refund, **twenty)["id"] == "re_1"

    assert waits(run, "absent", shop.refund, **twenty).code == "reconciling"
    world.wait(29)
    assert waits(run, "absent", shop.refund, **twenty).code == "reconciling"
    world.wait(1)
    assert run.call("absent", shop.refund, **twenty)["id"] == "re_2"
    assert [attempt for _, attempt in shop.calls] == [1, 1, 2]

    with pytest.raises(ToolFailed, match="No such order"):
        run.call("refused", shop.refund, **twenty)
    with pytest.raises(ToolFailed, match="amount"):
        run.call("invalid", shop.refund, order="1", amount="many")


def test_with_no_look_up_an_unclear_failure_goes_to_a_person(world, connect, twenty):
    shop = Shop(risk="low", look_up=False)
    run = connect(shop.refund).start("support")
    shop.script = [lose_reply]
    for _ in range(2):
        assert waits(run, "it", shop.refund, **twenty).code == "effect_uncertain"
        world.wait(600)
    assert len(shop.calls) == 1


def test_functions_checks_defaults_and_secrets_of_a_tool_work_from_the_client(world, connect):
    paid, closed = [], set()

    @tool(resource=lambda account: f"account:{account}", amount=lambda cents: Decimal(cents) / 100, currency="EUR")
    def pay(call: Call, account: str, cents: int, nonce: str = Field(default_factory=lambda: uuid.uuid4().hex)):
        paid.append(nonce)
        call.spend("0.25")
        return {"used": call.connection("bank").secrets["key"], "odd": float("nan")}

    pay.check(lambda account: "It is closed" if account in closed else None)
    run = connect(pay, connections=[Connection("bank", secrets={"key": "hunter2-hunter2"})]).start("support")
    for account in "ab":
        waits(run, account, pay, account=account, cents=150)
    first, second = world.pending(row(run))
    assert first.effect.headline == "Pay 1.5 EUR on account:a"
    with pytest.raises(Invalid, match="cannot be edited"):
        world.approve(first, arguments={"account": "a", "cents": 99999})
    world.approve(first)
    world.approve(second)

    assert run.call("a", pay, account="a", cents=150) == {"used": "[redacted]", "odd": "nan"}
    closed.update("abc")
    run.call("a", pay, account="a", cents=150)
    for account in "bc":
        with pytest.raises(Denied, match="It is closed"):
            run.call(account, pay, account=account, cents=150)
    assert (paid, row(run).spent_cost) == ([first.card["arguments"]["nonce"]], Decimal("0.25"))


def test_a_long_call_reports_that_it_is_running_and_hears_of_a_cancel(world, connect):
    @tool(risk="low")
    def copy(call: Call):
        call.progress("Halfway")
        wait_until(lambda: row(run).activity == "Halfway")
        ending.cancel(run.id, **world.by(world.owner))
        return wait_until(lambda: call.cancelled)

    run = connect({"name": "copy", "risk": "low", "timeout": 0.3}).start("support")
    assert run.call("copy", copy) is True
    assert world.state(row(run)) == "cancelled"


def test_the_async_client_runs_tools_on_its_callers_loop_and_starts_nothing_once_cancelled(world, connect, site, api):
    loops, observing, go = [], threading.Event(), threading.Event()

    @tool
    async def send(call: Call, to: str):
        loops.append(asyncio.get_running_loop())
        return to

    @tool(risk="low")
    def late(call: Call):
        loops.append("late")

    @late.observe
    def hold(call: Call):
        if call.key:
            observing.set()
            go.wait(PATIENCE)

    connect(send, late)
    secret = api(world.cast_on("support")).secret

    def approve_all():
        for approval in wait_until(lambda: len(found := world.pending(Run.objects.get())) == 2 and found):
            world.approve(approval, work=False)

    async def main():
        async with AsyncClient(site.url, secret, poll_seconds=0.02) as client:
            run = await client.start("support", key="k")
            sent = [run.call(to, send, to=to) for to in "ab"]
            assert await asyncio.gather(*sent, asyncio.to_thread(approve_all)) == ["a", "b", None]

            task = asyncio.create_task(run.call("late", late))
            await asyncio.to_thread(observing.wait, PATIENCE)
            task.cancel()
            await asyncio.wait([task])
            go.set()
            await asyncio.to_thread(wait_until, lambda: "rienda-client" not in [t.name for t in threading.enumerate()])
            await run.checkpoint("sent", "Sent both")
            assert (await (await client.run(run.id)).complete("ok"))["result"] == "ok"
            return asyncio.get_running_loop()

    assert loops == [asyncio.run(main())] * 2
    assert Effect.objects.get(name="late").attempt == 0


def test_a_missing_or_wrong_token_says_so(site, monkeypatch):
    monkeypatch.delenv("RIENDA_TOKEN", raising=False)
    with pytest.raises(rienda.DefinitionError, match="RIENDA_TOKEN"):
        rienda.Client(site.url)
    with rienda.Client(f"{site.url}/api/v1/", "wrong") as client, pytest.raises(Refused, match="not known") as caught:
        client.start("support")
    assert caught.value.advice == "stop"
