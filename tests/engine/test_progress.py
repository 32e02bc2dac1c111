"""Checkpoints, stalls and budgets."""

import itertools
from decimal import Decimal

import pytest

from approvals.actions import contracts
from rienda import agent, tool
from runs.models import Run
from tests.support.services import wait_until
from tests.support.shop import Shop


def searcher(finding, rounds=6):
    @agent
    def search(run):
        for number in range(rounds):
            run.step(f"search {number}", finding, number)
            run.checkpoint(
                f"round {number}", f"Great progress, round {number}", evidence=[f"search {number}", f"note {number}"]
            )

    return search


@pytest.mark.parametrize(
    ("on_stall", "state"), [("block", "blocked: no_progress"), ("pause", "paused"), ("slow", "waiting: timer")]
)
def test_an_agent_that_brings_nothing_new_is_stopped_whatever_it_says(world, on_stall, state):
    run = world.start(searcher(lambda number: "nothing found"), stop={"on_stall": on_stall})
    assert world.state(run) == state
    assert list(run.checkpoints.order_by("pk").values_list("material", flat=True)) == [True, False, False]


def test_a_slowed_run_goes_on_ever_more_slowly(world):
    run = world.start(searcher(lambda number: "nothing found"), stop={"on_stall": "slow"})
    world.wait(60)
    world.wait(119)
    assert run.checkpoints.count() == 4
    world.wait(1)
    assert run.checkpoints.count() == 5


def test_a_slow_agent_with_new_evidence_is_not_stopped(world):
    run = world.start(searcher(lambda number: world.take_time(20 * 60) or f"page {number}"))
    assert world.state(run) == "waiting: outcome_review"


def test_a_loop_with_no_checkpoints_is_stopped_after_two_are_missed(world):
    @agent
    def loop(run):
        for number in itertools.count():
            run.step(f"again {number}", int)

    run = world.start(loop, stop={"checkpoint_steps": 10})
    assert (world.state(run), run.spent_steps) == ("blocked: no_progress", 22)
    # Lists of events go by id.
    assert list(run.events.order_by("pk").values_list("number", flat=True)) == list(range(1, run.version + 1))


@pytest.mark.parametrize(("reports", "state"), [(True, "waiting: outcome_review"), (False, "blocked: no_progress")])
def test_a_long_call_is_overdue_only_if_it_reports_no_progress(world, reports, state):
    @tool(risk="read")
    def copy(call, part: int):
        world.take_time(3600)
        if reports:
            call.progress(f"Part {part}")

    run = world.start(
        agent(lambda run: [run.call(f"copy {n}", copy, part=n) for n in range(3)], tools=[copy], name="copier")
    )
    assert world.state(run) == state


def test_the_owner_sees_a_calls_progress_while_it_runs(world):
    @tool(risk="low")
    def copy(call):
        call.progress("40 of 90 MB")
        return wait_until(lambda: Run.objects.get().activity)

    run = world.start(agent(lambda run: run.call("copy", copy), tools=[copy], name="copier"))
    assert (run.result, run.activity) == ("40 of 90 MB", "")


def test_time_spent_waiting_makes_no_checkpoint_overdue(world):
    run = world.start(agent(lambda run: [run.sleep(f"day {n}", seconds=86400) for n in range(3)], name="sleeper"))
    for _ in range(3):
        world.wait(86400)
    assert world.state(run) == "waiting: outcome_review"


def test_a_checkpoint_keeps_what_it_was_told_and_the_spend_so_far(world):
    @agent
    def reporter(run):
        run.step("think", lambda: run.spend(cost="0.25", tokens=100) or "idea")
        report = run.artifact("report.md", "# Report")
        run.checkpoint(
            "half", "Halfway", evidence=["think", report], decisions=["Skip A"], blockers=["B is down"], next="C"
        )

    checkpoint = world.start(reporter).checkpoints.get()
    assert [(item["name"], item["kind"], item["new"]) for item in checkpoint.evidence] == [
        ("think", "step", True),
        ("report.md", "artifact", True),
    ]
    assert (checkpoint.decisions, checkpoint.blockers, checkpoint.next) == (["Skip A"], ["B is down"], "C")
    assert checkpoint.spend == {"cost": "0.25", "tokens": 100, "steps": 1}


@pytest.mark.parametrize(
    ("contract", "more"),
    [
        ({"budget": {"cost": "0.25"}}, {"budget": {"cost": "0.3"}}),
        ({"budget": {"steps": 8}}, {"budget": {"steps": 9}}),
        ({"stop": {"after_effects": 2}}, {"stop": {"after_effects": 3}}),
    ],
)
def test_a_limit_stops_the_run_before_it_is_passed_and_amending_lets_it_go_on(world, contract, more):
    shop = Shop(risk="low", cost="0.1")
    run = world.start(shop.agent, {"orders": ["1", "2", "3"]}, **contract)
    assert (world.state(run), shop.orders) == ("blocked: budget_exhausted", ["1", "2"])
    contracts.amend(run.pk, 1, more, **world.by(world.owner))
    world.work()
    assert (world.state(run), shop.orders, run.spent_cost) == ("completed", ["1", "2", "3"], Decimal("0.3"))


def thinker(asked):
    def think(run):
        run.reserve(tokens=600)
        asked.append(1)
        run.spend(tokens=250)

    return agent(lambda run: [run.step(f"turn {n}", think, run) for n in range(5)], name="thinker")


def test_tokens_are_reserved_before_they_are_spent_and_settled_after(world):
    asked = []
    run = world.start(thinker(asked), budget={"tokens": 1000})
    assert (world.state(run), len(asked), run.spent_tokens, run.reserved) == ("blocked: budget_exhausted", 2, 500, {})


def test_what_a_crashed_step_reserved_counts_as_spent(world):
    with world.dying_at("after_success", "turn 0"):
        run = world.start(thinker([]))
    world.outlive_claim()
    assert (world.state(run), run.spent_tokens) == ("waiting: outcome_review", 600 + 5 * 250)
