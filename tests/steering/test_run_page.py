"""What a run's page says, and what it costs to draw."""

import re
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.actions import rewinding
from governance.operations import retention
from runs import actors, clock
from runs.actions import checkpoints, ledger, steps, workers
from runs.changes import changing_run
from runs.models import Run, Step
from runs.pages import charts
from runs.pages.frame import VERSION_HEADER
from tests.steering.scenes import HOUR, ONE, clerk, eventful, read, signed_in
from tests.support.shop import Shop

FOUR = {"orders": ["1", "2", "3", "4"]}


def test_the_timeline_tells_the_story_and_links_to_the_evidence(world):
    shop = Shop(look_up=False)
    run = world.create(clerk(world, shop), FOUR, budget={"cost": "2"})
    eventful(world, shop, run)
    page = read(world.viewer, f"/runs/{run.pk}")
    story = [
        "Refund 20.00 EUR on order:4 Uncertain",
        "Recovered after its worker was lost",
        "Resumed fromThe checkpoint done:3",
        "Agent version 1, 2 tool schemas, 2 artifact hashes",
        "read:1: unchanged",
        "Refunded order 3",
        "Denied by reviewer never sent That order was refunded by hand.",
        "Refunded order 1",
        "Approved by reviewer 2 attempts",
        "Started by owner",
    ]
    assert re.search(".*".join(map(re.escape, story)), page.text), page.text
    assert "1.40 of 2.00 USD" in page.text
    assert "Retries refund 1" in page.text
    assert "paid" in page.press("read:1").text
    assert "Attempt 1: not applied" in page.press("refund:1").text
    assert "Refunded 20.00." in page.press("report-1.md").text

    lengths = {share.label: share.length for share in charts.time_spent(run, clock.now())}
    assert lengths["Working"] >= timedelta(minutes=40)
    assert lengths["Waiting"] >= timedelta(hours=7)
    assert sum(lengths.values(), timedelta()) == clock.now() - run.started_at
    spend = charts.spend(run, clock.now())
    assert re.findall(r"V([\d.]+)", spend.line) == ["82.5", "65.0", "47.5", "30.0", "30.0"]
    assert spend.budget_y == "0.0"


@pytest.mark.sqlite
def test_a_step_that_ran_again_names_the_input_that_changed(world):
    shop = Shop()

    @shop.with_tools
    def reader(run):
        facts = run.call("read", shop.get_order, order="1")
        run.step("label", lambda status, size: status.upper(), status=facts["status"], size=3)
        run.checkpoint("read", "Read it", depends_on=["read"], evidence=["read"])
        run.sleep("nap", seconds=60)

    run = world.start(reader)
    shop.status["1"] = "disputed"
    world.wait(60)
    page = read(world.owner, f"/runs/{run.pk}")
    assert "Something it read has changed" in page.text
    listed = page.press("All steps")
    assert "Ran again: status changed" in listed.text
    assert re.search("Difference from the earlier result.*PAID.*DISPUTED", listed.press("label").text)


def grow(run, count, *, every):
    """Real steps, charges and checkpoints, recorded in bulk."""
    with changing_run(run.pk, actors.worker("worker")) as change:
        for n in range(run.spent_steps, run.spent_steps + count):
            step = Step(name=f"part {n}", kind="step", state="done", stored_result=n)
            steps.record(change, step, spent=(Decimal("0.01"), 5) if n % 10 == 0 else None)
            if n % every == every - 1:
                change.run.effects_since_checkpoint = 1
                checkpoints.record(change, checkpoints.Statement(name=f"at {n}", summary=f"Reached {n}"))
        for model in {type(row) for row in change.rows}:
            model.objects.bulk_create([row for row in change.rows if type(row) is model])
        change.rows.clear()
    run.refresh_from_db()


@pytest.mark.sqlite
def test_a_run_of_ten_thousand_steps_stays_compact(world):
    run = world.start(Shop().agent, ONE, budget={"cost": "50"})
    client = signed_in(world.owner)

    def cost(path):
        with CaptureQueriesContext(connection) as queries:
            response = client.get(path)
        assert response.status_code == 200
        return len(queries), response.content.decode()

    grow(run, 10, every=5)
    cost(f"/runs/{run.pk}")
    few, _ = cost(f"/runs/{run.pk}")
    grow(run, 10_000, every=100)
    assert ledger.summary(run)["steps"] > 10_000
    many, html = cost(f"/runs/{run.pk}")
    assert many <= few
    assert len(html) < 60_000
    assert html.count("100 steps") == 20

    page = read(world.owner, f"/runs/{run.pk}").press("Older")
    assert "Reached 7999" in page.text
    assert "Reached 8099" not in page.text
    after = run.checkpoints.get(name="at 7899").position
    listed = read(world.owner, f"/runs/{run.pk}/steps?after={after}")
    names = []
    while True:
        names += re.findall(r"part (\d+)", listed.text)
        if "Older" not in listed.text:
            break
        listed = listed.press("Older")
    assert names == [str(n) for n in range(7999, 7899, -1)]


@pytest.mark.sqlite
def test_a_poll_is_empty_until_something_changes(world):
    run = world.start(Shop().agent, ONE)
    client = signed_in(world.owner)

    def poll(version):
        response = client.get(f"/runs/{run.pk}", headers={VERSION_HEADER: version})
        return response, response.context and response.context["poll"]["version"]

    _, version = poll("none")
    assert poll(version)[0].status_code == 204
    world.approve(run)
    response, version = poll(version)
    assert b"Refunded 1" in response.content
    Run.objects.filter(pk=run.pk).update(activity="Copied 40 of 90 MB")
    assert poll(version)[0].status_code == 200


@pytest.mark.sqlite
def test_a_due_run_says_when_no_worker_is_there(world):
    run = world.create(Shop().agent, ONE)
    assert "No worker is running" not in read(world.owner, f"/runs/{run.pk}").text
    world.skip(HOUR)
    assert "No worker is running" in read(world.owner, f"/runs/{run.pk}").text
    workers.arrive("worker")
    assert "No worker is running" not in read(world.owner, f"/runs/{run.pk}").text


@pytest.mark.sqlite
def test_superseded_checkpoints_stay_in_the_story(world):
    run = world.start(Shop().agent, {"orders": ["1", "2"]})
    world.approve(run)
    rewinding.rewind(run.pk, None, reason="Wrong batch", **world.by(world.owner))
    text = read(world.owner, f"/runs/{run.pk}").text
    assert re.search("Rewound by owner.*To the start. 1 effect stayed done. Wrong batch.*Refunded 1 Superseded", text)


@pytest.mark.sqlite
def test_a_bad_position_is_refused_with_its_cause(world):
    run = world.create(Shop().agent, ONE)
    for query in ("?before=x", "?before=" + "9" * 30, "/steps?after=-1", "/rewind?to=1e3"):
        page = read(world.owner, f"/runs/{run.pk}{query}")
        assert page.status == 422
        assert "should be a whole number" in page.text


def test_numbers_and_dates_beyond_the_database_find_nothing(world):
    world.create(Shop().agent, ONE)
    client, huge = signed_in(world.root), "9" * 30
    for path in (f"/runs/{huge}", f"/runs/{huge}/receipt.json", f"/effects/{huge}"):
        assert client.get(path).status_code == 404
    assert client.post(f"/runs/{huge}/pause").status_code == 404
    assert client.get("/runs?since=0001-01-01&until=9999-12-31").status_code == 200
    assert client.post("/overview/seen", {"until": "0001-01-01T00:00+14:00"}).status_code == 302


@pytest.mark.sqlite
def test_a_pruned_run_says_what_is_gone(world):
    shop = Shop(risk="low")
    run = world.start(clerk(world, shop), ONE)
    world.skip(HOUR)
    assert retention.prune(0, actor=actors.operator()) == (1, 1)
    page = read(world.viewer, f"/runs/{run.pk}")
    assert "payloads were removed" in page.text
    assert "The arguments were removed" in page.press("refund:1").text
    assert "Removed just now" in page.press("read:1").text
    assert "payloads were removed" in page.press("report-1.md").text
    assert "re_1" in page.press("Receipt").text
