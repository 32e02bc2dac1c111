import asyncio
import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.db import connection

from approvals.actions import contracts, ending, resuming
from governance.engine import passes, replay
from rienda import Denied, GiveUp, ToolFailed, agent, tool
from runs import workdirs
from runs.actions import pausing
from tests.support.shop import Shop


@dataclass
class Line:
    sku: str
    price: Decimal


class OutOfStock(Exception):
    def __init__(self, sku, *, left):
        super().__init__(f"{sku}: {left} left")
        self.left = left


def test_a_replay_returns_equal_values_of_the_same_types_without_running_the_step(world):
    value = {"line": Line("a", Decimal("1.10")), 7: (2**63, {1, 2}), "at": datetime(2030, 1, 1, tzinfo=UTC), "b": b"\0"}
    made, seen = [], []

    @agent
    def twice(run):
        seen.append((run.step("make", lambda: made.append(1) or value), run.now("now")))
        run.sleep("nap", seconds=5)

    run = world.start(twice)
    world.wait(5)

    assert world.state(run) == "waiting: outcome_review"
    assert made == [1]
    assert seen[0] == seen[1]
    assert repr(seen[1][0]) == repr(value)


@pytest.mark.parametrize(
    "error", [OutOfStock("a", left=2), FileNotFoundError(2, "No such file", "x.txt"), KeyError("k")]
)
def test_an_exception_is_stored_and_raised_again_on_replay(world, error):
    calls, caught = [], []

    def fail():
        calls.append(1)
        raise error

    @agent
    def careful(run):
        try:
            run.step("try", fail)
        except type(error) as raised:
            caught.append((type(raised), str(raised), getattr(raised, "left", None)))
        run.sleep("nap", seconds=5)

    world.start(careful)
    world.wait(5)
    assert calls == [1]
    assert caught == [(type(error), str(error), getattr(error, "left", None))] * 2


def test_another_input_makes_a_step_stale_and_the_event_says_which(world):
    ran = []

    @agent
    def adder(run, a: int, b: int):
        run.step("double", lambda number: ran.append("double") or number * 2, a)
        run.step("add", lambda left, right: ran.append("add") or left + right, left=a, right=b)
        run.sleep("nap", seconds=5)

    run = world.start(adder, {"a": 1, "b": 2})
    contracts.amend(run.pk, 1, {"input": {"a": 1, "b": 3}}, **world.by(world.owner))
    world.work()

    assert ran == ["double", "add", "add"]
    assert run.events.filter(kind="step.done").latest("number").data["changed"] == ["right"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda run, shop: [run.step("same", int), run.step("same", int)], "'same' is used twice"),
        (lambda run, shop: run.step("outer", lambda: run.step("inner", int)), "inside a step"),
        (lambda run, shop: run.step("sneak", shop.refund, None, order="1", amount=1), "ungoverned"),
        (lambda run, shop: run.step("object", object), "cannot be stored"),
        (lambda run, shop: run.spend(cost=1), "only inside a step"),
        (lambda run, shop: run.step("nul\0", int), "name must be"),
    ],
)
def test_a_mistake_blocks_the_run_and_cannot_be_caught(world, mistake, message):
    shop = Shop()

    @shop.with_tools
    def careless(run):
        try:
            mistake(run, shop)
        except Exception:
            return "carried on"

    run = world.start(careless)
    assert world.state(run) == "blocked: agent_error"
    assert message in run.reason_detail
    assert shop.calls == []


def test_an_agent_that_swallows_the_wait_can_do_nothing_more(world):
    shop, ran = Shop(), []

    @shop.with_tools
    def stubborn(run):
        for call in (
            lambda: run.call("r", shop.refund, order="1", amount=1),
            lambda: run.step("s", lambda: ran.append(1)),
        ):
            try:  # noqa: SIM105
                call()
            except BaseException:
                pass
        return "done"

    run = world.start(stubborn)
    assert (world.state(run), ran) == ("waiting: approval", [])
    world.approve(run)
    assert (world.state(run), ran) == ("completed", [1])


def test_an_uncaught_exception_names_its_line_and_resuming_runs_the_step_again(world):
    answers = [0, 4]

    @agent
    def divider(run):
        return run.step("divide", lambda: 8 // answers.pop(0))

    run = world.start(divider)
    assert "ZeroDivisionError" in run.reason_detail
    assert "test_replay.py, line" in run.reason_detail
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    assert (world.state(run), run.result) == ("waiting: outcome_review", 2)


def test_denials_and_invalid_arguments_reach_the_agent(world):
    shop = Shop()

    @shop.with_tools
    def told(run):
        try:
            run.call("bad", shop.refund, order="1", amount="-5")
        except ToolFailed as failure:
            cause = failure.cause
        try:
            run.call("good", shop.refund, order="1", amount="5")
        except Denied as denial:
            raise GiveUp(f"{cause}, then {denial.reason}") from None

    run = world.start(told)
    world.deny(run, "Already refunded")
    assert world.state(run) == "failed"
    assert run.receipt.sealed["ending"]["reason"] == "invalid_input, then Already refunded"


def test_async_tools_and_steps_work(world):
    @tool(risk="low")
    async def ping(call, text: str):
        await asyncio.sleep(0)
        return text.upper()

    @agent(tools=[ping])
    def modern(run):
        async def think():
            run.reserve(cost="2")
            run.spend(cost="1.5", tokens=7)
            return run.artifact("thought.txt", "hello").read_text()

        return run.call("ping", ping, text=run.step("think", think))

    run = world.start(modern)
    assert (run.result, run.spent_cost, run.spent_tokens, run.reserved) == ("HELLO", Decimal("1.5"), 7, {})


def test_a_step_in_hand_is_kept_when_the_run_is_paused_and_the_next_waits(world):
    ran = []

    @agent
    def steady(run):
        for name in ("one", "two"):
            run.step(name, ran.append, name)

    run = world.create(steady)
    with world.at("after_success", "one", lambda: pausing.pause(run.pk, **world.by(world.owner))):
        world.work()
    assert (world.state(run), ran) == ("paused", ["one"])
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    assert ran == ["one", "two"]


def test_a_proposal_replayed_five_times_makes_one_card_and_one_reservation(world):
    shop = Shop(cost="3")
    run = world.start(shop.agent, {"orders": ["1"]})
    for _ in range(5):
        type(run).objects.update(wake_at=run.created_at)
        world.work()

    assert world.events(run).count("approval.requested") == world.events(run).count("run.waiting") == 1
    world.approve(run)
    assert (world.state(run), run.spent_cost, run.charges.count()) == ("completed", 3, 1)


def test_finishing_withdraws_proposals_that_never_started(world):
    shop = Shop()

    @shop.with_tools
    def drafter(run):
        run.propose("refund", shop.refund, order="1", amount=1)

    run = world.start(drafter)
    assert world.state(run) == "completed"
    assert (world.effect(run, "refund").state, run.approvals.get().state, shop.calls) == ("withdrawn", "withdrawn", [])


def test_a_step_that_keeps_killing_its_worker_blocks_the_run(world):
    @agent
    def deadly(run):
        run.step("fine", int)
        run.step("deadly", int)

    run = world.create(deadly)
    for _ in range(5):
        with world.dying_at("during_call", "deadly"):
            world.outlive_claim()
    world.outlive_claim()
    assert world.state(run) == "blocked: agent_error"
    assert "died 5 times in a row, after the step fine" in run.reason_detail


@pytest.mark.parametrize(("crowded", "passes_made"), [(False, 1), (True, 3)])
def test_a_long_run_gives_up_its_worker_only_when_others_are_due(world, monkeypatch, crowded, passes_made):
    monkeypatch.setattr(replay, "SLICE_SECONDS", 0)
    ticks, entered = [0], []
    monkeypatch.setattr(replay, "time", type("Time", (), {"monotonic": staticmethod(lambda: 1 + ticks[0])}))
    world.host.crowded = crowded

    @agent
    def long(run):
        entered.append(1)
        for number in range(3):
            run.step(f"step {number}", lambda: ticks.__setitem__(0, ticks[0] + 1))

    run = world.start(long)
    assert (world.state(run), len(entered)) == ("waiting: outcome_review", passes_made)


def test_the_working_folder_lasts_until_the_run_ends_and_cleaning_follows_no_link(world, tmp_path):
    (tmp_path / "precious").write_text("mine")

    @agent
    def tidy(run):
        run.step("link", lambda: (run.workdir / "link").symlink_to(tmp_path))
        run.sleep("nap", seconds=5)
        return [path.name for path in run.workdir.iterdir()]

    run = world.start(tidy)
    world.wait(5)
    ending.accept(run.pk, **world.by(world.owner))
    assert (world.state(run), run.result) == ("completed", ["link"])
    assert not workdirs.path(run.uid).exists()
    assert (tmp_path / "precious").exists()


def test_a_waiting_run_holds_no_thread_and_no_claim_and_a_stray_message_does_nothing(world):
    @agent
    def sleeper(run):
        run.sleep("nap", seconds=60)

    before = set(threading.enumerate())
    run = world.start(sleeper)
    assert set(threading.enumerate()) <= before
    assert (run.claimed_by, connection.in_atomic_block) == ("", False)
    assert not passes.advance(world.host, run.pk)
    world.skip(60)
    assert passes.advance(world.host, run.pk)


def test_a_run_does_not_begin_or_hold_authority_before_its_start(world):
    shop = Shop()
    start_at = world.create(shop.agent, {"orders": []}).created_at.replace(year=2100, day=1)
    run = world.start(shop.agent, {"orders": ["1"]}, start_at=start_at)
    assert (world.state(run), run.leases.count()) == ("prepared", 0)
    world.wait((start_at - run.created_at).total_seconds())
    world.approve(run)
    assert shop.orders == ["1"]


@pytest.mark.sqlite
def test_storage_grows_with_the_steps_and_not_with_an_unchanged_artifact(world, db):
    @agent
    def carrier(run, steps: int):
        data = run.artifact("data.bin", bytes(range(256)) * 4096)
        for number in range(steps):
            run.step(f"step {number}", lambda artifact: artifact, data)

    def stored():
        with connection.cursor() as cursor:
            return cursor.execute(
                "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
            ).fetchone()[0]

    sizes = [stored()]
    for steps in (1000, 2000):
        assert world.start(carrier, {"steps": steps}).spent_steps == steps
        sizes.append(stored())
    files = [path.stat().st_size for path in (db.home / "artifacts").rglob("*") if path.is_file()]
    assert files == [2**20]
    assert sizes[2] - sizes[1] <= 2.2 * (sizes[1] - sizes[0])
