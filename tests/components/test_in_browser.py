import json
import re
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from approvals.models import Halt
from runs import clock
from tests.support.browser import audit

pytestmark = pytest.mark.sqlite


def test_every_component_is_accessible_and_keeps_markup_as_text(shown, tabs, reader):
    page = tabs.open("/components", reader)
    row = page.locator("#approval-8")
    expect(row).to_contain_text('<img src=x onerror="alert(1)"> pay⟨U+202E⟩gpj.exe⟨400 spaces⟩W')
    expect(page.locator("main img")).to_have_count(0)

    Halt.objects.create(reason="The bank is <b>down</b>", by="admin", created_at=clock.now())
    expect(page.get_by_label("Halts")).to_contain_text("Everything is halted. The bank is <b>down</b>")
    audit(page, "components")

    for key in "jjk":
        page.keyboard.press(key)
    expect(page.locator("#approval-7 a")).to_be_focused()
    page.keyboard.press("t")
    expect(page.locator("#approval-7 .exact")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("jkt")
    expect(page.get_by_label("Search")).to_have_value("jkt")

    page.set_viewport_size({"width": 360, "height": 800})
    page.get_by_role("button", name="Menu").click()
    expect(page.get_by_role("link", name="Overview")).to_be_visible()


def test_an_update_keeps_typed_text_focus_and_open_disclosures(shown, tabs, reader):
    page = tabs.open("/live", reader)
    page.get_by_text("Steps").click()
    page.get_by_label("Note").press_sequentially("half a")

    shown.update(state="blocked", digest="second")
    expect(page.get_by_text("Inside: blocked")).to_be_visible()
    expect(page.get_by_text("It needs you.")).to_be_visible()
    page.keyboard.type(" thought")
    expect(page.get_by_label("Note")).to_have_value("half a thought")
    expect(page.locator("[name=digest]")).to_have_value("first")

    page.get_by_text("Steps").focus()
    shown.update(state="running")
    expect(page.get_by_text("It needs you.")).to_have_count(0)
    expect(page.get_by_text("Steps")).to_be_focused()
    expect(page.get_by_label("Note")).to_have_value("half a thought")


def test_rows_change_in_place_and_move_only_when_asked(shown, tabs, reader):
    page = tabs.open("/live", reader)
    shown.update(state="paused", rows=[4, 3, 1])
    expect(page.get_by_role("button", name="2 new")).to_be_visible()
    expect(page.locator("[data-row]")).to_have_text(["Row 1 paused", "Row 2 running"])
    expect(page.locator("#row-2")).to_have_class("gone")

    page.get_by_role("button", name="2 new").click()
    expect(page.locator("[data-row]")).to_have_text(["Row 4 paused", "Row 3 paused", "Row 1 paused"])
    expect(page.locator("#held")).to_be_hidden()


def test_a_page_says_when_it_is_no_longer_updated(shown, tabs, reader):
    tabs.tolerate("503")
    page = tabs.open("/live", reader)
    stale = page.locator("#stale")
    shown.update(down=True)
    expect(stale).to_have_text(re.compile(r"^Not updated since \d\d:\d\d$"))
    expect(stale).to_be_visible()
    shown.update(down=False, state="completed")
    expect(page.locator("#state")).to_have_text("Completed")
    expect(stale).to_be_hidden()

    page.get_by_label("Note").fill("not to be lost")
    Session.objects.all().delete()
    expect(stale).to_be_visible()
    expect(page.get_by_label("Note")).to_have_value("not to be lost")


def test_a_form_explains_keeps_what_was_typed_and_ignores_enter(shown, tabs, reader):
    page = tabs.open("/terms", reader, zone="Europe/Madrid")
    page.get_by_label("Amount").fill("1,234")
    page.get_by_label("Deadline").fill("2099-07-01 9:00")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Amount")).to_have_accessible_description(re.compile("can be read in two ways"))
    expect(page.get_by_role("alert")).to_be_focused()
    audit(page, "form")

    page.get_by_label("Amount").fill("1")
    page.keyboard.press("Enter")
    page.get_by_label("Amount").fill("1.234,50")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    [saved] = shown["saved"]
    assert (saved["amount"], saved["deadline"]) == (Decimal("1234.50"), datetime(2099, 7, 1, 7, tzinfo=UTC))


@pytest.mark.parametrize(("javascript", "added"), [(True, 5), (False, 2)])
def test_a_list_in_a_schema_form_grows_and_shrinks(shown, tabs, reader, javascript, added):
    page = tabs.open("/order", reader, javascript=javascript)
    page.get_by_label("Remove item 1").check()
    for number in range(1, added + 1):
        page.locator(".spare:not([open]) > summary").first.click()
        page.locator(f"[name='input-lines.{number}.sku']").fill(f"S{number}")
        if javascript and number == 1:
            audit(page, "schema form")
    with page.expect_response(lambda response: response.request.method == "POST") as sent:
        page.get_by_role("button", name="Save").click()
    lines = [{"sku": f"S{number}"} for number in range(1, added + 1)]
    assert json.loads(sent.value.body()) == {"customer": "c-1", "lines": lines}
