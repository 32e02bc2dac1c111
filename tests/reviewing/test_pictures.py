"""The README's pictures, from runs of the shipped examples. `make screenshots` keeps them, by setting PICTURES."""

import os
from datetime import timedelta
from importlib import import_module
from pathlib import Path

import pytest
from playwright.sync_api import expect

from governance.engine import boundaries
from governance.examples import surroundings, tour
from runs import clock

SCOPE = {
    "count": 5,
    "seconds": 3600,
    "total_amount": "200",
    "resources": ["order:*"],
    "arguments": {"order": "any", "amount": {"at_most": "50"}},
}


@pytest.fixture
def morning(world, monkeypatch):
    """An hour of the examples at work. Gives the run that has done most."""
    report, refunds, home_server = (getattr(import_module(path), name) for name, path in surroundings.AGENTS.items())
    world.add(refunds)
    world.add(report, decide_seconds=4 * 3600)
    world.add(home_server, decide_seconds=3600, quorum=2)
    with surroundings.running(lambda mail: None):
        tour.set_policy()
        world.start(refunds, {"orders": ["1006"]}, objective="Refund order 1006 when its parcel is back")
        world.start(refunds, {"orders": ["1005"]}, objective="Refund order 1005")
        for _ in range(5):
            world.wait(120)
        world.wait(1200)
        card = world.start(home_server, {"hostname": "pantry"}, objective="Put a new system on the home server")
        world.approve(card, by=world.second_reviewer)
        world.start(report, objective="Report on the docs and email it to the team")
        world.wait(1500)
        # The clock stands still, so work would otherwise take no time.
        monkeypatch.setattr(boundaries, "watcher", lambda kind, *call: kind == "waiting" or world.take_time(4))
        contract = {"budget": {"steps": 40}, "resources": ["order:*"], "deadline": clock.now() + timedelta(hours=30)}
        orders = {"orders": ["1001", "1002", "1003", "1004"]}
        returns = world.start(refunds, orders, objective="Refund this week’s returns", **contract)
        world.wait(420)
        world.approve(returns, scope=SCOPE, note="All of these parcels are in the warehouse.")
        world.wait(90)
        boundaries.watcher = None
        world.wait(300)
    return returns


@pytest.mark.sqlite
def test_the_examples_make_the_pictures(world, morning, tabs, tmp_path):
    folder = Path(os.environ.get("PICTURES") or tmp_path)
    (request,) = world.pending(morning)
    for name, path, person, height, shown in [
        ("inbox", "/", world.root, 560, "Overwrite the home server"),
        ("approval", request.get_absolute_url(), world.reviewer, 1100, "Office chair"),
        ("run", morning.get_absolute_url(), world.owner, 1000, "Refunded order 1003"),
    ]:
        page = tabs.open(path, person)
        page.set_viewport_size({"width": 1280, "height": height})
        expect(page.get_by_role("main")).to_contain_text(shown)
        expect(page.get_by_role("main")).not_to_contain_text("No worker")
        page.screenshot(path=folder / f"{name}.png")
        page.close()
