"""For every waiting and blocked code, a run gets there, and out again through an action that it offers."""

from datetime import timedelta

import pytest

from approvals.actions import contracts, ending, halts, leases, rewinding
from approvals.actions.resuming import resume
from rienda import Blocked, Differs, NotApplied, agent
from runs import clock, reasons
from runs.actions import findings, steps
from tests.support.shop import Shop, lose_reply

ONE = {"orders": ["1"]}
WAYS = {}


def way(function):
    """A generator that yields the stopped run and the action that it is about to take, and then takes it."""
    WAYS[function.__name__] = function
    return function


def failing(*script, **options):
    shop = Shop(risk="low", **options)
    shop.script = list(script)
    return shop


def plain(function):
    return Shop().with_tools(function, name="plain")


@way
def approval(world, owner):
    run = world.start(Shop().agent, ONE)
    yield run, "approve"
    world.approve(run)


@way
def lease(world, owner):
    run = world.start(Shop().agent, ONE, lease_seconds=60)
    world.approve(run, work=False)
    world.wait(60)
    yield run, "renew"
    leases.renew(run.reason["lease"], **world.by(world.admin))


@way
def answer(world, owner):
    run = world.start(plain(lambda run: run.ask("which", "Which colour?", choices=["red", "blue"])))
    yield run, "answer"
    steps.answer(run.pk, "blue", **owner)
    world.work()
    assert (world.state(run), run.result) == ("completed", "blue")


@way
def timer(world, owner):
    yield world.start(plain(lambda run: run.sleep("nap", until=run.now("now") + timedelta(days=3)))), "wait"
    world.skip(3 * 86400)


@way
def retry(world, owner):
    yield world.start(failing(NotApplied("unavailable")).agent, ONE), "wait"
    world.skip(1)


@way
def reconciling(world, owner):
    yield world.start(failing(ConnectionResetError()).agent, ONE), "wait"
    world.skip(30)


@way
def resource(world, owner):
    shop = failing(ConnectionResetError(), settle=5)
    world.start(shop.agent, ONE)
    yield world.start(shop.agent, ONE), "wait"
    world.skip(5)


@way
def halted(world, owner):
    halts.halt(reason="Incident", **world.by(world.root))
    run = world.start(failing().agent, ONE)
    yield run, "lift"
    halts.lift(run.reason["halt"], **world.by(world.root))


@way
def outcome_review(world, owner):
    run = world.start(agent(lambda run: "done", name="unverified"))
    yield run, "accept"
    ending.accept(run.pk, **owner)


@way
def missing_data(world, owner):
    def needy(run, address: str = ""):
        if not address:
            raise Blocked("missing_data", "Give me an address.")

    run = world.start(plain(needy))
    yield run, "amend"
    contracts.amend(run.pk, 1, {"input": {"address": "1 High Street"}}, **owner)


@way
def budget_exhausted(world, owner):
    run = world.start(failing().agent, ONE, budget={"steps": 1})
    yield run, "amend"
    contracts.amend(run.pk, 1, {"budget": {"steps": None}}, **owner)


@way
def deadline_passed(world, owner):
    run = world.start(plain(lambda run: run.sleep("nap", seconds=600)), deadline=clock.now() + timedelta(seconds=60))
    world.wait(60)
    yield run, "amend"
    contracts.amend(run.pk, 1, {"deadline": None}, **owner)
    world.work()
    world.skip(540)


@way
def tool_out_of_scope(world, owner):
    run = world.start(failing().agent, ONE, tools=["get_order"])
    yield run, "amend"
    contracts.amend(run.pk, 1, {"tools": ["get_order", "refund"]}, **owner)


@way
def verifier_failed(world, owner):
    shop = failing()
    shop.agent.verify(lambda run, result: run.call("check", shop.get_order, order="1")["status"] == "refunded")
    run = world.start(shop.agent, ONE)
    yield run, "resume"
    shop.status["1"] = "refunded"
    resume(run.pk, **owner)


@way
def no_progress(world, owner):
    run = world.start(plain(lambda run: [run.checkpoint(f"round {n}", "Thinking") for n in range(3)]))
    yield run, "resume"
    resume(run.pk, **owner)


@way
def approval_expired(world, owner):
    run = world.start(Shop().agent, ONE)
    world.wait(86400)
    yield run, "resume"
    resume(run.pk, **owner)
    world.work()
    world.approve(run)


@way
def retries_exhausted(world, owner):
    run = world.start(failing(NotApplied("timeout"), retries=0).agent, ONE)
    yield run, "resume"
    resume(run.pk, **owner)


@way
def effect_uncertain(world, owner):
    run = world.start(failing(lose_reply, look_up=False).agent, ONE)
    yield run, "resolve"
    findings.resolve(run.reason["effect"], attempt=1, outcome="applied", **owner)


@way
def effect_conflict(world, owner):
    shop = failing(ConnectionResetError())
    shop.refund.reconcile(lambda call: Differs("another refund"))
    run = world.start(shop.agent, ONE)
    yield run, "resolve"
    findings.resolve(run.reason["effect"], attempt=1, outcome="not_applied", **owner)


@way
def dependency_changed(world, owner):
    shop = failing()

    @shop.with_tools
    def dependent(run):
        run.call("read", shop.get_order, order="1")
        run.call("refund", shop.refund, order="2", amount=1)
        run.checkpoint("read", "Read it", depends_on=["read"])
        run.sleep("nap", seconds=60)

    run = world.start(dependent)
    shop.status["1"] = "disputed"
    world.wait(60)
    yield run, "resume"
    resume(run.pk, **owner)


@way
def quarantined(world, owner):
    run = world.start(plain(lambda run: run.sleep("nap", seconds=60)))
    world.add(Shop().with_tools(lambda run: None, name="plain", version="2"))
    world.wait(60)
    yield run, "rewind"
    rewinding.rewind(run.pk, None, reason="Start over on the new version", **owner)


@way
def agent_error(world, owner):
    divisors = [0, 1]
    run = world.start(plain(lambda run: 1 / divisors.pop(0)))
    yield run, "resume"
    resume(run.pk, **owner)


@pytest.mark.parametrize("code", reasons.CODES)
def test_every_code_has_a_way_out(world, code):
    story = WAYS[code](world, world.by(world.owner))
    run, action = next(story)
    assert world.state(run) == f"{reasons.CODES[code].state}: {code}"
    assert action in run.reason["actions"]
    next(story, None)
    world.work()
    assert world.state(run) == "completed"
