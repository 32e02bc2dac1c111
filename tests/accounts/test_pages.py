import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

from approvals.actions import decisions
from governance.accounts import bearer
from governance.accounts.actions import groups, people, roles, tokens
from runs import access, registry
from runs.actions import workers
from runs.models import Run
from tests.accounts.conftest import HOST, make_agent, signed_in, statements
from tests.support.browser import audit
from tests.support.shop import Shop

pytestmark = pytest.mark.sqlite


def grow(world, shop, number):
    """One more of everything that these pages list."""
    run, agent = world.start(shop.agent, {"orders": [str(number)]}), make_agent(f"agent-{number}")
    user, group = people.create(f"staff-{number}", actor=HOST), groups.create(f"Team {number}", actor=HOST)
    first = Group.objects.earliest("pk")
    for joined, member in [(group, user), (group, world.viewer), (first, user)]:
        groups.add_member(joined, member, actor=HOST)
    for holder in (user, group, first, world.viewer):
        for target in (agent, run, run.agent, run.agent.runs.earliest("pk")):
            roles.grant(holder, "viewer", target, actor=HOST)
    for holder in (user, world.viewer, world.root, world.admin, run.agent):
        tokens.issue(holder, label=f"Script {number}", actor=HOST)
    world.set_policy(run.agent, lease_seconds=3600 + number)
    workers.arrive(f"host-{number}")
    return run


def test_a_page_makes_as_many_queries_for_many_rows_as_for_one(world):
    shop = Shop()
    run = grow(world, shop, 0)
    addresses = f"""/people /people/{world.viewer.pk} /groups /groups/{Group.objects.get().pk} /tokens /agents /audit
        /workers /rules /agents/refunds /agents/refunds/policy /agents/refunds/access /agents/refunds/tokens
        /runs/{run.pk}/access""".split()
    asked = [(signed_in(user), address) for user in (world.root, world.admin) for address in addresses]
    asked.append((signed_in(world.root), "/tokens/all"))

    def queries(client, address):
        with statements() as made:
            assert client.get(address).status_code == 200
        return address, len(made)

    few = [queries(*each) for each in asked]
    for number in (1, 2):
        grow(world, shop, number)
    assert [queries(*each) for each in asked] == few


def test_rules_count_decisions_and_their_waits(world):
    shop = Shop()
    world.add(shop.agent, decide_seconds=1000)
    runs = [world.start(shop.agent, {"orders": [str(number)]}) for number in range(4)]
    world.skip(60)
    world.approve(runs[0])
    world.skip(60)
    decisions.withdraw(world.approve(runs[1], work=False).pk, reason="On second thoughts", **world.by(world.reviewer))
    world.skip(480)
    world.deny(runs[2], work=False)
    world.skip(400)

    ((*names, tally),) = signed_in(world.admin).get("/rules").context["rules"]
    assert names == ["refunds", "risk.high", "refund"]
    assert (tally.asked, tally.approved, tally.denied, tally.unanswered) == (4, 2, 1, 1)
    assert (tally.share, tally.usual, tally.longest) == (66, 120, 600)
    world.skip(86400)
    assert signed_in(world.admin).get("/rules?days=1").context["rules"] == []
    roles.grant(world.viewer, "admin", make_agent("payroll"), actor=HOST)
    assert signed_in(world.viewer).get("/rules").context["rules"] == []


@pytest.mark.postgresql
def test_workers_show_who_is_silent_and_the_oldest_due_run(world):
    shop = Shop()
    oldest = world.create(shop.agent, {"orders": ["1"]})
    for name in ("lost", "gone", "here"):
        workers.arrive(name)
    workers.leave("gone")
    world.skip(300)
    workers.beat("here")
    world.create(shop.agent, {"orders": ["2"]})

    shown = signed_in(world.admin).get("/workers").context
    states = {row["worker"].name: row["state"] for row in shown["workers"]}
    assert states == {"here": "working", "gone": "stopped", "lost": "silent"}
    assert (shown["oldest"], shown["due"], shown["behind"]) == (oldest, 2, True)
    Run.objects.filter(pk=oldest.pk).update(wake_at=None, claimed_by="lost", claim_expires_at=shown["due_at"])
    orphaned = signed_in(world.admin).get("/workers").context
    assert (orphaned["oldest"], orphaned["due"], orphaned["behind"]) == (oldest, 2, True)
    roles.grant(world.outsider, "admin", make_agent("payroll"), actor=HOST)
    assert "refunds" not in signed_in(world.outsider).get("/workers").text


def test_load_problems_are_for_admins_of_everything(world, tmp_path):
    world.add(Shop().agent)
    (tmp_path / "broken.py").write_text("x = (")
    registry.load([str(tmp_path / "broken.py")])
    assert "broken.py, line 1" in signed_in(world.root).get("/agents").text
    assert "broken.py" not in signed_in(world.admin).get("/agents").text


def test_an_agent_that_is_named_like_another_page_has_its_own(world):
    make_agent("external")
    client = signed_in(world.root)
    assert client.get(client.get("/agents").context["rows"][0]["address"]).context["agent"].name == "external"


def test_an_agents_admin_learns_nothing_of_other_agents_from_people_or_groups(world):
    world.add(Shop().agent)
    group, payroll = groups.create("Finance", actor=HOST), make_agent("payroll")
    groups.add_member(group, world.viewer, actor=HOST)
    roles.grant(group, "owner", payroll, actor=HOST)
    tokens.issue(world.viewer, label="payroll script", actor=HOST)
    for address in (f"/people/{world.viewer.pk}", f"/groups/{group.pk}"):
        assert "payroll" in signed_in(world.root).get(address).text
        assert "payroll" not in signed_in(world.admin).get(address).text


def test_a_refused_form_keeps_what_was_typed(world):
    client = signed_in(world.root)
    reply = client.post("/people/new", {"name": "Owner", "full_name": "<b>Kept</b>"})
    assert reply.status_code == 409
    assert "already called owner" in reply.text
    assert 'value="&lt;b&gt;Kept&lt;/b&gt;"' in reply.text
    assert "only admin" in client.post(f"/people/{world.root.pk}/deactivate", follow=True).text


def test_an_admin_sets_up_access_changes_policy_and_reads_the_log_in_a_browser(world, tabs):
    shop = Shop()
    run = grow(world, shop, 0)
    world.approve(grow(world, shop, 1))

    def press(name):
        page.get_by_role("button", name=name, exact=True).click()

    def saw(text, name=None):
        expect(page.get_by_role("main")).to_contain_text(text)
        if name:
            audit(page, name)

    page = tabs.open("/groups", world.root)
    audit(page, "groups")
    page.get_by_label("Name", exact=True).fill("Night <shift>")
    press("Add group")
    page.get_by_label("Person").select_option(label="outsider")
    press("Add member")
    saw("outsider is a member", "group")

    page.goto("/agents")
    audit(page, "agents")
    page.get_by_role("link", name="refunds").click()
    saw("Rienda asks the target", "agent")
    page.get_by_role("link", name="Access").click()
    page.get_by_label("Person or group").select_option(label="Night <shift>")
    page.get_by_label("Reviewer:").check()
    press("Give role")
    saw("Night <shift> has the reviewer role", "agent-access")
    assert "reviewer" in access.roles(world.outsider, run)
    press("Remove the reviewer role from Night <shift>")
    saw("no longer has")
    assert not access.roles(world.outsider, run)

    page.get_by_label("This agent").get_by_role("link", name="Tokens").click()
    page.get_by_label("What it is for").fill("Staging")
    press("Make token")
    secret = page.locator("#secret").inner_text()
    assert bearer.authenticate(secret).name == "refunds"
    audit(page, "agent-tokens")
    page.get_by_role("row", name="Staging").get_by_role("button").click()
    saw("is revoked")
    assert secret not in page.content()

    page.get_by_role("link", name="Policy").click()
    page.get_by_label("Policy, in TOML").fill("[tools.refund]\ndeny = true")
    press("Preview")
    saw("2 of the last 2 effects", "policy-preview")
    press("Save as version 3")
    saw("Version 3 is in force")

    page.goto(f"/runs/{run.pk}/access")
    page.get_by_label("Person or group").select_option(label="outsider")
    page.get_by_label("Viewer: sees").check()
    press("Give role")
    saw("outsider has the viewer role", "run-access")
    assert list(access.runs(world.outsider)) == [run]

    page.goto(f"/people/{world.viewer.pk}")
    page.get_by_text("Deactivate them").click()
    audit(page, "person")
    press("Deactivate viewer")
    saw("Their sessions, tokens and unused authority have ended")

    page.goto("/audit")
    audit(page, "audit")
    page.get_by_label("Event").fill("person.deactivated")
    press("Filter")
    expect(page.get_by_role("row")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert "person.deactivated,person:root" in download.value.path().read_text()

    for name in ("people", "workers", "rules"):
        page.goto(f"/{name}")
        audit(page, name)
