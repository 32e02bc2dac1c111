"""A reviewer's day and an admin's incident, in a browser."""

import pytest
from playwright.sync_api import expect

from approvals.models import Lease, Vote
from tests.support.browser import audit

pytestmark = pytest.mark.sqlite
SCOPE = {"count": 5, "seconds": 600, "total_amount": "100", "resources": ["order:*"], "arguments": {"order": "any"}}


def press(page, name, role="button"):
    """Only in the page's main part, and then wait for the new page's scripts."""
    with page.expect_navigation():
        page.get_by_role("main").get_by_role(role, name=name).first.click()


def says(page, text):
    expect(page.get_by_role("main").get_by_text(text).first).to_be_visible()


def test_a_reviewer_on_a_phone_scopes_edits_and_denies(world, shop, ask, tabs):
    batch, large, wrong = ask("1", "2", "3"), ask("4"), ask("5")
    page = tabs.open("/", world.reviewer, width=360)
    expect(page).to_have_title("(3) Inbox · Rienda")
    audit(page, "inbox")
    press(page, "on order:1", "link")
    audit(page, "approval")

    page.get_by_label("Note").fill("All three parcels are back")
    press(page, "Allow more like it")
    page.get_by_label("Calls").fill("3")
    page.get_by_label("Total EUR").fill("60")
    page.get_by_label("Any of the kind").check()
    page.get_by_label("order", exact=True).select_option("one_of")
    page.get_by_label("Values of order").fill("1\n2\n3")
    says(page, 'for at most 60 EUR in total, on order:*, where order is "1" or "2" or "3"')
    audit(page, "scope")
    press(page, "Approve and grant this scope")
    says(page, "Not done yet")
    world.work()
    says(page, "It was done")
    assert shop.orders == ["1", "2", "3"] and batch.votes.get().note == "All three parcels are back"

    press(page, "Next request", "link")
    press(page, "Edit first")
    page.get_by_label("Amount").fill("12,50")
    expect(page.get_by_role("button", name="Approve: Refund 12.5")).to_be_visible()
    audit(page, "edit")
    press(page, "Approve: Refund 12.5")
    world.work()
    says(page, "It was done")
    audit(page, "approved")
    assert str(shop.refunds[-1]["amount"]).startswith("12.5") and world.state(large.run) == "completed"

    press(page, "Next request", "link")
    press(page, "Deny")
    says(page, "Say why you deny it")
    audit(page, "refused")
    page.get_by_label("Note").fill("The parcel is not back")
    press(page, "Deny")
    assert world.effect(wrong.run, "refund:5").state == "denied"
    press(page, "Back to the inbox", "link")
    says(page, "Nothing needs you")
    press(page, "All requests", "link")
    audit(page, "requests")


def test_by_keyboard_alone_while_the_inbox_changes(world, ask, tabs):
    first, second = ask("1"), ask("2")
    page = tabs.open("/", world.reviewer)
    keys, row = page.keyboard, page.locator(f"#approval-{second.pk} a")
    keys.press("j")
    keys.press("j")
    place = row.bounding_box()
    world.deny(first)
    third = ask("3")
    expect(page.get_by_role("button", name="1 new")).to_be_visible()
    expect(row).to_be_focused()
    assert row.bounding_box() == place

    with page.expect_navigation():
        keys.press("Enter")
    for _ in range(60):
        if page.evaluate("document.activeElement.name") == "note":
            break
        keys.press("Tab")
    keys.type("no")
    keys.press("Tab")
    expect(page.get_by_role("button", name="Approve:")).to_be_focused()
    with page.expect_navigation():
        keys.press("Enter")
    assert Vote.objects.get(approval=second, approves=True).note == "no"
    keys.press("n")
    expect(page).to_have_url(third.get_absolute_url())


def test_without_javascript(world, shop, ask, tabs):
    ask("1"), ask("2", "3")
    page = tabs.open("/", world.reviewer, width=360, javascript=False)
    press(page, "on order:1", "link")
    press(page, "Approve:")
    press(page, "Next request", "link")
    press(page, "Allow more like it")
    page.get_by_label("Calls").fill("2")
    page.get_by_label("Total EUR").fill("40")
    page.get_by_label("Any of the kind").check()
    page.get_by_label("order", exact=True).select_option("any")
    press(page, "Check the scope")
    expect(page.get_by_text("Allows up to 2 calls of refund")).to_be_in_viewport()
    page.get_by_label("Calls").press("Enter")
    assert Vote.objects.count() == 1
    press(page, "Approve and grant this scope")
    world.work()
    assert sorted(shop.orders) == ["1", "2", "3"]


def test_a_long_argument_reads_to_its_end_and_an_open_tab_hears_of_a_decision(world, propose, tabs):
    approval = propose({"command": "x" * 10_000 + "THE-TAIL", "to\u202e": "a" + " " * 400 + "b"}, why="<img src=x>")
    page = tabs.open(approval.get_absolute_url(), world.reviewer, width=360)
    tail = page.locator("#arguments .text", has_text="THE-TAIL").evaluate(
        """(element) => {
            const text = element.lastChild, range = document.createRange();
            range.setStart(text, text.length - 1);
            range.setEnd(text, text.length);
            scrollBy(0, range.getBoundingClientRect().top - 400);
            const { x, y, right } = range.getBoundingClientRect();
            return { right, on_top: document.elementFromPoint(x + 1, y + 4) === element };
        }"""
    )
    assert tail["right"] <= 360 and tail["on_top"]

    page.get_by_text("Raw JSON").click()
    page.get_by_label("Note").fill("Half a thought")
    world.deny(approval, by=world.second_reviewer)
    expect(page.locator("#decision")).to_contain_text("Denied by second_reviewer")
    expect(page.get_by_label("Note")).to_be_focused()
    expect(page.locator("#arguments pre")).to_be_visible()
    press(page, "Approve:")
    says(page, "second_reviewer already denied this")
    expect(page.get_by_label("Your note")).to_have_value("Half a thought")
    audit(page, "second-tab")


def test_an_admin_stops_an_agent_and_lets_it_go_again(world, shop, ask, tabs):
    page = tabs.open("/", world.root)
    audit(page, "first-visit")
    waiting, scoped = ask("9"), ask("1", "2", "3")
    with world.dying_at("after_start", "refund:2"):
        world.approve(scoped, scope=SCOPE)
    page.goto("/authority")
    expect(page.locator("#in-flight")).to_contain_text("on order:2")
    elsewhere = tabs.open("/", world.reviewer)

    press(page, "Halt refunds", "link")
    page.get_by_label("Reason").fill("The shop’s prices are wrong")
    audit(page, "halt")
    press(page, "Halt now")
    says(page, "Already in flight, and may still land: Refund 20")
    audit(page, "authority")
    expect(elsewhere.locator("#halt-banner")).to_contain_text("refunds is halted.")
    elsewhere.close()

    press(page, "Withdraw scope", "link")
    audit(page, "withdraw-scope")
    press(page, "Withdraw the scope")
    page.goto("/authority")
    press(page, "Revoke all of refunds", "link")
    audit(page, "revoke")
    press(page, "Revoke them all")
    says(page, "Revoked 2 leases of refunds")
    page.goto("/halts")
    audit(page, "halts")
    press(page, "Lift", "link")
    audit(page, "lift")
    press(page, "Lift the halt")
    world.approve(waiting)
    assert shop.orders == ["1"] and world.state(waiting.run) == "waiting: lease"

    page.goto(f"/leases/{Lease.objects.get(run=waiting.run).pk}")
    audit(page, "lease")
    press(page, "Issue another", "link")
    page.get_by_label("Lasts").fill("10m")
    audit(page, "issue")
    press(page, "Issue the lease")
    audit(page, "authority-of-a-run")
    press(page, "Renew", "link")
    audit(page, "renew")
    press(page, "Renew for 10 min")
    world.work()
    assert shop.orders == ["1", "9"]
