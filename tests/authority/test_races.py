"""Races on PostgreSQL. One side holds its transaction open until `pg_locks` shows every rival waiting for it."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from django.db import connection, transaction

from approvals.actions import contracts, decisions, ending, halts, leases, policies
from approvals.models import Scope
from approvals.policy import Policy
from governance.accounts.actions import roles
from rienda import agent
from runs import actors, clock, payloads
from runs.actions import claims, pausing
from runs.changes import changing_run
from runs.models import Attempt, Effect, Event, Receipt, Run
from runs.refusals import Refusal
from tests.authority.desk import scope, try_to_start
from tests.support.services import wait_until

pytestmark = pytest.mark.postgresql


@pytest.fixture
def race():
    """`race(first, *rivals)` gives what each returned, or the refusal that it raised."""

    def outcome(action):
        try:
            return action()
        except Refusal as refusal:
            return refusal

    def blocked():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(DISTINCT pid) FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()[0]

    def run(first, *rivals, meanwhile=lambda: None):
        with transaction.atomic():
            won = first()
            futures = [pool.submit(outcome, rival) for rival in rivals]
            wait_until(lambda: blocked() == len(rivals) or any(each.done() for each in futures), "rivals to block")
            assert not any(each.done() for each in futures), "A rival did not wait for the lock."
            meanwhile()
        return [won, *(each.result() for each in futures)]

    with ThreadPoolExecutor(24) as pool:
        yield run


def hold(run):
    return lambda: Run.objects.select_for_update().get(pk=run.pk)


def test_a_change_that_waited_for_its_run_reads_the_clock_afterwards(world, desk, race, monkeypatch):
    run, released = desk.open(), []
    monkeypatch.setattr(clock, "frozen", None)

    def change():
        with changing_run(run.pk, actors.operator()) as change:
            return change.now

    _, read = race(hold(run), change, meanwhile=lambda: released.append(clock.now()))
    assert read >= released[0]


def test_approve_deny_and_twenty_starts_yield_one_decision_and_at_most_one_start(world, desk, race):
    desk.open()
    for name, winner in (("a", 0), ("b", 1), ("c", None)):
        desk.ask(name)
        card, effect = desk.card(name), desk.effect(name)
        deciders = [
            partial(decisions.approve, card.pk, review_digest=world.digest(card), **world.by(world.reviewer)),
            partial(decisions.deny, card.pk, reason="No", **world.by(world.second_reviewer)),
        ]
        first = hold(desk.run) if winner is None else deciders.pop(winner)
        outcomes = race(first, *deciders, *[partial(try_to_start, effect)] * 20)

        assert [each.code for each in outcomes if isinstance(each, Refusal)] == ["already_decided"]
        approved, starts = card.votes.get().approves, outcomes[-20:].count(True)
        assert starts == effect.attempts.count() <= approved
        assert winner is None or starts == approved == (winner == 0)


@pytest.mark.parametrize("room", ["scope count", "scope total", "lease uses", "lease amount"])
def test_twenty_effects_racing_for_room_for_five_start_exactly_five(world, desk, race, room):
    limit = {"lease uses": {"max_uses": 5}, "lease amount": {"max_amount": 119}}.get(room)
    desk.open({"tools": {"refund": limit or {}}})
    for number in range(20):
        desk.ask(str(number), work=False)
    world.work()
    if limit:
        world.set_policy(desk.agent, tools={"refund": limit | {"risk": "low"}})
    else:
        desk.approve(
            "0",
            work=False,
            scope=scope(count=5, total_amount="999") if "count" in room else scope(count=99, total_amount="119"),
        )

    outcomes = race(hold(desk.run), *(partial(try_to_start, effect) for effect in Effect.objects.all()))
    assert outcomes[1:].count(True) == Attempt.objects.count() == Effect.objects.filter(state="started").count() == 5
    for counter in (desk.lease(), *Scope.objects.all()):
        assert (counter.uses, counter.amount_used) == (5, 100)


def stops(world, desk):
    """Each takes away the authority for the effect, and gives what it says was in flight, if it says."""
    run, root = desk.run.pk, world.by(world.root)
    return {
        "revoke": lambda: leases.revoke(desk.lease().pk, **root)[1],
        "pause": lambda: pausing.pause(run, **root),
        "cancel": lambda: ending.cancel(run, **root)[1],
        "halt": lambda: halts.halt(reason="Stop", tool="refund", **root)[1],
        "amend": lambda: contracts.amend(run, 1, {"objective": "Other"}, **root) and None,
        "policy": lambda: policies.save(desk.row, Policy(quorum=2), **root) and None,
        "role": lambda: roles.remove(world.reviewer, "reviewer", desk.row, **root) and None,
    }


@pytest.mark.parametrize("stop", ["revoke", "pause", "cancel", "halt", "amend", "policy", "role"])
def test_a_start_comes_wholly_before_a_stop_and_is_named_or_does_not_come_at_all(world, desk, race, stop):
    for start_first in (False, True):
        desk.open({"quorum": 1})
        desk.ask(name := str(start_first))
        desk.approve(name, work=False)
        start, action = partial(try_to_start, desk.effect(name)), stops(world, desk)[stop]

        started, named = race(start, action) if start_first else reversed(race(action, start))
        assert started == start_first == bool(desk.effect(name).attempt)
        assert named in (None, [desk.effect(name)] if start_first else [])
        if stop == "halt" and not start_first:
            ending.cancel(desk.run.pk, **world.by(world.root))
            halts.lift(Event.objects.get(kind="halt.placed").data["halt"], **world.by(world.root))


def test_a_decision_that_waited_for_the_lock_is_judged_by_the_roles_after_it(world, desk, race):
    desk.open()
    desk.ask("a")
    card = desk.card("a")
    approve = partial(decisions.approve, card.pk, review_digest=world.digest(card), **world.by(world.reviewer))
    remove = partial(roles.remove, world.reviewer, "reviewer", desk.row, **world.by(world.root))
    assert race(remove, approve)[1].code == "not_found"


def test_two_votes_at_once_make_a_quorum_once_and_one_person_cannot_vote_twice(world, desk, race):
    desk.open({"quorum": 2})
    desk.ask("a")
    card = desk.card("a")
    vote = partial(decisions.approve, card.pk, review_digest=world.digest(card))
    first, second = (partial(vote, **world.by(person)) for person in (world.reviewer, world.second_reviewer))
    assert race(first, first, second)[1].code in ("already_voted", "already_decided")
    assert (card.votes.count(), world.events(desk.run).count("approval.approved")) == (2, 1)


def test_requests_with_one_key_at_once_make_one_run(world, desk, race):
    world.add(desk.agent)
    start = partial(contracts.start, "clerk", {}, key="once", **world.by(world.owner))
    outcomes = race(start, start, start)
    assert outcomes == [(Run.objects.get(), created) for created in (True, False, False)]


def test_cancel_against_completion_200_times_gives_one_final_state_and_the_reply_says_which(world, race):
    """The worker's side is the write with which a pass completes a run, under a real claim."""

    @agent
    def idle(run):
        pass

    def complete(claim):
        try:
            claim.write(lambda change: ending.conclude(change, payloads.exact("result", None), True))
        except claims.ClaimLost:
            return "lost"
        return "completed"

    world.add(idle)
    Run.objects.filter(pk__in=[world.create(idle).pk for _ in range(200)]).update(state="running")
    for number, run in enumerate(Run.objects.all()):
        worker = partial(complete, claims.take(run.pk, actor=actors.worker("rival")))
        cancel = partial(ending.cancel, run.pk, **world.by(world.owner))
        if number % 2:
            reply, worked = race(cancel, worker)
            assert (reply[0].state, worked) == ("cancelled", "lost")
        else:
            worked, refusal = race(worker, cancel)
            assert (worked, refusal.code, refusal.extra["state"]) == ("completed", "run_ended", "completed")

    halves = {"cancelled": 100, "completed": 100}
    assert Counter(Run.objects.values_list("state", flat=True)) == halves
    assert Counter(receipt.sealed["state"] for receipt in Receipt.objects.all()) == halves
    assert Counter(event.data["state"] for event in Event.objects.filter(kind="run.finished")) == halves
