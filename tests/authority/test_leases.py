from datetime import timedelta
from decimal import Decimal

import pytest

from approvals.actions import contracts, ending, leases, rewinding
from governance.accounts.actions import roles
from rienda import ToolFailed
from runs import actors, clock
from runs.models import Effect

pytestmark = pytest.mark.sqlite
UNREVIEWED = [{"name": "Unreviewed", "outcome": "allow"}]


def test_with_no_policy_each_tool_that_changes_things_gets_an_hour_from_the_owner(world, desk):
    run = desk.open()
    assert {lease.tools[0]: lease.risk for lease in run.leases.all()} == {"refund": "high", "tag": "low", "pay": "high"}
    for lease in run.leases.all():
        assert (lease.issuer, lease.resources, lease.max_uses, lease.max_amount) == (world.owner, ["*"], None, None)
        assert lease.expires_at == clock.now() + timedelta(hours=1)


def test_a_read_needs_the_contract_a_low_risk_tool_a_lease_and_a_high_risk_one_an_approval_too(world, desk):
    desk.open()
    desk.ask("read", "get_order", order="1"), desk.ask("low", "tag"), desk.ask("high")
    assert (desk.told["read"]["order"], desk.tags, desk.held_by("high")) == ("1", ["order:low"], "approval")

    run = desk.open(tools=["tag"])
    desk.ask("read", "get_order", order="1")
    assert world.state(run) == "blocked: tool_out_of_scope"


def test_first_leases_follow_from_the_contract_within_the_policy(world, desk, refusal):
    policy = {"resources": ["order:*", "payee:*"], "lease_seconds": 600}
    policy["tools"] = {"refund": {"lease_seconds": 60, "max_uses": 3, "max_amount": 90}, "pay": {"deny": True}}
    run = desk.open(policy, resources=["order:1*"], lease_seconds=300)
    assert [
        (each.tools, each.seconds, each.max_uses, each.max_amount, each.resources) for each in run.leases.all()
    ] == [
        (["refund"], 60, 3, 90, ["order:1*"]),
        (["tag"], 300, None, None, ["order:1*"]),
    ]
    with refusal("outside_policy"):
        world.create(desk.agent, resources=["*"])


def test_a_run_that_starts_later_gets_its_leases_then(world, desk):
    run = desk.open(start_at=clock.now() + timedelta(days=2))
    assert not run.leases.exists()
    world.wait(2 * 86400)
    assert desk.lease().standing(clock.now()) == "live"


def test_without_a_lease_the_agent_still_reads_and_drafts(world, desk):
    @desk.with_tools
    def drafter(run):
        refund = run.propose("refund", desk.refund, order="1", amount=5)
        run.step("draft", str, run.call("read", desk.get_order, order="2"))
        refund.result()

    run = world.create(drafter)
    leases.revoke_run(run.pk, **world.by(world.admin))
    world.work()
    assert world.state(run) == "waiting: lease"
    assert [step.name for step in run.steps.order_by("position")] == ["read", "draft"]
    assert (world.pending(run), desk.calls) == ([], [])


def test_a_low_risk_lease_renews_itself_while_the_run_progresses_up_to_the_ceiling(world, desk):
    run = desk.open({"lease_seconds": 100, "lease_ceiling_seconds": 250})
    ceiling = clock.now() + timedelta(seconds=250)
    desk.ask("a", "tag")
    for name in "bc":
        world.skip(100)
        desk.ask(name, "tag")
    assert (len(desk.tags), desk.lease("tag").renewals, desk.lease("tag").expires_at) == (3, 2, ceiling)
    world.skip(50)
    desk.ask("d", "tag")
    assert (world.state(run), len(desk.tags)) == ("waiting: lease", 3)

    leases.renew(desk.lease("tag").pk, **world.by(world.admin))
    world.work()
    world.skip(100)
    desk.ask("e", "tag")
    assert len(desk.tags) == 5
    history = run.events.filter(kind="lease.renewed").order_by("number")
    assert [event.actor.partition(":")[0] for event in history] == ["worker", "worker", "person", "worker"]


def test_a_low_risk_lease_does_not_renew_itself_for_a_run_that_made_no_progress(world, desk):
    desk.open()
    world.skip(3600)
    desk.ask("a", "tag")
    assert (desk.held_by("a"), desk.tags) == ("lease", [])


def test_a_lease_does_not_renew_itself_past_the_deadline(world, desk):
    deadline = clock.now() + timedelta(seconds=150)
    desk.open({"lease_seconds": 100}, deadline=deadline)
    desk.ask("a", "tag")
    world.skip(100)
    desk.ask("b", "tag")
    assert desk.lease("tag").expires_at == deadline
    world.skip(50)
    desk.ask("c", "tag")
    assert (world.state(desk.run), len(desk.tags)) == ("blocked: deadline_passed", 2)


def test_a_high_risk_lease_needs_a_person_even_with_progress_and_no_review(world, desk, refusal):
    desk.open({"rules": UNREVIEWED})
    desk.ask("a")
    world.skip(3600)
    desk.ask("b")
    assert (desk.held_by("b"), desk.orders) == ("lease", ["a"])
    for person in (world.owner, world.reviewer):
        with refusal("forbidden"):
            leases.renew(desk.lease().pk, **world.by(person))
    leases.renew(desk.lease().pk, **world.by(world.admin))
    world.work()
    assert desk.orders == ["a", "b"]


def test_a_lease_stops_at_its_uses_and_at_its_amount(world, desk, refusal):
    desk.open({"rules": UNREVIEWED, "tools": {"refund": {"max_amount": 50}, "tag": {"max_uses": 2}}})
    for name, amount in (("a", "30"), ("b", "20.01"), ("c", "20")):
        desk.ask(name, amount=amount)
        desk.ask(f"tag {name}", "tag")
    assert (desk.orders, desk.held_by("b"), desk.lease().amount_used) == (["a", "c"], "lease", 50)
    assert (len(desk.tags), desk.held_by("tag c")) == (2, "lease")
    with refusal("lease_spent"):
        leases.renew(desk.lease("tag").pk, **world.by(world.admin))


def test_a_policy_that_tightens_binds_leases_that_are_out_already(world, desk):
    desk.open()
    desk.ask("a", "tag")
    world.set_policy(desk.agent, tools={"tag": {"max_uses": 1}, "refund": {"lease_seconds": 60}})
    desk.ask("b", "tag")
    assert desk.held_by("b") == "lease"
    world.skip(3600)
    assert leases.renew(desk.lease().pk, **world.by(world.admin)).expires_at == clock.now() + timedelta(seconds=60)


def test_negative_non_finite_and_foreign_amounts_never_count_in_favour(world, desk):
    desk.open({"rules": UNREVIEWED, "tools": {"pay": {"max_amount": 100, "currency": "eur"}}})
    desk.ask("first", "pay", amount="100")
    for amount in ("-100", "NaN", "-Infinity", "sNaN", "1e999"):
        desk.ask(amount, "pay", amount=amount)
        assert isinstance(desk.told[amount], ToolFailed) and desk.told[amount].cause == "invalid_input"
    desk.ask("yen", "pay", amount="0", currency="JPY")
    desk.ask("dust", "pay", amount="1e-30")
    assert (desk.held_by("yen"), desk.held_by("dust")) == ("lease", "lease")
    assert (desk.payments, desk.lease("pay").amount_used) == ([("first", Decimal(100), "EUR")], 100)


def test_a_limit_in_another_currency_than_the_lease_began_with_is_not_a_way_round_it(world, desk):
    desk.open({"rules": UNREVIEWED})
    desk.ask("yen", "pay", amount="1", currency="JPY")
    world.set_policy(desk.agent, rules=UNREVIEWED, tools={"pay": {"max_amount": 100, "currency": "EUR"}})
    desk.ask("a", "pay", amount="90"), desk.ask("b", "pay", amount="90")
    assert sum(amount for _, amount, currency in desk.payments if currency == "EUR") <= 100


def test_a_pattern_cannot_be_escaped_by_another_spelling(world, desk):
    run = desk.open()
    leases.revoke_run(run.pk, **world.by(world.admin))
    leases.issue(run.pk, {"tools": ["tag"], "resources": ["file:reports/*"]}, **world.by(world.admin))
    inside = ["file:reports/a", "file:reports//./b"]
    outside = ["file:reports/../keys", "file:reports/%2e%2e/keys", "file:reports\\..\\keys", "file:reports-old/a"]
    outside += ["file:reports/.\u200b./keys", "file:Reports/a", "file:reports/*", "file:keys/../reports/../keys"]
    for number, resource in enumerate(inside + outside):
        desk.ask(str(number), "tag", on=resource, work=False)
    world.work()
    assert desk.tags == inside


@pytest.mark.parametrize("lapsed", [False, True])
def test_a_revoke_bars_every_way_to_a_lease_until_an_admin_issues_another(world, desk, refusal, lapsed):
    run, owner, admin = desk.open(), world.by(world.owner), world.by(world.admin)
    desk.ask("progress", "tag"), desk.ask("high")
    world.skip(3600 if lapsed else 1)
    for tool in ("refund", "tag"):
        leases.revoke(desk.lease(tool).pk, **admin)
    desk.approve("high")
    desk.ask("low", "tag")
    with refusal("lease_revoked"):
        leases.renew(desk.lease().pk, **admin)
    with refusal("forbidden"):
        leases.issue(run.pk, {"tools": ["tag"]}, **owner)
    contracts.amend(run.pk, 1, {"tools": ["pay"]}, **owner)
    contracts.amend(run.pk, 2, {"tools": None, "lease_seconds": 600}, **owner)
    rewinding.rewind(run.pk, None, reason="From the top", **owner)
    world.set_policy(desk.agent, tools={"refund": {"risk": "low"}})
    roles.remove(world.owner, "owner", desk.row, actor=actors.operator())
    roles.grant(world.owner, "owner", desk.row, actor=actors.operator())
    world.work()
    assert (desk.held_by("high"), desk.held_by("low"), run.leases.count()) == ("lease", "lease", 3)

    leases.issue(run.pk, {"tools": ["tag"]}, **admin)
    world.work()
    assert (desk.held_by("high"), desk.held_by("low")) == ("lease", "succeeded")


def test_a_revoke_bars_the_other_leases_for_that_tool_and_no_other_tool(world, desk):
    run, admin = desk.open({"rules": UNREVIEWED}), world.by(world.admin)
    first = desk.lease("tag")
    same = leases.issue(run.pk, {"tools": ["tag"]}, **admin)
    leases.issue(run.pk, {"tools": ["tag", "refund"]}, **admin)
    leases.revoke(first.pk, **admin)
    desk.ask("low", "tag"), desk.ask("high")
    same.refresh_from_db()
    assert (desk.held_by("low"), desk.held_by("high"), same.standing(clock.now())) == ("lease", "succeeded", "ended")


def test_revoking_all_of_an_agent_reaches_runs_that_have_not_begun_and_no_other_agent(world, desk):
    other = world.create(desk.with_tools(desk.agent.function, name="other"))
    desk.open()
    desk.open(start_at=clock.now() + timedelta(hours=1))
    revoked, _ = leases.revoke_agent(desk.row, reason="Leaked", **world.by(world.admin))
    assert len(revoked) == 6 and other.leases.get().standing(clock.now()) == "live"
    world.skip(3600)
    desk.ask("a", "tag")
    assert desk.held_by("a") == "lease"


def test_an_admins_lease_keeps_to_the_contracts_tools(world, desk, refusal):
    run = desk.open(tools=["tag"])
    with refusal("invalid_input"):
        leases.issue(run.pk, {"tools": ["refund"]}, **world.by(world.admin))


def test_a_finished_run_holds_no_authority_and_can_be_given_none(world, desk, refusal):
    run, admin = desk.open(), world.by(world.admin)
    desk.ask("a")
    desk.approve("a", work=False, scope={"count": 2, "seconds": 60})
    ending.cancel(run.pk, **admin)
    assert {row.standing(clock.now()) for row in [*run.leases.all(), *run.scopes.all()]} == {"ended"}
    assert (desk.card("a").state, Effect.objects.get().state) == ("withdrawn", "withdrawn")
    with refusal("run_ended"):
        leases.renew(desk.lease().pk, **admin)
    with refusal("run_ended"):
        leases.issue(run.pk, {"tools": ["refund"]}, **admin)
