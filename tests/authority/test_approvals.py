from datetime import timedelta
from decimal import Decimal

import pytest

from approvals import cards, inbox
from approvals.actions import contracts, decisions, resuming
from approvals.models import Approval
from rienda import Denied, NotApplied
from runs import clock
from runs.actions import steps
from runs.models import Notice
from tests.authority.desk import Desk
from tests.support.shop import lose_reply

pytestmark = pytest.mark.sqlite


def test_three_parallel_requests_are_kept_apart(world, desk):
    desk.open()
    for name in ("first", "second", "third"):
        desk.ask(name, work=False)
    world.work()
    desk.approve("third")
    world.deny(desk.card("first"), "Already refunded")
    assert [desk.held_by(name) for name in ("first", "second", "third")] == ["denied", "approval", "succeeded"]
    assert (desk.orders, world.pending(desk.run), Approval.objects.count()) == (["third"], [desk.card("second")], 3)
    assert isinstance(desk.told["first"], Denied) and "Already refunded" in str(desk.told["first"])


def test_an_approval_records_the_digest_the_revision_the_checkpoint_the_observed_state_and_the_rule(world, desk):
    @desk.with_tools
    def twice(run):
        run.call("1", desk.refund, order="1", amount=1)
        run.checkpoint("half", "One of two")
        run.call("2", desk.refund, order="2", amount=1)

    run = world.start(twice)
    world.approve(run)
    (approval,) = world.pending(run)
    assert (approval.card["digest"], approval.card["revision"]) == (approval.effect.digest, 1)
    assert (approval.checkpoint.name, approval.card["observed"]) == ("half", {"status": "paid"})
    assert approval.rule == world.effect(run, "1").attempts.get().authority["rule"] == "risk.high"


def test_the_review_digest_covers_everything_on_the_card(world, desk, refusal):
    desk.open()
    desk.ask("a")
    approval = desk.card("a")
    shown, digest = approval.card, cards.review_digest(approval, None)
    for part in shown:
        approval.card = shown | {part: "something else"}
        assert cards.review_digest(approval, None) != digest, part
    with refusal("stale_review"):
        decisions.approve(approval.pk, review_digest="0" * 64, **world.by(world.reviewer))
    assert not approval.votes.exists()


def test_a_late_approval_is_refused_with_no_sweep_and_the_owner_is_told(world, desk, refusal):
    run = desk.open({"decide_seconds": 60})
    desk.ask("a")
    late = desk.card("a")
    world.skip(60)
    for decide in (world.approve, world.deny):
        with refusal("approval_expired"):
            decide(late)
    assert desk.card("a").state == "pending" and not inbox.approvals(world.reviewer, clock.now())

    world.work()
    assert world.state(run) == "blocked: approval_expired" and "lapsed" in run.reason_detail
    assert list(inbox.runs(world.owner)) == [run]
    assert Notice.objects.filter(event__kind="approval.expired").count() == 1
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    assert desk.card("a").replaces == late
    world.skip(59)
    desk.approve("a")
    assert desk.orders == ["a"]


@pytest.mark.parametrize(("delay", "outcome"), [(29, "succeeded"), (30, "approval_expired")])
def test_an_approval_must_be_used_in_time(world, desk, delay, outcome):
    desk.open({"use_seconds": 30})
    desk.ask("a")
    world.skip(1000)
    desk.approve("a", work=False)
    world.wait(delay)
    assert desk.held_by("a") == outcome
    if outcome != "succeeded":
        resuming.resume(desk.run.pk, **world.by(world.owner))
        world.work()
        assert (desk.card("a").state, desk.calls) == ("pending", [])


@pytest.mark.parametrize("what", ["arguments", "observed", "contract"])
def test_a_change_voids_an_approval_and_the_reviewer_is_asked_again_with_the_difference(world, desk, what):
    run = desk.open()
    desk.ask("a")
    first = desk.approve("a", work=False)
    if what == "arguments":
        desk.ask("a", amount=2000)
    elif what == "observed":
        desk.status["a"] = "disputed"
    else:
        contracts.amend(run.pk, 1, {"objective": "Something else"}, **world.by(world.owner))
    world.work()
    second = desk.card("a")
    assert (second.state, second.replaces, second.replaces.state, desk.calls) == ("pending", first, "void", [])
    assert what in second.card["again"]
    assert list(cards.changed(second.replaces.card, second.card)) == [what]
    desk.approve("a")
    assert desk.refunds[0]["amount"] == (2000 if what == "arguments" else 20)


def test_a_request_that_was_replaced_cannot_be_approved_from_an_old_tab(world, desk, refusal):
    desk.open()
    desk.ask("a")
    old, digest = desk.card("a"), world.digest(desk.card("a"))
    desk.ask("a", amount=2000)
    with refusal("approval_void"):
        decisions.approve(old.pk, review_digest=digest, **world.by(world.reviewer))
    with refusal("stale_review"):
        decisions.approve(desk.card("a").pk, review_digest=digest, **world.by(world.reviewer))


@pytest.mark.parametrize(("status", "outcome"), [("paid", "succeeded"), ("disputed", "approval")])
def test_the_state_is_observed_again_after_an_attempt_that_did_not_apply(world, desk, status, outcome):
    desk.open()
    desk.script = [NotApplied("unavailable", "Try later")]
    desk.ask("a")
    desk.approve("a")
    desk.status["a"] = status
    world.wait(5)
    assert (desk.held_by("a"), desk.lease().uses) == (outcome, 1)


def test_a_lease_that_lapsed_meanwhile_is_renewed_by_the_one_card_that_says_so(world, desk, refusal):
    desk.open()
    desk.ask("a")
    before = world.digest(desk.card("a"))
    world.wait(3600)
    assert cards.renews(Approval.objects.get(), clock.now()) == desk.lease()
    with refusal("stale_review"):
        decisions.approve(desk.card("a").pk, review_digest=before, **world.by(world.reviewer))
    desk.approve("a")
    assert (desk.orders, Approval.objects.count(), desk.lease().renewer) == (["a"], 1, world.reviewer)
    assert desk.lease().expires_at == clock.now() + timedelta(hours=1)


def test_the_tool_gets_the_edited_arguments_and_a_replay_matches_the_agents_own(world, desk):
    run = desk.open()
    desk.ask("a")
    desk.approve("a", arguments={"order": "a", "amount": 7.5})
    steps.answer(run.pk, "No", **world.by(world.owner))
    world.work()
    assert (world.state(run), [made["amount"] for made in desk.refunds]) == ("completed", [Decimal("7.5")])
    assert (desk.effect("a").asked["amount"], desk.lease().amount_used) == ("20", Decimal("7.5"))
    assert "edited" in [each["kind"] for each in run.receipt.sealed["exceptions"]]


def test_an_edit_is_validated_again_against_schema_check_contract_and_policy(world, desk, refusal):
    desk.refund.check(lambda note: "No notes, please" if note else None)
    desk.open({"rules": [{"name": "Cap", "outcome": "deny", "amount": {"above": 100}}]}, resources=["order:a*"])
    desk.ask("a")
    before = desk.card("a").card
    for edit in ({"amount": "lots"}, {"amount": -1}, {"colour": 1}, {"note": "Hi"}, {"order": "b"}, {"amount": 101}):
        with refusal("invalid_arguments"):
            desk.approve("a", arguments={"order": "a", "amount": 20} | edit)
    assert (desk.card("a").card, desk.effect("a").edited, desk.card("a").votes.count()) == (before, False, 0)


def test_an_edit_that_points_at_another_state_is_shown_again(world, desk):
    desk.open()
    desk.status["b"] = "disputed"
    desk.ask("a")
    desk.approve("a", arguments={"order": "b", "amount": 20})
    assert (desk.calls, desk.card("a").card["observed"]) == ([], {"status": "disputed"})


def test_a_quorum_needs_different_people_and_an_edit_resets_the_votes(world, desk, refusal):
    desk.open({"quorum": 2})
    desk.ask("a")
    read_by_all = world.digest(desk.card("a"))
    assert desk.approve("a").state == "pending"
    with refusal("already_voted"):
        desk.approve("a")
    assert desk.approve("a", by=world.second_reviewer, arguments={"order": "a", "amount": 5}).state == "pending"
    with refusal("stale_review"):
        decisions.approve(desk.card("a").pk, review_digest=read_by_all, **world.by(world.root))
    assert desk.calls == []
    desk.approve("a")
    assert desk.refunds[0]["amount"] == 5
    assert desk.effect("a").attempts.get().authority["approved_by"] == ["second_reviewer", "reviewer"]


def test_an_edit_cannot_slip_under_a_higher_quorum(world, desk):
    desk.open({"rules": [{"name": "Large", "outcome": "review", "quorum": 2, "amount": {"above": 100}}]})
    desk.ask("a")
    edited = desk.approve("a", arguments={"order": "a", "amount": 500})
    assert (edited.state, edited.rule, desk.held_by("a")) == ("pending", "Large", "approval")


def test_one_denial_decides_whatever_the_quorum_and_a_second_decision_is_told_who_decided(world, desk, refusal):
    desk.open({"quorum": 2})
    desk.ask("a")
    desk.approve("a")
    world.deny(desk.card("a"), by=world.second_reviewer)
    assert desk.held_by("a") == "denied"
    with refusal("already_decided") as caught:
        desk.approve("a", by=world.root)
    assert caught.value.extra["decided_by"] == "second_reviewer"


def test_an_owner_may_approve_their_own_run_and_the_receipt_says_so_unless_policy_bans_it(world, desk, refusal):
    world.owner = world.root
    run = desk.open()
    desk.ask("a"), desk.ask("b")
    desk.approve("a", by=world.root)
    desk.approve("b", by=world.root, work=False)
    world.set_policy(desk.agent, self_approval=False)
    world.work()
    assert (desk.orders, list(inbox.approvals(world.root, clock.now()))) == (["a"], [])
    with refusal("self_approval"):
        desk.approve("b", by=world.root, arguments={"order": "b", "amount": 1})
    desk.approve("b")
    steps.answer(run.pk, "No", **world.by(world.owner))
    world.work()
    assert [made["amount"] for made in desk.refunds] == [20, 20]
    assert [each["self_approved"] for each in run.receipt.sealed["approvals"] if each["state"] == "used"] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("policy", "outcome"),
    [({"quorum": 2}, "approval"), ({"tools": {"refund": {"deny": True}}}, "denied"), ({"resources": ["x"]}, "denied")],
)
def test_todays_policy_decides_even_after_an_approval(world, desk, policy, outcome):
    desk.open()
    desk.ask("a")
    desk.approve("a", work=False)
    world.set_policy(desk.agent, **policy)
    world.work()
    assert (desk.held_by("a"), desk.calls) == (outcome, [])


def test_a_policy_overrides_risk_denies_and_puts_conditions_and_each_decision_names_its_rule(world, desk):
    rules = [
        {"name": "Small", "tool": "refund", "outcome": "allow", "amount": {"at_most": 10}},
        {"name": "Not that one", "tool": "refund", "outcome": "deny", "arguments": {"order": {"equals": "vip"}}},
    ]
    desk.open({"rules": rules, "tools": {"tag": {"risk": "high"}, "get_order": {"deny": True}}})
    desk.ask("read", "get_order", order="1"), desk.ask("small", amount=10), desk.ask("vip", amount=1)
    desk.ask("tag", "tag")
    assert isinstance(desk.told["read"], Denied)
    assert desk.effect("small").attempts.get().authority["rule"] == "Small"
    assert (desk.effect("vip").error["by"], desk.card("tag").rule) == ("rule:Not that one", "tools.tag.risk")
    assert (desk.orders, desk.tags) == (["small"], [])


def test_an_unused_approval_can_be_withdrawn_and_a_used_one_cannot(world, desk, refusal):
    desk.open()
    desk.ask("a")
    first = desk.approve("a", work=False)
    with refusal("forbidden"):
        decisions.withdraw(first.pk, **world.by(world.owner))
    decisions.withdraw(first.pk, reason="Wrong tab", **world.by(world.reviewer))
    world.work()
    assert desk.calls == [] and "Wrong tab" in desk.card("a").card["again"]
    second = desk.approve("a")
    with refusal("not_withdrawable"):
        decisions.withdraw(second.pk, **world.by(world.reviewer))


def test_the_same_call_under_a_new_name_is_flagged_and_waits_while_the_first_is_unresolved(world):
    desk = Desk(world, look_up=False, resource=())
    desk.open()
    desk.script = [lose_reply]
    desk.ask("a"), desk.ask("again", order="a")
    assert (desk.card("a").card["repeat_of"], desk.card("again").card["repeat_of"]) == (None, desk.effect("a").pk)
    desk.approve("a"), desk.approve("again")
    assert (desk.held_by("a"), desk.held_by("again"), desk.orders) == ("effect_uncertain", "reconciling", ["a"])


def test_check_refuses_before_any_reviewer_is_asked_and_describe_writes_the_headline(world, desk):
    desk.refund.check(lambda order: "It was refunded already" if desk.status.get(order) else None)
    desk.refund.describe(lambda order, amount: f"Give back {amount} for {order}")
    desk.open()
    desk.status["a"] = "refunded"
    desk.ask("a"), desk.ask("b")
    assert "refunded already" in str(desk.told["a"])
    assert Approval.objects.get().card["headline"] == "Give back 20 for b"

    desk.approve("b", work=False)
    desk.status["b"] = "refunded"
    world.work()
    assert (desk.held_by("b"), desk.calls) == ("denied", [])


def test_a_run_has_only_so_many_open_requests_and_the_rest_follow(world, desk):
    run = desk.open({"max_open_approvals": 2})
    for name in "abcd":
        desk.ask(name, work=False)
    world.work()
    for waiting in ("ab", "bc", "cd", "d"):
        assert "".join(each.effect.name for each in world.pending(run)) == waiting
        desk.approve(waiting[0])
    assert desk.orders == list("abcd")
