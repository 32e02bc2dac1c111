import pytest

from approvals.actions import contracts, decisions, leases
from approvals.models import Approval, Scope
from rienda import NotApplied, ToolFailed
from tests.authority.desk import scope

pytestmark = pytest.mark.sqlite


@pytest.fixture
def granted(world, desk):
    """Five refunds, 200 in total, for an hour, on the orders that begin with 1. The first, of 20, is made."""
    desk.open({"lease_seconds": 86400})
    desk.ask("1")
    desk.approve("1", scope=scope(resources=["order:1*"]))
    return Scope.objects.get()


def test_a_sixth_refund_is_asked_about(desk, granted):
    for name in ("12", "13", "14", "15", "16"):
        desk.ask(name)
    assert (desk.orders, desk.held_by("16")) == (["1", "12", "13", "14", "15"], "approval")
    assert Approval.objects.count() == 2
    assert desk.effect("15").attempts.get().authority["scope"] == granted.pk


def test_one_over_the_total_is_asked_about(desk, granted):
    desk.ask("12", amount="180.01"), desk.ask("13", amount="180"), desk.ask("14", amount="0.01")
    assert [desk.held_by(name) for name in ("12", "13", "14")] == ["approval", "succeeded", "approval"]


def test_a_late_one_is_asked_about(world, desk, granted):
    world.skip(3599)
    desk.ask("12")
    world.skip(1)
    desk.ask("13")
    assert (desk.held_by("12"), desk.held_by("13")) == ("succeeded", "approval")


def test_one_on_another_resource_tool_or_run_or_with_an_unopened_argument_is_asked_about(desk, granted):
    desk.ask("2"), desk.ask("12", note="Sorry"), desk.ask("13", "pay", amount="1")
    assert [desk.held_by(name) for name in ("2", "12", "13")] == ["approval"] * 3
    desk.open()
    desk.ask("14")
    assert (desk.held_by("14"), desk.orders) == ("approval", ["1"])


def test_a_scope_never_covers_a_repeat(world, desk, granted):
    desk.ask("again", order="1")
    assert (desk.held_by("again"), desk.card("again").card["repeat_of"]) == ("approval", desk.effect("1").pk)


def test_a_scope_has_no_observed_state_for_later_effects(desk, granted):
    desk.status["12"] = "disputed"
    desk.ask("12")
    assert (desk.held_by("12"), desk.effect("12").observed) == ("succeeded", {"status": "disputed"})


@pytest.mark.parametrize("how", ["amend", "withdraw", "quorum", "revoke"])
def test_what_ends_a_scope(world, desk, granted, how):
    {
        "amend": lambda: contracts.amend(desk.run.pk, 1, {"objective": "Other"}, **world.by(world.owner)),
        "withdraw": lambda: decisions.withdraw_scope(granted.pk, **world.by(world.second_reviewer)),
        "quorum": lambda: world.set_policy(desk.agent, quorum=2),
        "revoke": lambda: leases.revoke_run(desk.run.pk, **world.by(world.admin)),
    }[how]()
    desk.ask("12")
    assert (desk.held_by("12"), desk.orders) == ("lease" if how == "revoke" else "approval", ["1"])


def test_a_retry_does_not_count_twice(world, desk, granted):
    desk.script = [NotApplied("unavailable", "Try later")]
    desk.ask("12", amount=180)
    world.wait(5)
    granted.refresh_from_db()
    assert (desk.effect("12").attempt, desk.held_by("12"), granted.uses, granted.amount_used) == (
        2,
        "succeeded",
        2,
        200,
    )


def test_a_scope_takes_up_later_requests_that_were_waiting_and_no_earlier_one(world, desk):
    desk.open()
    for name in "abc":
        desk.ask(name)
    desk.approve("b", scope=scope())
    assert (desk.orders, desk.card("c").state, desk.held_by("a")) == (["b", "c"], "withdrawn", "approval")


def test_a_scope_goes_with_the_approval_that_granted_it_if_that_is_void(world, desk):
    desk.open()
    desk.ask("a"), desk.ask("b")
    desk.approve("a", scope=scope(), work=False)
    desk.status["a"] = "disputed"
    world.work()
    assert (desk.calls, Scope.objects.get().ended_why) == ([], "The observed state changed.")


def test_a_scope_needs_the_whole_quorum_to_agree_to_the_same_terms(world, desk):
    desk.open({"quorum": 2})
    for name, second_terms in (("a", None), ("b", scope(count=9)), ("c", scope())):
        desk.ask(name)
        assert not Scope.objects.exists()
        desk.approve(name, scope=scope())
        desk.approve(name, scope=second_terms, by=world.second_reviewer)
    desk.ask("d")
    assert desk.orders == list("abcd")


def test_terms_must_cover_the_effect_under_review(world, desk, refusal):
    desk.open()
    desk.ask("a")
    for terms in (scope(total_amount="19"), scope(total_amount="-1"), scope(total_amount=None), scope(count=0)):
        with refusal("invalid_scope"):
            desk.approve("a", scope=terms)
    assert desk.card("a").state == "pending"


def test_negative_non_finite_and_foreign_amounts_never_count_in_favour(world, desk):
    desk.open()
    desk.ask("a", "pay", amount="150")
    desk.approve("a", scope=scope(resources=["payee:*"], arguments=dict.fromkeys(("to", "amount", "currency"), "any")))
    for amount in ("-150", "NaN", "-Infinity"):
        desk.ask(amount, "pay", amount=amount)
        assert isinstance(desk.told[amount], ToolFailed)
    desk.ask("yen", "pay", amount="1", currency="JPY"), desk.ask("over", "pay", amount="51")
    desk.ask("within", "pay", amount="50", currency="eur")
    assert [desk.held_by(name) for name in ("yen", "over", "within")] == ["approval", "approval", "succeeded"]
