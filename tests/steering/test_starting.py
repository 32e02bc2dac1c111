"""The form that starts a run."""

import re
from datetime import timedelta
from decimal import Decimal

import pytest

from approvals.actions import ending
from approvals.models import Lease
from governance.builtin.actions import define_agent
from governance.connectors.actions import save_connection
from runs import clock
from runs.models import Run
from tests.steering.scenes import clerk, plain, read
from tests.support.shop import Shop

pytestmark = pytest.mark.sqlite
FORM = "/runs/new?agent=clerk"
START = "Start the run"


@pytest.fixture
def agent(world):
    return clerk(world, Shop())


def test_it_reads_what_people_type(world, agent):
    typed = {"input-orders": "1\r\n2", "input-ceiling": "1.234,50", "cost": "0,75", "tokens": "1,000,000"}
    read(world.owner, FORM).press(START, start_at="in 2h", lease_seconds="1h 30m", **typed)
    contract = Run.objects.get().contract
    assert contract.input == {"orders": ["1", "2"], "ceiling": "1234.50"}
    assert (contract.budget.cost, contract.budget.tokens, contract.lease_seconds) == (Decimal("0.75"), 10**6, 5400)
    assert contract.start_at == clock.now() + timedelta(hours=2)


def test_a_refusal_names_the_cause_and_keeps_the_rest(world, agent):
    form = read(world.owner, FORM)
    for typed, cause in [
        ({"cost": "1,234"}, "can be read in two ways"),
        ({"deadline": "2001-01-01"}, "must be in the future"),
        ({"steps": "2.5"}, "Give a whole number"),
        ({"lease_seconds": "0s"}, "check Length of a lease"),
        ({"input-ceiling": "lots"}, "check Ceiling"),
        ({"tools": ["rm"]}, "rm is not one of the available choices"),
        ({"key": ""}, "check Key"),
    ]:
        page = form.press(START, objective="Keep these words", **{"input-orders": "1"} | typed)
        assert page.status == 422
        assert cause in page.text
        assert "Keep these words" in page.text
    assert not Run.objects.exists()


def test_sending_it_twice_starts_one_run(world, agent):
    form, typed = read(world.owner, FORM), {"input-orders": "1", "deadline": "in 2h"}
    first = form.press(START, **typed)
    world.skip(1)
    second = form.press(START, **typed)
    assert first.path == second.path == f"/runs/{Run.objects.get().pk}"
    assert "no other was started" in second.text


def test_it_warns_of_a_like_run_that_is_live(world, agent):
    earlier = world.create(agent, {"orders": ["1"]}, objective="From Friday")
    warned = read(world.owner, FORM).press(START, **{"input-orders": "1"})
    assert re.search("A run like this one is already live.*From Friday", warned.text)
    assert Run.objects.count() == 1
    assert "Started." in read(world.owner, FORM).press(START, **{"input-orders": "2"}).text
    warned.press("Start another anyway")
    twins = Run.objects.filter(input_digest=earlier.input_digest)
    assert twins.count() == 2
    for run in twins:
        ending.cancel(run.pk, **world.by(world.owner))
    assert "Started." in read(world.owner, f"/runs/{earlier.pk}").press("Start another like it").press(START).text
    assert twins.order_by("pk").last().objective == "From Friday"


def test_the_authority_shown_is_the_authority_issued(world, agent):
    refund = {"risk": "low", "max_uses": 3, "max_amount": "100", "currency": "EUR", "resources": ["order:8*"]}
    world.set_policy(agent, lease_seconds=600, tools={"refund": refund, "get_order": {"deny": True}})
    form = read(world.owner, FORM)
    assert "A lease of 10 min on order:8*, for 3 uses, up to 100.00 EUR in all. It renews itself" in form.text
    assert "get_orderDenied" in form.text
    form.press(START, **{"input-orders": "8"})
    lease = Lease.objects.get()
    assert (lease.seconds, lease.resources, lease.max_uses, lease.max_amount) == (600, ["order:8*"], 3, 100)


def test_an_agent_with_no_named_inputs_takes_json(world):
    world.add(plain(lambda run, **given: given))
    form = "/runs/new?agent=plain"
    read(world.owner, form).press(START)
    read(world.owner, form).press(START, **{"input-value": '{"big": 9007199254740993}'})
    assert [run.contract.input for run in Run.objects.order_by("pk")] == [{}, {"big": 9007199254740993}]


def test_a_built_in_agent_works_from_its_objective(world):
    root = world.by(world.root)
    save_connection("brain", "model", "http://127.0.0.1:9", {"model": "small"}, {"api_key": "not-a-real-key"}, **root)
    define_agent("writer", {"instructions": "Write well.", "connection": "brain", "tools": []}, **root)
    form = "/runs/new?agent=writer"
    assert "check Objective" in read(world.root, form).press(START).text
    for objective, says in [("A poem", "Started."), ("A song", "Started."), ("a poem", "already live")]:
        assert says in read(world.root, form).press(START, objective=objective).text
