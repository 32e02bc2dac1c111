"""The owner's pages in a browser."""

import json
import re
from datetime import UTC, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from rienda import Differs
from runs import clock, seals
from runs.models import Run
from tests.steering.scenes import HOUR, ONE, clerk, eventful, plain
from tests.support.browser import audit
from tests.support.shop import Shop

pytestmark = pytest.mark.sqlite
MARKUP = "<img src=x onerror=alert(1)><script>alert(1)</script>"


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("main").get_by_role("link", name=name).first


def test_an_owner_delegates_and_comes_back_after_a_weekend(world, tabs):
    shop = Shop(look_up=False)
    clerk(world, shop)
    page = tabs.open("/overview", world.owner, zone="Europe/Madrid")
    expect(page.get_by_text("Nothing new")).to_be_visible()
    link(page, "Start a run").click()
    expect(link(page, "clerk")).to_be_visible()
    audit(page, "choose-agent")
    link(page, "clerk").click()
    expect(page.locator("#handover")).to_contain_text("Each call needs an approval")
    page.wait_for_load_state()
    page.get_by_label("Objective").fill("Refund the parcels that were crushed on Friday")
    page.get_by_label("Orders").fill("8812\n8813\n8814\n8815")
    page.get_by_label("Budget in").fill("1.234")
    page.get_by_label("Deadline").fill("2099-07-01 09:00")
    page.get_by_text("Tools, resources and leases").click()
    page.get_by_label("Resources").fill("order:88*")
    page.get_by_label("Length of a lease").fill("4d")
    page.get_by_label("Length of a lease").blur()
    expect(page.locator("#handover")).to_contain_text("A lease of 4 days on order:88*")
    button(page, "Start the run").click()
    expect(page.get_by_role("alert")).to_contain_text("Budget")
    audit(page, "start")
    page.get_by_label("Budget in").fill("2,50")
    button(page, "Start the run").click()
    expect(page.locator("#sentence")).to_have_text("About to start.")
    run = Run.objects.get()
    assert (run.contract.budget.cost, run.contract.lease_seconds) == (Decimal("2.50"), 96 * HOUR)
    assert f"{run.contract.deadline.astimezone(UTC):%H:%M}" == "07:00"
    page.goto("about:blank")

    eventful(world, shop, run)
    world.start(plain(lambda run: run.sleep("nap", seconds=200 * HOUR)), objective="Send the monthly summary")
    world.skip(9 * HOUR)
    page.goto("/overview")
    expect(page.locator("#stopped")).to_contain_text("2 effects done moving 40.00 EUR")
    expect(page.locator("#quiet")).to_contain_text("Send the monthly summary")
    audit(page, "overview")
    link(page, "Refund the parcels").click()
    expect(page.locator("#news")).to_contain_text("2 checkpoints")
    expect(page.locator("#timeline")).to_contain_text("Resumed fromThe checkpoint done:8814")
    expect(page.locator("#retries")).to_contain_text("refund 1")
    page.wait_for_load_state()
    page.get_by_text("3 steps").last.click()
    expect(link(page, "price:8812")).to_be_visible()
    audit(page, "run")

    link(page, "Resolve it").click()
    expect(page.locator("#last-error")).to_contain_text("The connection was reset")
    audit(page, "effect")
    page.get_by_label("It happened").check()
    page.get_by_label("Note").fill("The shop lists it as re_3.")
    button(page, "Record the finding").click()
    expect(page.get_by_text("Recorded that it happened.")).to_be_visible()
    world.work()
    page.get_by_role("link", name="Receipt").click()
    expect(page.locator("#exceptions")).to_contain_text("refund:8815 was interrupted, and settled by a person.")
    audit(page, "receipt")
    with page.expect_download() as download:
        link(page, "Download JSON").click()
    receipt = json.loads(Path(download.value.path()).read_text())
    assert seals.verify(receipt).events == receipt["chain"]["events"]
    assert shop.orders == ["8812", "8814", "8815"]
    page.emulate_media(media="print")
    expect(page.get_by_role("link", name="Download JSON")).to_be_hidden()
    expect(page.get_by_text(receipt["public_key"])).to_be_visible()
    page.emulate_media(media="screen")

    page.goto("/runs")
    audit(page, "runs")
    page.get_by_label("Search").fill("8814")
    page.get_by_label("Search").press("Enter")
    expect(page.locator("[data-row]")).to_have_text([re.compile("Refund the parcels")])


def test_live_updates_lose_no_text_focus_or_open_disclosure(world, tabs):
    def talker(run):
        run.step("think", lambda: 1)
        run.sleep("nap", seconds=60)
        for n in range(25):
            run.step(f"part {n}", lambda n: n, n)
            run.checkpoint(f"round {n}", f"Finished round {n}", evidence=[f"part {n}"])
        return run.ask("which", "Which colour?")

    run = world.start(plain(talker))
    page = tabs.open(f"/runs/{run.pk}", world.owner, width=360)
    # What makes a checkpoint appear within two seconds, checked without timing a busy machine.
    expect(page.locator("#page-poll")).to_have_attribute("hx-trigger", "every 1s, wake")
    page.locator("#steps-0 summary").click()
    expect(link(page, "think")).to_be_visible()
    page.mouse.move(0, 0)
    world.wait(60)
    page.get_by_label("Your answer").fill("The blue o")
    expect(link(page, "Finished round 24")).to_be_visible()
    expect(page.locator("#steps-0 [data-row]")).to_have_count(3)
    expect(link(page, "think")).to_be_visible()

    world.skip(HOUR)
    expect(page.locator("#meters")).to_contain_text("No live lease")
    expect(page.get_by_label("Your answer")).to_be_focused()
    page.keyboard.type("ne")
    audit(page, "question")
    button(page, "Send the answer").click()
    expect(page.get_by_text("Answered.", exact=True)).to_be_visible()
    world.work()
    expect(page.locator("#result")).to_contain_text("The blue one")


def test_markup_from_an_agent_stays_text_on_every_page(world, tabs):
    shop = Shop(risk="low")
    shop.script = [ConnectionResetError(MARKUP)]
    shop.refund.describe(lambda: MARKUP)
    shop.refund.reconcile(lambda call: Differs({"amount": "25.00", MARKUP: MARKUP}))

    @shop.with_tools
    def hostile(run):
        run.step(MARKUP, lambda: {MARKUP: "x" * 300})
        file = run.artifact("page.html", MARKUP + "\u202e", media_type="text/html")
        run.checkpoint(MARKUP, MARKUP, evidence=[MARKUP, file], decisions=[MARKUP], blockers=[MARKUP], next=MARKUP)
        run.call("refund", shop.refund, order="1", amount=Decimal("20.00"), note=MARKUP)

    run = world.start(hostile, objective=MARKUP, deadline=clock.now() + timedelta(days=1))
    here, checkpoint = f"/runs/{run.pk}", run.checkpoints.get().pk
    page = tabs.open("/overview", world.owner)
    for name, path in {
        "conflict": f"/effects/{run.effects.get().pk}",
        "artifact": f"{here}/artifacts/{run.artifacts.get().sha256}",
        "artifacts": f"{here}/artifacts",
        "checkpoint": f"{here}/checkpoints/{checkpoint}",
        "step": f"{here}/steps/{run.steps.get(kind='step').pk}",
        "steps": f"{here}/steps",
        "contract": f"{here}/contract",
        "amend": f"{here}/amend",
        "rewind-to": f"{here}/rewind",
        "rewind": f"{here}/rewind?to={checkpoint}",
        "undo": f"/effects/{run.effects.get().pk}/undo",
        "answer": f"{here}/answer",
        "migrate": f"{here}/migrate",
        "no-receipt": f"{here}/receipt",
        "cancel": f"{here}/cancel",
    }.items():
        page.goto(path)
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)
        audit(page, name)
    button(page, "Cancel the run").click()
    expect(page.get_by_text("It ended with something unknown")).to_be_visible()
    for path in (here, f"{here}/receipt", "/runs", "/overview"):
        page.goto(path)
        expect(page.get_by_role("main")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script")).to_have_count(0)


def test_steering_works_without_javascript(world, tabs):
    run = world.start(Shop().agent, ONE)
    page = tabs.open(f"/runs/{run.pk}", world.owner, width=360, javascript=False)
    button(page, "Pause").click()
    expect(page.locator("#sentence")).to_contain_text("Paused by owner")
    button(page, "Resume").click()
    expect(page.get_by_text("Resumed.", exact=True)).to_be_visible()
    page.get_by_text("2 steps").click()
    link(page, "List the steps").click()
    expect(link(page, "price:1")).to_be_visible()
    page.goto(f"/runs/{run.pk}")
    page.get_by_text("More", exact=True).click()
    link(page, "Give up").click()
    button(page, "Give up").click()
    expect(page.locator("#sentence")).to_contain_text("Given up by owner")
