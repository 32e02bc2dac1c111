"""An effect that may have happened is never repeated on a guess."""

import threading
from datetime import timedelta
from decimal import Decimal

import pytest

from approvals.actions import contracts, ending, leases
from governance.engine import passes
from governance.engine.host import Host
from rienda import Absent, CannotTell, Differs, Found, NotApplied, tool
from runs import clock
from runs.actions import claims, findings, pausing
from runs.models import Connection, Run
from runs.refusals import Conflict
from tests.support.services import wait_until
from tests.support.shop import Shop, lose_reply

LOST = ConnectionResetError("The request may or may not have arrived")
ONE = {"orders": ["1"]}


def low(*script, **options):
    shop = Shop(risk="low", **options)
    shop.script = list(script)
    return shop


def resolve(world, run, outcome, attempt=1, **more):
    effect = world.effect(run, "refund:1")
    findings.resolve(effect.pk, attempt=attempt, outcome=outcome, note="I looked", **world.by(world.owner), **more)
    world.work()


def test_found_is_believed_at_once(world):
    shop = low(lose_reply)
    run = world.start(shop.agent, ONE)
    assert (world.state(run), len(shop.calls)) == ("completed", 1)
    assert world.effect(run, "refund:1").result["id"] == "re_1"
    assert [each["kind"] for each in run.receipt.sealed["exceptions"]] == ["reconciled"]


def test_absent_is_believed_only_after_settling_and_the_key_stays_the_same(world):
    shop = low(LOST)
    run = world.start(shop.agent, ONE)
    world.wait(29)
    assert (world.state(run), len(shop.calls)) == ("waiting: reconciling", 1)
    world.wait(1)
    key = world.effect(run, "refund:1").key
    assert (world.state(run), shop.calls) == ("completed", [(key, 1), (key, 2)])
    assert (run.leases.get().uses, run.effects_started) == (1, 1)


def test_a_look_up_that_began_before_settling_proves_nothing_however_long_it_took(world):
    shop = low(LOST)
    looks = []

    @shop.refund.reconcile
    def slow(call):
        looks.append(len(shop.calls))
        if len(looks) == 1:
            world.take_time(60)
            return Absent()
        return Found("it landed meanwhile")

    run = world.start(shop.agent, ONE)
    assert (world.state(run), looks, len(shop.calls)) == ("completed", [1, 1], 1)


def test_after_a_crash_settling_counts_from_the_end_of_the_claim(world):
    shop = low()
    with world.dying_at("after_start", "refund:1"):
        run = world.start(shop.agent, ONE)
    world.outlive_claim()
    world.wait(29)
    assert (world.state(run), shop.calls) == ("waiting: reconciling", [])
    world.wait(1)
    assert (world.state(run), shop.orders) == ("completed", ["1"])
    assert run.events.filter(kind="run.resumed").first().data["after"] == "crash"


def test_a_look_up_at_another_destination_is_not_made(world):
    Connection.objects.create(name="shop", address="https://old.example", changed_at=clock.now())
    shop = low(LOST, connections=["shop"])
    run = world.start(shop.agent, ONE)
    Connection.objects.update(address="https://new.example", moves=1)
    world.wait(30)
    assert (world.state(run), len(shop.calls)) == ("blocked: effect_uncertain", 1)
    assert "destination has changed" in run.reason_detail


def test_an_approval_does_not_follow_its_effect_to_another_destination(world):
    Connection.objects.create(name="shop", address="https://old.example", changed_at=clock.now())
    shop = Shop(connections=["shop"])
    run = world.start(shop.agent, ONE)
    world.approve(run, work=False)
    Connection.objects.update(address="https://new.example", moves=1)
    world.work()
    assert (world.state(run), shop.calls) == ("waiting: approval", [])
    assert "https://new.example" in world.pending(run)[0].card["destination"]["shop"]


def test_a_look_up_says_nothing_about_a_later_attempt(world):
    shop = low(LOST, LOST, look_up=False)
    run = world.start(shop.agent, ONE)
    resolve(world, run, "not_applied")
    world.skip(60)
    Run.objects.update(wake_at=clock.now())
    claim = claims.take(run.pk, actor=world.host.actor)
    claim.write(lambda change: findings.record(change, world.effect(run, "refund:1"), 1, Absent(), change.now))
    assert world.effect(run, "refund:1").state == "uncertain"
    claim.write(lambda change: findings.record(change, world.effect(run, "refund:1"), 2, Absent(), change.now))
    assert world.effect(run, "refund:1").state == "proposed"


@pytest.mark.parametrize("answer", [CannotTell("The index lags"), None, False])
def test_a_look_up_that_cannot_tell_goes_to_a_person_who_can_look_again(world, answer):
    shop, answers = low(lose_reply), [answer]
    shop.refund.reconcile(lambda call: answers[0])
    run = world.start(shop.agent, ONE)
    world.wait(3600)
    assert (world.state(run), len(shop.calls)) == ("blocked: effect_uncertain", 1)
    answers[0] = Found("there")
    findings.look_again(run.reason["effect"], **world.by(world.owner))
    world.work()
    assert (world.state(run), len(shop.calls)) == ("completed", 1)


def test_a_failing_look_up_is_tried_again_and_then_left_to_a_person(world):
    shop = low(LOST)

    @shop.refund.reconcile
    def down(call):
        raise ConnectionRefusedError("down")

    run = world.start(shop.agent, ONE)
    assert world.state(run) == "waiting: reconciling"
    for _ in range(findings.LOOKS):
        world.wait(60)
    assert (world.state(run), len(shop.calls)) == ("blocked: effect_uncertain", 1)


def test_something_different_at_the_target_is_a_conflict_for_a_person(world):
    shop = low(LOST)
    shop.refund.reconcile(lambda call: Differs({"amount": Decimal("5")}))
    run = world.start(shop.agent, ONE)
    assert world.state(run) == "blocked: effect_conflict"
    assert world.effect(run, "refund:1").looked["observed"] == {"amount": "5"}
    resolve(world, run, "applied", result={"id": "by hand"})
    assert (world.state(run), world.effect(run, "refund:1").result) == ("completed", {"id": "by hand"})


def test_with_no_look_up_a_person_decides_and_a_stale_finding_is_refused(world):
    shop = low(LOST, LOST, look_up=False)
    run = world.start(shop.agent, ONE)
    world.wait(600)
    assert (world.state(run), len(shop.calls)) == ("blocked: effect_uncertain", 1)
    resolve(world, run, "not_applied")
    with pytest.raises(Conflict, match="attempt 2 is in question"):
        resolve(world, run, "not_applied")
    resolve(world, run, "not_applied", attempt=2)
    assert (world.state(run), shop.orders) == ("completed", ["1"])


def test_an_idempotent_tool_is_sent_again_with_its_key_and_counts_once(world):
    shop = low(lose_reply, look_up=False, idempotent=3600, cost="2")
    world.add(shop.agent, tools={"refund": {"max_uses": 1}})
    run = world.start(shop.agent, ONE, budget={"cost": "2"})
    world.wait(1)
    assert (world.state(run), shop.orders, run.spent_cost) == ("completed", ["1"], 2)
    assert [attempt for _, attempt in shop.calls] == [1, 2]


@pytest.mark.parametrize(("seconds", "state"), [(3500, "completed"), (3590, "blocked: effect_uncertain")])
def test_sending_again_needs_authority_and_a_target_that_still_remembers(world, seconds, state):
    shop = low(lose_reply, look_up=False, idempotent=3600)
    run = world.start(shop.agent, ONE)
    leases.revoke_run(run.pk, **world.by(world.admin))
    world.wait(seconds)
    assert len(shop.calls) == 1
    leases.issue(run.pk, {"tools": ["refund"]}, **world.by(world.admin))
    world.work()
    assert (world.state(run), len(shop.calls)) == (state, 2 if state == "completed" else 1)


def test_nothing_is_sent_again_after_the_deadline(world):
    shop = low(lose_reply, look_up=False, idempotent=3600)
    run = world.start(shop.agent, ONE, deadline=(clock.now() + timedelta(seconds=5)).isoformat())
    world.wait(5)
    assert (world.state(run), len(shop.calls)) == ("blocked: deadline_passed", 1)


def test_not_applied_about_a_resend_does_not_fail_the_first_attempt(world):
    refused = NotApplied("invalid_input", "Already refunded")
    shop = low(lose_reply, refused, look_up=False, idempotent=3600, retries=1)
    run = world.start(shop.agent, ONE)
    world.wait(1)
    assert (world.state(run), world.effect(run, "refund:1").state) == ("blocked: effect_uncertain", "uncertain")


def test_an_effect_that_may_have_happened_cannot_become_denied(world):
    shop = low(lose_reply, look_up=False, idempotent=3600)
    run = world.start(shop.agent, ONE)
    world.set_policy(shop.agent, tools={"refund": {"deny": True}})
    world.wait(1)
    assert (world.effect(run, "refund:1").state, len(shop.calls)) == ("uncertain", 1)
    resolve(world, run, "not_applied")
    assert (world.effect(run, "refund:1").state, len(shop.calls)) == ("denied", 1)


def test_looking_needs_no_lease_and_goes_on_while_paused(world):
    shop = low()
    with world.dying_at("after_success", "refund:1"):
        run = world.start(shop.agent, ONE)
    leases.revoke_run(run.pk, **world.by(world.admin))
    assert [effect.name for effect in pausing.pause(run.pk, **world.by(world.owner))] == ["refund:1"]
    world.outlive_claim()
    assert (world.state(run), world.effect(run, "refund:1").state) == ("paused", "succeeded")


@pytest.fixture
def hanging(world):
    """A shop whose first refund hangs until `release` is set, and only then applies."""
    shop, release = low(timeout=0.05), threading.Event()
    work = shop.refund.function
    attempts = []

    def refund(call, **arguments):
        attempts.append(call.attempt)
        if call.attempt == 1:
            release.wait()
        return work(call, **arguments)

    def finish():
        release.set()
        wait_until(lambda: not world.host.flights, "the late result")
        world.work()

    shop.refund.function, shop.attempts, shop.release, shop.finish = refund, attempts, release, finish
    # Only the refund has the short timeout: a look-up must not time out on a busy machine.
    shop.refund.hooks.clear()
    yield shop
    finish()


def keep_waiting(world, seconds):
    for _ in range(seconds // 5):
        world.host.keep()
        world.wait(5)


def test_a_call_that_timed_out_is_in_flight_while_it_runs_and_its_late_result_is_adopted(world, hanging):
    run = world.start(hanging.agent, ONE)
    keep_waiting(world, 25)
    assert world.state(run) == "waiting: reconciling"
    keep_waiting(world, 10)
    assert world.state(run) == "blocked: effect_uncertain"
    assert "still running" in run.reason_detail
    hanging.finish()
    assert (world.state(run), hanging.attempts) == ("completed", [1])


def test_absence_is_not_believed_while_the_call_still_runs(world, hanging):
    run = world.start(hanging.agent, ONE)
    keep_waiting(world, 100)
    world.host.keep()
    Run.objects.update(wake_at=clock.now())
    claim = claims.take(run.pk, actor=world.host.actor)
    claim.write(lambda change: findings.record(change, world.effect(run, "refund:1"), 1, Absent(), change.now))
    claim.write(claims.release)
    assert world.effect(run, "refund:1").state == "uncertain"


def test_a_late_success_is_adopted_before_another_start(world, hanging):
    run = world.start(hanging.agent, ONE)
    leases.revoke_run(run.pk, **world.by(world.admin))
    resolve(world, run, "not_applied")
    hanging.finish()
    assert (world.state(run), hanging.attempts) == ("completed", [1])


def test_a_late_success_that_came_during_the_next_attempt_is_adopted_when_that_one_fails(world, hanging):
    run = world.start(hanging.agent, ONE)
    hanging.refund.handling = hanging.refund.handling.model_copy(update={"timeout": None})
    hanging.script = [None, NotApplied("unavailable", "Try later")]

    def land():
        hanging.release.set()
        wait_until(lambda: not world.host.flights, "the late result")

    with world.at("after_start", "refund:1", land):
        resolve(world, run, "not_applied")
    world.wait(60)
    assert (world.state(run), hanging.attempts, hanging.orders) == ("completed", [1, 2], ["1"])


def test_a_call_that_outlasts_its_claim_three_times_keeps_it_by_renewal(world):
    rival, taken = Host("rival"), []

    def slowly(call):
        for _ in range(12):
            world.skip(claims.term().total_seconds() / 4)
            world.host.keep()
            taken.append(passes.advance(rival, run.pk))

    shop = low(slowly)
    run = world.create(shop.agent, ONE)
    world.work()
    assert (world.state(run), taken, shop.orders) == ("completed", [False] * 12, ["1"])


def test_a_worker_whose_claim_went_stale_does_not_call_the_tool(world, monkeypatch):
    shop, uptime = low(look_up=False), [0]
    monkeypatch.setattr(claims, "_uptime", lambda: uptime[0])

    def freeze():
        world.skip(11)
        uptime[0] += 11

    with world.at("after_start", "refund:1", freeze):
        run = world.start(shop.agent, ONE)
    assert shop.calls == []
    world.wait(1)
    assert (world.state(run), [attempt for _, attempt in shop.calls]) == ("completed", [2])


def test_an_expired_claim_writes_nothing_even_before_anyone_takes_over(world):
    shop = low()
    run = world.create(shop.agent, ONE)
    with world.at("after_success", "price:1", lambda: world.skip(11)):
        passes.advance(world.host, run.pk)
    assert list(run.steps.values_list("name", flat=True)) == ["read:1"]


def test_other_arguments_replace_a_proposal_before_a_start_and_are_refused_after(world):
    shop = Shop()

    @shop.with_tools
    def priced(run, amount: int):
        run.call("refund", shop.refund, order="1", amount=amount)
        run.sleep("nap", seconds=60)

    def amend(amount):
        contracts.amend(run.pk, run.revision, {"input": {"amount": amount}}, **world.by(world.owner))
        world.work()
        return world.state(run)

    run = world.start(priced, {"amount": 5})
    assert amend(6) == "waiting: approval"
    world.approve(run)
    assert amend(7) == "blocked: effect_conflict"
    assert [made["amount"] for made in shop.refunds] == [6]
    assert world.effect(run, "refund").arguments["amount"] == "6"


def test_only_a_proposal_that_the_agent_restates_may_start(world):
    shop, wanted = Shop(), [True]

    @shop.with_tools
    def fickle(run):
        if wanted:
            run.propose("refund", shop.refund, order="1", amount=1)
        run.sleep("nap", seconds=60)

    run = world.start(fickle)
    wanted.clear()
    world.approve(run)
    assert (world.state(run), shop.calls) == ("waiting: timer", [])


def test_a_repeat_is_flagged_and_waits_until_the_first_is_resolved(world):
    shop = low(LOST, look_up=False, resource=None)

    @shop.with_tools
    def twice(run):
        handles = [run.propose(name, shop.refund, order="1", amount=1) for name in ("refund:1", "again")]
        return [handle.result()["id"] for handle in reversed(handles)]

    run = world.start(twice)
    assert (world.state(run), len(shop.calls)) == ("blocked: effect_uncertain", 1)
    assert world.effect(run, "again").repeat_of == world.effect(run, "refund:1")
    resolve(world, run, "not_applied")
    assert (world.state(run), shop.orders) == ("completed", ["1", "1"])


def test_a_resource_has_one_unresolved_effect_across_runs_even_after_a_cancel(world):
    shop = low(LOST, look_up=False)
    first, second = world.start(shop.agent, ONE), world.start(shop.agent, ONE)
    assert world.state(world.start(shop.agent, {"orders": ["2"]})) == "completed"
    ending.cancel(first.pk, **world.by(world.owner))
    world.wait(60)
    assert (world.state(first), world.state(second)) == ("cancelled", "waiting: resource")
    receipt = first.receipt.document()
    assert receipt["unknown"] == [world.effect(first, "refund:1").pk]

    resolve(world, first, "not_applied")
    assert (world.state(second), world.effect(first, "refund:1").state) == ("completed", "withdrawn")
    assert Run.objects.get(pk=first.pk).receipt.document() == receipt


def test_a_start_looks_again_if_another_effect_finished_on_the_resource_since_it_observed(world):
    shop = Shop()
    shop.refund.observe(lambda order: {"refunds": shop.orders.count(order)})
    first, second = world.start(shop.agent, ONE), world.start(shop.agent, ONE)
    world.approve(first, work=False)
    world.approve(second, work=False)

    with world.at("before_call", "refund:1", lambda: passes.advance(Host("rival"), second.pk)):
        passes.advance(world.host, first.pk)
    world.work()
    assert (world.state(first), world.state(second), shop.orders) == ("waiting: approval", "completed", ["1"])
    assert world.pending(first)[0].card["observed"] == {"refunds": 1}


def test_the_state_is_observed_again_after_an_attempt_that_did_not_apply(world):
    shop = Shop()
    shop.script = [NotApplied("unavailable")]
    run = world.start(shop.agent, ONE)
    world.approve(run)
    shop.status["1"] = "disputed"
    world.wait(1)
    assert (world.state(run), len(shop.calls)) == ("waiting: approval", 1)


def test_cancelling_looks_up_what_is_unresolved_and_sends_nothing(world):
    shop = low(LOST)
    run = world.start(shop.agent, ONE)
    _, flying = ending.cancel(run.pk, **world.by(world.owner))
    world.work()
    assert (world.state(run), [effect.name for effect in flying]) == ("cancelling", ["refund:1"])
    assert not run.leases.filter(ended_at=None).exists()
    world.wait(30)
    assert (world.state(run), world.effect(run, "refund:1").state, len(shop.calls)) == ("cancelled", "withdrawn", 1)


def test_a_call_in_flight_hears_of_a_cancel_and_its_outcome_is_in_the_receipt(world):
    def until_cancelled(call):
        ending.cancel(run.pk, **world.by(world.owner))
        wait_until(lambda: call.cancelled)

    shop = low(until_cancelled)
    run = world.create(shop.agent, {"orders": ["1", "2"]})
    world.work()
    assert world.state(run) == "cancelled"
    assert [effect["state"] for effect in run.receipt.sealed["effects"]] == ["succeeded"]


def test_a_result_that_cannot_be_stored_as_it_is_is_recorded_as_altered_and_not_sent_again(world):
    shop = low(lambda call: {"nul": "a\0b", "half": "\ud800", "nan": float("nan"), "thing": object()})
    run = world.start(shop.agent, ONE)
    effect = world.effect(run, "refund:1")
    assert (world.state(run), effect.altered, len(shop.calls)) == ("completed", True, 1)
    assert effect.result == {"nul": "a\ufffdb", "half": "\ufffd", "nan": "nan", "thing": "<object>"}


def test_a_large_result_becomes_an_artifact_and_reaches_the_agent_whole(world):
    @tool(risk="low")
    def export(call):
        return "x" * 3_000_000

    run = world.start(Shop().with_tools(lambda run: len(run.call("export", export)), export, name="exporter"))
    assert (run.result, run.artifacts.count()) == (3_000_000, 1)


@pytest.mark.parametrize("look_up", [True, False])
def test_after_a_restore_each_next_effect_is_looked_up_or_left_to_a_person(world, look_up):
    shop = low(look_up=look_up, idempotent=3600)
    run = world.create(shop.agent, {"orders": ["1", "2"]})
    Run.objects.update(restored_at=clock.now())
    world.work()
    shop.refunds.append({"id": "from before", "order": "1", "key": world.effect(run, "refund:1").key})
    world.wait(30)
    expected = ("completed", ["1", "2"]) if look_up else ("blocked: effect_uncertain", ["1"])
    assert (world.state(run), shop.orders) == expected
