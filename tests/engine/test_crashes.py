"""Real workers, killed and frozen, against a target that counts what it receives."""

import os

import pytest
from celery import Celery
from redis import Redis

from approvals.models import Approval
from runs import nudges
from runs.models import Event, Run
from tests.support.services import wait_until

POINTS = ["before_call", "after_start", "in_flight", "after_success", "after_record"]


def test_a_kill_at_each_point_gives_one_effect_with_a_look_up_and_at_most_one_without(stage):
    stage.begin(HOLD=1)
    names = [(tool, f"{tool}@{point}") for tool in ("findable", "blind") for point in POINTS]
    runs = {name: stage.start((tool, name)) for tool, name in names}
    stage.held(*runs)
    stage.kill()
    stage.deployment.start_engine()

    for_a_person = ["blind@after_start", "blind@in_flight", "blind@after_success"]
    for name, run in runs.items():
        stage.reach(run, "blocked: effect_uncertain" if name in for_a_person else "completed")
    assert stage.received == {name: 1 for name in runs if name not in for_a_person[:2]}


def test_approvals_one_at_a_time_survive_restarts_and_are_honoured_with_every_worker_down(stage, cast):
    stage.begin()
    run = stage.start(("blind", "free"), ("gated", "first"), ("gated", "second"))
    for name in ("first", "second"):
        approval = wait_until(Approval.objects.filter(effect__name=name).first)
        assert approval.card["arguments"] == {"name": name, "amount": "9.99"}
        stage.kill()
        cast.approve(approval, work=False)
        stage.deployment.start_engine()
    stage.reach(run, "completed")

    assert [(line["name"], line["amount"]) for line in stage.ledger] == [
        (name, "9.99") for name in ("free", "first", "second")
    ]
    assert Approval.objects.count() == cast.events(run).count("approval.requested") == 2
    assert run.leases.get(tools=["gated"]).uses == 2


@pytest.mark.postgresql
def test_a_frozen_worker_that_thaws_after_a_takeover_starts_and_overwrites_nothing(stage, cast):
    frozen = stage.begin(HOLD="freeze", RIENDA_CLAIM_SECONDS=2)
    sent = stage.start(("findable", "sent@after_success"))
    stage.held("sent@after_success")
    unsent = stage.start(("findable", "unsent@after_start"))
    os.waitid(os.P_PID, frozen.pid, os.WSTOPPED | os.WNOWAIT)

    other = stage.deployment.worker()
    for run in (sent, unsent):
        stage.reach(run, "completed")
    receipts = [run.receipt.document() for run in (sent, unsent)]
    stage.release()
    frozen.thaw()
    wait_until(lambda: Event.objects.filter(kind="effect.late_reply").count() >= 2, "the thawed worker's evidence")

    assert [(line["name"], line["process"]) for line in stage.ledger] == [
        ("sent@after_success", frozen.pid),
        ("unsent@after_start", other.pid),
    ]
    assert [Run.objects.get(pk=run.pk).receipt.document() for run in (sent, unsent)] == receipts
    assert cast.effect(unsent, "unsent@after_start").result["process"] == other.pid


@pytest.mark.postgresql
def test_gaining_workers_with_every_message_delivered_twice_takes_over_and_repeats_nothing(stage):
    stage.begin(TWICE=1, RIENDA_CONCURRENCY=20)
    runs = [stage.start(("blind", f"{number} a"), ("blind", f"{number} b"), hold_first=True) for number in range(50)]
    wait_until(lambda: Run.objects.exclude(claimed_by="").count() == 20)
    stage.deployment.worker(TWICE=1, RIENDA_CONCURRENCY=20)
    with Celery(broker=stage.deployment.redis.url, set_as_current=False) as publisher:
        for run in runs * 2:
            publisher.send_task(nudges.TASK, (run.pk,), queue="rienda")
    wait_until(lambda: Run.objects.exclude(claimed_by="").values("claimed_by").distinct().count() == 2)
    stage.release()

    wait_until(lambda: not Run.objects.exclude(state="completed").exists(), "every run to complete")
    assert sorted(stage.received.values()) == [1] * 100
    assert not Event.objects.filter(kind="run.recovered").exists()


@pytest.mark.postgresql
def test_every_run_goes_on_when_a_worker_is_lost_for_good_and_redis_is_flushed(stage):
    stage.begin(HOLD=1, RIENDA_CONCURRENCY=3)
    runs = [stage.start(("findable", f"{number}@after_success")) for number in range(8)]
    wait_until(lambda: len(list(stage.deployment.folder.glob("held *"))) == 3)
    stage.kill()
    with Redis.from_url(stage.deployment.redis.url) as redis:
        redis.flushall()
    stage.deployment.worker()

    for run in runs:
        stage.reach(run, "completed")
    assert sorted(stage.received.values()) == [1] * 8
