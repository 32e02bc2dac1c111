"""Pausing, cancelling, halting, revoking and amending."""

from datetime import timedelta

import pytest

from approvals.actions import contracts, ending, halts, leases, resuming
from governance.engine import passes
from runs import clock
from runs.actions import pausing
from runs.changes import wake_runs
from runs.models import Run
from tests.support.api import ok

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize(
    ("stop", "state"), [(pausing.pause, "paused"), (ending.cancel, "cancelled"), (ending.fail, "failed")]
)
def test_a_stopped_run_stays_stopped_whatever_wake_ups_were_queued(world, desk, stop, state):
    run = desk.open({"decide_seconds": 60})
    desk.ask("approved"), desk.ask("pending")
    halt, _ = halts.halt(reason="For now", **world.by(world.root))
    desk.ask("halted", "tag")
    desk.approve("approved", work=False)
    stop(run.pk, **world.by(world.owner))

    halts.lift(halt.pk, **world.by(world.root))
    world.set_policy(desk.agent, tools={"refund": {"risk": "low"}})
    if state == "paused":
        desk.approve("pending", work=False)
        leases.renew(desk.lease().pk, **world.by(world.admin))
        contracts.amend(run.pk, 1, {"objective": "Other"}, **world.by(world.owner))
    for seconds in (0, 60):
        wake_runs([run.pk], clock.now())
        passes.advance(world.host, run.pk)
        world.wait(seconds)
    assert (world.state(run), desk.calls, desk.tags) == (state, [], [])

    if state == "paused":
        resuming.resume(run.pk, **world.by(world.owner))
        world.work()
        assert (len(desk.calls), len(desk.tags)) == (2, 1)


@pytest.mark.parametrize(
    "path",
    ["/runs/1/pause", "/runs/1/cancel", "/leases/1/revoke", "/runs/1/revoke", "/agents/clerk/revoke", "/halts"],
)
def test_each_reply_names_what_was_in_flight_and_nothing_starts_after_it(world, desk, api, path):
    root, replies = api(world.root), []
    desk.open({"tools": {"refund": {"risk": "low"}}})
    desk.ask("done")
    desk.script = [lambda call: replies.append(root.post(path, {"reason": "Stop"}))]
    desk.ask("flying", work=False), desk.ask("next")
    reply = ok(replies[0], 201 if path == "/halts" else 200)
    assert [(each["name"], each["state"]) for each in reply["in_flight"]] == [("flying", "started")]
    assert (desk.orders, desk.held_by("flying")) == (["done", "flying"], "succeeded")


@pytest.mark.parametrize(
    ("of_agent", "tool", "go_ahead"),
    [(False, "", ""), (True, "", "other"), (False, "refund", "tag"), (True, "refund", "tag other")],
)
def test_a_halt_covers_a_tool_an_agent_or_everything_until_it_is_lifted(world, desk, of_agent, tool, go_ahead):
    low = {"tools": {"refund": {"risk": "low"}}}
    desk.open(low)
    halt, _ = halts.halt(agent=desk.row if of_agent else None, tool=tool, reason="Incident", **world.by(world.root))
    desk.ask("own"), desk.ask("tag", "tag")
    assert world.state(desk.run) == "waiting: halted" and "Incident" in desk.run.reason_detail
    desk.agent = desk.with_tools(desk.agent.function, name="other")
    desk.open(low)
    desk.ask("other")
    assert [each.removeprefix("order:") for each in desk.tags] + desk.orders == go_ahead.split()

    halts.lift(halt.pk, **world.by(world.root))
    world.work()
    assert (sorted(desk.orders), len(desk.tags)) == (["other", "own"], 1)


def test_each_of_two_halts_must_be_lifted_and_only_by_its_own_kind_of_admin(world, desk, refusal):
    desk.open()
    own, _ = halts.halt(agent=desk.row, reason="Ours", **world.by(world.admin))
    everything, _ = halts.halt(reason="Theirs", **world.by(world.root))
    desk.ask("a", "tag")
    for halt, person in ((everything, world.admin), (own, world.owner)):
        with refusal("forbidden"):
            halts.lift(halt.pk, **world.by(person))
    halts.lift(own.pk, **world.by(world.admin))
    world.work()
    assert desk.effect("a").reason["halt"] == everything.pk


def test_amending_narrows_at_once_and_extends_no_lease(world, desk, refusal):
    run, owner = desk.open({"resources": ["order:*"], "budget": {"steps": 50}}), world.by(world.owner)
    desk.ask("a1", "tag")
    ends = desk.lease("tag").expires_at
    world.skip(100)
    contracts.amend(run.pk, 1, {"resources": ["order:a*"], "lease_seconds": 86400}, reason="Only these", **owner)
    desk.ask("b1", "tag")
    assert world.state(run) == "blocked: tool_out_of_scope"
    assert (desk.lease("tag").expires_at, desk.lease("tag").uses, run.revision) == (ends, 1, 2)
    assert run.events.get(kind="run.amended").data["changes"]["resources"] == {"was": ["order:*"], "is": ["order:a*"]}

    for beyond in ({"resources": ["*"]}, {"budget": {"steps": 51}}):
        with refusal("outside_policy"):
            contracts.amend(run.pk, 2, beyond, **owner)
    contracts.amend(run.pk, 2, {"resources": ["order:*"], "lease_seconds": 10, "budget": {"steps": None}}, **owner)
    world.work()
    assert (len(desk.tags), desk.lease("tag").expires_at) == (2, clock.now() + timedelta(seconds=10))
    assert Run.objects.get().contract.budget.steps == 50
