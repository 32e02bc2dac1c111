"""Failures that changed nothing, and a database that goes away at the worst moment."""

import itertools
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import OperationalError, connections

from approvals.actions import resuming
from rienda import NotApplied, ToolFailed, agent, tool
from runs import clock, rows, seals
from runs.actions import claims
from tests.support.shop import Shop

ONE = {"orders": ["1"]}


def caller(kind, script, **options):
    """An agent that makes one call of this kind, which raises what `script` holds and then works."""
    calls = []

    def work(*_):
        calls.append(clock.now())
        if script:
            raise script.pop(0)
        return "worked"

    flaky = tool(lambda call: work(), name="flaky", risk="read" if kind == "read" else "low", **options)

    @agent(tools=[flaky])
    def patient(run):
        try:
            return run.step("it", work) if kind == "step" else run.call("it", flaky)
        except ToolFailed as failure:
            return f"{failure.cause}: {failure.message}"

    return patient, calls


@pytest.mark.parametrize("kind", ["step", "read", "effect"])
def test_transient_failures_back_off_and_honour_the_targets_wish(world, kind):
    script = [NotApplied("unavailable"), NotApplied("timeout"), NotApplied("rate_limited", retry_after=90)]
    patient, calls = caller(kind, script)
    run = world.start(patient)
    while world.state(run) == "waiting: retry":
        world.wait((run.wake_at - clock.now()).total_seconds())
    assert run.result == "worked"
    assert [later - earlier for earlier, later in itertools.pairwise(calls)] == [
        timedelta(seconds=s) for s in (1, 2, 90)
    ]
    assert run.events.filter(kind__endswith=".retrying").count() == 3


@pytest.mark.parametrize("kind", ["read", "effect"])
def test_retries_have_a_cap_and_the_last_error_is_kept_word_for_word(world, kind):
    patient, calls = caller(kind, [NotApplied("unavailable", f"503 from <gateway> #{n}") for n in range(2)], retries=1)
    run = world.start(patient)
    world.wait(600)
    world.wait(600)
    assert (world.state(run), len(calls)) == ("blocked: retries_exhausted", 2)
    assert run.reason_detail.endswith("503 from <gateway> #1")


@pytest.mark.parametrize("kind", ["step", "read", "effect"])
@pytest.mark.parametrize(("cause", "code"), [("conflict", "effect_conflict"), ("unauthorized", "agent_error")])
def test_other_causes_go_to_a_person_who_can_have_it_tried_again(world, kind, cause, code):
    patient, calls = caller(kind, [NotApplied(cause, "No")])
    run = world.start(patient)
    world.wait(600)
    assert (world.state(run), len(calls)) == (f"blocked: {code}", 1)
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    assert (world.state(run), run.result) == ("waiting: outcome_review", "worked")


@pytest.mark.parametrize("kind", ["read", "effect"])
def test_an_exception_declared_as_not_applied_goes_back_to_the_agent(world, kind):
    patient, calls = caller(kind, [LookupError("No such order")], not_applied=LookupError)
    run = world.start(patient)
    assert (run.result, len(calls)) == ("invalid_input: LookupError: No such order", 1)


def test_a_target_that_cannot_be_observed_gets_no_request_for_approval_until_it_can(world):
    shop, down = Shop(), [ConnectionRefusedError("down")]

    @shop.refund.observe
    def state(order):
        if down:
            raise down.pop()
        return "paid"

    run = world.start(shop.agent, ONE)
    assert (world.state(run), world.pending(run)) == ("waiting: retry", [])
    world.wait(1)
    assert world.pending(run)[0].card["observed"] == "paid"


@pytest.mark.parametrize("committed", [False, True], ids=["before the commit", "just after it"])
def test_losing_the_connection_at_each_write_repeats_no_call_and_rows_agree_with_events(world, monkeypatch, committed):
    monkeypatch.setattr(claims, "FIRST_PAUSE_SECONDS", 0)
    shop = Shop(risk="low", look_up=False)
    expected = world.events(world.start(shop.agent, {"orders": ["calm"]}))
    database = connections["default"]
    countdown = [-1]

    def failing(commit):
        def counted(*args):
            countdown[0] -= 1
            if countdown[0] != 0:
                return commit(*args)
            if committed:
                commit(*args)
            database.connection.close()
            raise OperationalError("The server closed the connection unexpectedly")

        return counted

    monkeypatch.setattr(database, "_commit", failing(database._commit))
    # On PostgreSQL a step is one statement, which commits by itself.
    monkeypatch.setattr(rows, "insert_if", failing(rows.insert_if))
    for write in itertools.count(1):
        run = world.create(shop.agent, {"orders": [str(write)]})
        countdown[0] = write
        with suppress(OperationalError):
            world.work()
        reached, countdown[0] = countdown[0] <= 0, -1
        world.outlive_claim()
        assert world.state(run) == "completed"
        assert shop.orders.count(str(write)) == 1
        assert [kind for kind in world.events(run) if kind not in ("run.recovered", "run.resumed")] == expected
        assert (run.steps.count(), run.effects.get().attempts.count(), run.checkpoints.count()) == (2, 1, 1)
        seals.verify(run.receipt.document())
        if not reached:
            break
    assert write > 5
