from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from approvals.actions import ending, halts, leases, resuming
from governance.external.actions import effects
from runs import actors, clock
from runs.actions import findings, pausing
from runs.refusals import Conflict
from tests.support.api import ok, refused

on_sqlite = pytest.mark.sqlite


def test_a_run_from_proposal_to_receipt_with_no_worker_and_every_request_sent_twice(world, wire):
    effect = ok(wire.propose(why="It broke"), 201)
    assert (effect["ready"], effect["advice"], effect["reason"]["code"]) == (False, "wait", "approval")
    assert ok(wire.propose())["id"] == effect["id"]
    assert world.state(wire.run) == "waiting: approval"
    assert refused(wire.to(effect, "start"), 409, "approval")["advice"] == "wait"

    world.approve(wire.run, work=False, arguments={"order": "1", "amount": "15.00"})
    assert wire.poll(effect)["ready"]
    started = ok(wire.to(effect, "start", start_id="a"))
    assert (started["attempt"], started["arguments"]) == (1, {"order": "1", "amount": "15.00"})
    assert ok(wire.to(effect, "start", start_id="a")) == started
    refused(wire.to(effect, "start", start_id="b"), 409, "already_started")

    for _ in range(2):
        done = ok(wire.to(effect, "finish", attempt=1, outcome="applied", result={"id": "re_1"}))
        assert (done["state"], done["advice"], done["result"]) == ("succeeded", "done", {"id": "re_1"})
    refused(wire.to(effect, "finish", attempt=1, outcome="not_applied"), 409, "already_finished")
    assert refused(wire.to(effect, "start"), 409, "effect_succeeded")["advice"] == "stop"
    assert (
        refused(wire.propose(arguments={"order": "2", "amount": "1"}), 409, "effect_conflict")["advice"] == "ask_again"
    )

    statement = {"name": "done", "summary": "Refunded", "evidence": ["refund:1"]}
    assert ok(wire.to_run("checkpoints", **statement), 201) == ok(wire.to_run("checkpoints", **statement))
    for _ in range(2):
        assert ok(wire.to_run("complete", result=[1]))["reason"]["code"] == "outcome_review"
    refused(wire.to_run("complete", result=[2]), 409, "run_returned")
    refused(wire.propose("another"), 409, "run_returned")

    receipt = ending.accept(wire.run.pk, **world.by(world.owner)).receipt.document()
    assert "'executor': 'agent'" in str(receipt)
    assert ok(wire.propose())["result"] == {"id": "re_1"}
    assert world.events(wire.run).count("effect.started") == 1
    assert wire.run.events.get(kind="effect.started").actor == "agent:support"


@pytest.mark.postgresql
def test_of_many_starts_at_once_one_wins(world, wire):
    effect, actor = ok(wire.propose("it", "note"), 201), actors.agent(wire.agent)

    def start(number):
        try:
            return effects.start(effect["id"], actor=actor, start_id=str(number)).attempt
        except Conflict as refusal:
            return refusal.code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(map(str, pool.map(start, range(6)))) == ["1"] + ["already_started"] * 5


@on_sqlite
@pytest.mark.parametrize(
    ("stop", "code", "advice"),
    [
        (lambda world, run: leases.revoke_run(run.pk, **world.by(world.admin)), "lease", "wait"),
        (lambda world, run: pausing.pause(run.pk, **world.by(world.owner)), "paused", "wait"),
        (lambda world, run: halts.halt(reason="Stop", **world.by(world.root)), "halted", "wait"),
        (lambda world, run: ending.cancel(run.pk, **world.by(world.owner)), "run_ended", "stop"),
        (lambda world, run: world.set_policy(run.agent, tools={"refund": {"deny": True}}), "effect_denied", "stop"),
    ],
)
def test_what_comes_after_the_approval_stops_the_start(world, wire, stop, code, advice):
    effect = ok(wire.propose(), 201)
    world.approve(wire.run)
    assert wire.poll(effect)["ready"]
    stop(world, wire.run)

    assert refused(wire.to(effect, "start"), 409, code)["advice"] == advice
    after = wire.poll(effect)
    assert (after["ready"], after["advice"], after["attempt"]) == (False, advice, 0)


@on_sqlite
def test_a_state_that_changed_since_the_review_voids_the_approval(world, wire):
    effect = ok(wire.propose(observed={"status": "paid"}), 201)
    world.approve(wire.run)

    refused(wire.to(effect, "start", observed={"status": "disputed"}), 409, "approval")
    (again,) = world.pending(wire.run)
    assert (again.card["observed"], again.replaces.state) == ({"status": "disputed"}, "void")
    world.approve(wire.run)
    ok(wire.to(effect, "start", observed={"status": "disputed"}))


@on_sqlite
def test_an_effect_that_finished_since_the_agent_observed_makes_it_observe_again(world, wire, another_wire):
    other = another_wire()
    mine, theirs = ok(wire.propose(), 201), ok(other.propose(), 201)
    world.approve(wire.run)
    world.approve(other.run)
    turns = wire.poll(mine)["turns"]
    ok(other.to(theirs, "start"))
    refused(wire.to(mine, "start", turns=turns), 409, "resource")
    ok(other.to(theirs, "finish", attempt=1, outcome="applied"))

    assert refused(wire.to(mine, "start", turns=turns), 409, "observe_again")["advice"] == "ask_again"
    ok(wire.to(mine, "start", turns=wire.poll(mine)["turns"]))


def test_a_worker_turns_silence_into_uncertainty_and_a_person_resolves_it(world, wire):
    effect = wire.started("note", start_id="a")
    world.wait(59)
    ok(wire.to(effect, "heartbeat", attempt=1, progress="Half"))
    world.wait(59)
    assert (world.state(wire.run), wire.run.activity) == ("running", "Half")
    assert refused(wire.to_run("complete"), 409, "effects_unresolved")["advice"] == "wait"

    world.wait(1)
    assert (world.state(wire.run), wire.run.claimed_by) == ("blocked: effect_uncertain", "")
    refused(wire.to(effect, "start", start_id="a"), 409, "attempt_over")
    refused(wire.to(effect, "start"), 409, "effect_uncertain")
    refused(wire.to(effect, "heartbeat", attempt=1), 409, "attempt_over")

    findings.resolve(effect["id"], attempt=1, outcome="not_applied", **world.by(world.owner))
    second = ok(wire.to(effect, "start"))
    assert (second["attempt"], second["key"]) == (2, effect["key"])


@on_sqlite
def test_the_agents_own_absent_counts_only_if_it_began_after_the_settle_time(world, wire):
    effect = wire.started("tag")
    early = wire.poll(effect)["as_of"]
    refused(wire.to(effect, "finding", attempt=1, finding="absent", began=early), 409, "already_started")
    world.wait(60)
    assert (wire.poll(effect)["advice"], world.state(wire.run)) == ("look", "waiting: reconciling")

    tomorrow = (clock.now() + timedelta(days=1)).isoformat()
    assert ok(wire.to(effect, "finding", attempt=1, finding="absent", began=tomorrow))["advice"] == "wait"
    assert ok(wire.to(effect, "finish", attempt=1, outcome="not_applied"))["state"] == "uncertain"
    world.wait(30)
    assert ok(wire.to(effect, "finding", attempt=1, finding="absent", began=early))["state"] == "uncertain"
    refused(wire.to(effect, "finding", attempt=1, finding="absent"), 422, "invalid_input")
    assert "run.blocked" not in world.events(wire.run)

    found = ok(wire.to(effect, "finding", attempt=1, finding="absent", began=wire.poll(effect)["as_of"]))
    assert (found["state"], found["advice"]) == ("proposed", "start")


@on_sqlite
@pytest.mark.parametrize(
    ("verb", "body", "state", "run"),
    [
        ("finding", {"finding": "found", "result": 7}, "succeeded", "running"),
        ("finish", {"outcome": "applied", "result": 7}, "succeeded", "running"),
        ("finding", {"finding": "differs", "observed": 8}, "conflict", "blocked: effect_conflict"),
        ("finding", {"finding": "cannot_tell"}, "uncertain", "blocked: effect_uncertain"),
    ],
)
def test_an_agent_that_returns_after_a_person_was_asked_may_still_report(world, wire, verb, body, state, run):
    effect = wire.started("tag")
    world.wait(60)
    world.wait(60)
    assert (world.state(wire.run), wire.poll(effect)["advice"]) == ("blocked: effect_uncertain", "look")

    after = ok(wire.to(effect, verb, attempt=1, **body))
    world.wait(1)
    assert (after["state"], after["result"], world.state(wire.run)) == (state, body.get("result"), run)
    assert after["advice"] != "look"


@on_sqlite
@pytest.mark.parametrize(("tool", "outcome"), [("note", "not_applied"), ("ping", "uncertain"), ("search", "uncertain")])
def test_what_is_safe_to_send_again_is_ready_after_a_backoff(world, wire, tool, outcome):
    effect = wire.started(tool)
    assert ok(wire.to(effect, "finish", attempt=1, outcome=outcome))["reason"]["code"] == "retry"
    refused(wire.to(effect, "start"), 409, "retry")
    world.wait(1)
    assert ok(wire.to(effect, "start"))["attempt"] == 2


@on_sqlite
def test_a_cancelled_run_waits_for_what_is_in_flight(world, wire):
    effect = wire.started("note")
    ending.cancel(wire.run.pk, **world.by(world.owner))
    world.work()
    assert ok(wire.to(effect, "heartbeat", attempt=1))["advice"] == "stop"
    assert world.state(wire.run) == "cancelling"
    assert ok(wire.to(effect, "finish", attempt=1, outcome="applied"))["state"] == "succeeded"
    assert world.state(wire.run) == "cancelled"


@on_sqlite
def test_a_silent_agent_is_out_of_contact_and_its_leases_lapse(world, wire, another_wire, client):
    talker = another_wire()
    for each in (wire, talker):
        ok(each.to(each.started("note"), "finish", attempt=1, outcome="applied"))
    client.force_login(world.viewer)
    assert "Out of contact" not in client.get(f"/runs/{wire.run.pk}").text
    for _ in range(13):
        world.wait(290)
        ok(talker.to_run("heartbeat"))

    assert [ok(each.http.get(f"/runs/{each.run.pk}"))["out_of_contact"] for each in (wire, talker)] == [True, False]
    assert "Out of contact" in client.get(f"/runs/{wire.run.pk}").text
    assert client.get("/runs").text.count("Out of contact") == 1
    assert ok(talker.propose("next", "note"), 201)["ready"]
    assert ok(wire.propose("next", "note"), 201)["reason"]["code"] == "lease"
    assert not ok(wire.http.get(f"/runs/{wire.run.pk}"))["out_of_contact"]


@on_sqlite
def test_the_contracts_start_and_deadline_and_an_approvals_expiry_hold(world, another_wire):
    now = clock.now()
    wire = another_wire(start_at=(now + timedelta(hours=1)).isoformat(), deadline=(now + timedelta(days=9)).isoformat())
    assert refused(wire.propose(), 409, "not_started")["advice"] == "wait"
    world.wait(3600)
    assert world.state(wire.run) == "running"

    effect = ok(wire.propose(), 201)
    world.wait(8 * 86400)
    assert world.state(wire.run) == "blocked: approval_expired"
    resuming.resume(wire.run.pk, **world.by(world.owner))
    world.work()
    assert world.state(wire.run) == "waiting: approval"
    assert ok(wire.to(effect, "withdraw"))["state"] == "withdrawn"
    assert (world.pending(wire.run), world.state(wire.run)) == ([], "running")
    world.wait(86400)
    assert world.state(wire.run) == "blocked: deadline_passed"


@on_sqlite
def test_an_agent_gives_up_once(world, wire):
    for _ in range(2):
        assert ok(wire.to_run("give_up", reason="No such order"))["state"] == "failed"
    assert refused(wire.propose(), 409, "run_ended")["advice"] == "stop"


@on_sqlite
def test_a_token_reaches_only_its_own_agents_runs_and_chooses_no_risk_owner_or_limit(world, api, wire, another_wire):
    effect, stranger = ok(wire.propose(), 201), another_wire("other").http
    for verb, body in (("start", {}), ("finish", {"attempt": 1, "outcome": "applied"}), ("withdraw", {})):
        refused(stranger.post(f"/effects/{effect['id']}/{verb}", body), 404, "not_found")
        refused(api(world.root).post(f"/effects/{effect['id']}/{verb}", body), 403, "agent_required")
    refused(stranger.get(f"/effects/{effect['id']}"), 404, "not_found")
    refused(stranger.post(f"/runs/{wire.run.pk}/complete"), 404, "not_found")
    refused(stranger.post("/runs", {"agent": "support"}), 404, "not_found")

    refused(wire.propose("b", risk="low"), 422, "invalid_input")
    refused(wire.propose("b", reported={"amount": "0"}), 422, "invalid_input")
    refused(wire.http.post("/runs", {"agent": "support", "owner": "root"}), 422, "invalid_input")
    refused(wire.http.put("/agents/support", {"tools": [{"name": "refund", "risk": "read"}]}), 403, "person_required")
    world.set_policy(wire.agent, budget={"steps": 5})
    refused(wire.http.post("/runs", {"agent": "support", "budget": {"steps": 6}}), 422, "outside_policy")
    assert ok(wire.http.post("/runs", {"agent": "support"}), 201)["budget"]["steps"] == 5


@on_sqlite
def test_a_mistaken_proposal_is_refused_with_its_cause_and_leaves_nothing(wire):
    assert "wire" in refused(wire.propose(tool="wire"), 422, "unknown_tool")["detail"]
    problem = refused(wire.propose(arguments={"order": 1, "amount": "2"}), 422, "invalid_arguments")
    assert (problem["advice"], problem["detail"]) == ("ask_again", "order: 1 is not of type 'string'.")
    refused(wire.propose(arguments={"order": "1", "amount": "-2"}), 422, "invalid_arguments")
    refused(wire.propose(name=""), 422, "invalid_input")
    assert not wire.run.effects.exists()
    refused(wire.to(ok(wire.propose(), 201), "finish", attempt=1, outcome="applied"), 409, "no_such_attempt")


@on_sqlite
def test_a_hosted_agents_token_cannot_execute_its_effects(world, api, shop):
    run = world.start(shop.agent, {"orders": ["1"]})
    world.approve(run, work=False)
    refused(api(run.agent).post(f"/effects/{world.effect(run, 'refund:1').pk}/start"), 409, "wrong_kind")
