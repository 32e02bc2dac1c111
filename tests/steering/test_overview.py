"""Since you last looked, and finding a run."""

import re
from datetime import timedelta

import pytest

from governance.accounts.actions import roles
from runs import actors, clock
from runs.pages.frame import VERSION_HEADER
from tests.steering.scenes import HOUR, ONE, clerk, plain, read, signed_in
from tests.support.shop import Shop


@pytest.mark.postgresql
def test_news_begins_where_the_last_sitting_ended(world):
    shop = Shop()
    run = world.start(clerk(world, shop), {"orders": ["1", "2", "3"]})
    world.approve(run)
    here = f"/runs/{run.pk}"
    assert "covers the last 7 days" in read(world.owner, "/overview").text
    assert "Since you last looked" not in read(world.owner, here).text

    world.skip(HOUR)
    world.approve(run)
    # A page left open is not a person looking.
    for path in ("/overview", here):
        signed_in(world.owner).get(path, headers={VERSION_HEADER: "old"})
    news = "1 checkpoint 1 effect done moving 20.00 EUR 0.35 USD spent"
    for path in ("/overview", here, "/overview", here):
        world.skip(60)
        assert news in read(world.owner, path).text
    assert "2 checkpoints" in read(world.viewer, "/overview").text

    page = read(world.owner, "/overview")
    assert news not in read(world.owner, here).press("Mark as seen").text
    world.skip(1)
    world.approve(run)
    # What happened after the page was drawn was not seen.
    assert "1 checkpoint 1 effect done moving 20.00 EUR finished" in page.press("Mark as seen").text
    world.skip(1)
    assert "Nothing new" in read(world.owner, "/overview").press("Mark as seen").text


@pytest.mark.sqlite
def test_the_overview_offers_the_way_out_of_a_block(world):
    divisors = [0, 1]
    run = world.start(plain(lambda run: 1 / divisors.pop(0)))
    assert "Try again" not in read(world.viewer, "/overview").text
    page = read(world.owner, "/overview")
    assert re.search("Needs a person.*ZeroDivisionError.*Fix the cause", page.text)
    page.press("Try again")
    world.work()
    assert world.state(run) == "completed"


def found(user, query=""):
    page = read(user, f"/runs?{query}")
    assert page.status == 200
    return [int(pk) for pk in re.findall(r'id="run-(\d+)"', page.html)]


@pytest.mark.postgresql
def test_search_and_filters(world):
    refund = world.start(Shop().agent, {"orders": ["A-77"]}, objective="Crushed parcels").pk
    world.skip(HOUR)
    nap = world.start(plain(lambda run: run.sleep("nap", seconds=60)), objective="Sleep 100% soundly").pk
    done = world.start(Shop().with_tools(lambda run: run.checkpoint("c", "Counted the stock"), name="count")).pk
    half = f"{clock.now() - timedelta(minutes=30):%Y-%m-%d %H:%M}"
    for query, wanted in {
        "": [done, nap, refund],
        "q=PARCELS+crushed": [refund],
        "q=a-77": [refund],
        "q=stock": [done],
        "q=%25": [nap],
        f"q=run+{nap}": [nap],
        "q=" + "9" * 40: [],
        "state=live": [nap, refund],
        "state=attention": [refund],
        "state=completed": [done],
        "agent=plain": [nap],
        "owner=viewer": [],
        "owner=Owner&state=finished": [done],
        f"since={half}": [done, nap],
        f"until={half}": [refund],
    }.items():
        assert found(world.viewer, query) == wanted, query
    assert found(world.viewer, "since=3/4/2020") == []
    assert 'class="error"' in read(world.viewer, "/runs?since=3/4/2020").html


@pytest.mark.sqlite
def test_lists_hold_only_what_is_shared(world):
    hidden = world.start(Shop().agent, ONE, objective="Secret")
    shared = world.start(plain(lambda run: run.sleep("nap", seconds=60)))
    assert found(world.outsider) == []
    roles.grant(world.outsider, "viewer", shared, actor=actors.operator())
    assert found(world.outsider) == found(world.outsider, "agent=plain") == [shared.pk]
    assert found(world.outsider, f"q=%23{hidden.pk}") == []
    for path in ("/runs", "/overview", "/overview?of=all", "/runs/new"):
        assert not re.search("Secret|refunds", read(world.outsider, path).html)
