"""What model turns cost, what happens when the provider fails, and where its key never goes."""

from decimal import Decimal

import pytest
from django.apps import apps

from approvals.actions import resuming
from governance.connectors.actions import save_connection
from runs.actors import operator
from runs.refusals import Invalid
from tests.support.model_server import Error, Hangup, calls, says

pytestmark = pytest.mark.sqlite

FINISH = calls("finish", summary="Settled.")
READ = calls("get_order", order="7")
PRICED = {"input_price": "2", "output_price": "10", "reply_tokens": 1000}


def test_tokens_and_cost_are_charged_as_reported(world, desk):
    desk.connect(**PRICED)
    run = desk.start([READ.but(usage=(1000, 100)), FINISH.but(usage=(2000, 50))])
    assert (world.state(run), run.spent_tokens, run.spent_cost) == ("completed", 3150, Decimal("0.0075"))
    assert run.reserved == {}


@pytest.mark.parametrize("budget", [{"tokens": 6000}, {"cost": "0.02"}])
def test_a_turn_that_the_budget_cannot_cover_is_not_requested(world, desk, budget):
    desk.connect(**PRICED)
    run = desk.start([READ.but(usage=(4000, 900))], budget=budget)
    assert (world.state(run), len(desk.model.requests)) == ("blocked: budget_exhausted", 1)
    assert desk.last.body["max_tokens"] == 1000


def test_missing_usage_is_estimated(world, desk):
    desk.connect(**PRICED)
    run = desk.start([FINISH.but(usage=None)])
    sent = len(str(desk.last.body))
    assert sent / 4 < run.spent_tokens < sent / 2
    assert run.spent_cost > run.spent_tokens * Decimal("0.000002")
    assert run.steps.get(name="turn:1").result["usage_estimated"]


def test_an_unknown_price_cannot_slip_past_a_cost_limit(world, desk):
    assert world.state(desk.start([FINISH])) == "completed"

    run = desk.start([FINISH], budget={"cost": "5"})
    assert (world.state(run), len(desk.model.requests)) == ("blocked: budget_exhausted", 1)
    assert "the price of small is not known" in run.reason_detail

    desk.connect(**PRICED)
    world.work()
    assert (world.state(run), run.spent_cost) == ("completed", Decimal("0.0004"))


def test_faults_are_retried_and_only_a_lost_reply_is_charged(world, desk):
    desk.connect(**PRICED)
    run = desk.start([Error(429, headers={"Retry-After": "40"}), Error(503), Hangup(), FINISH])
    world.wait(39)
    assert (world.state(run), len(desk.model.requests)) == ("waiting: retry", 1)
    world.wait(1)
    assert (world.state(run), len(desk.model.requests), run.spent_tokens) == ("waiting: retry", 2, 0)
    world.wait(60)
    assert world.state(run) == "waiting: retry" and run.spent_tokens > 1000
    lost = run.spent_tokens
    world.wait(60)
    assert (world.state(run), run.spent_tokens) == ("completed", lost + 120)


def test_a_refused_request_waits_for_a_person(world, desk):
    run = desk.start([Error(400, "This model does not support tools."), FINISH])
    world.wait(3600)
    assert world.state(run) == "blocked: agent_error" and "does not support tools" in run.reason_detail
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    assert world.state(run) == "completed"


def test_a_text_that_became_a_secret_later_is_kept_out_of_prompts(desk):
    desk.define(instructions="The code is open-sesame.")
    save_connection("door", "custom", secrets={"code": "open-sesame"}, actor=operator())
    desk.start([FINISH])
    assert desk.last.texts("system")[0].startswith("The code is [secret].")


def test_an_echoed_key_is_never_stored_shown_or_prompted(db, world, desk, client, caplog):
    key = desk.KEY
    caplog.set_level("INFO")
    desk.shop.status["7"] = f"paid with {key}"
    script = [
        Error(500, f"Upstream refused Bearer {key}"),
        says(f"My key is {key}.") + READ + calls("refund", order="7", amount="1", note=key) + calls(key),
        calls("keep_file", name="key.txt", text=key) + calls("checkpoint", summary=key),
        Error(401, f"Incorrect API key: {key}"),
        says(f"Is {key} right?"),
        calls("finish", summary=key),
    ]
    run = desk.start(script)
    world.wait(60)
    world.approve(run)
    assert world.state(run) == "blocked: agent_error" and "Incorrect API key: [secret]" in run.reason_detail
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    with pytest.raises(Invalid, match="contains a connection's secret"):
        desk.answer(run, f"Yes, {key}.")
    desk.answer(run, "Yes.")
    assert (world.state(run), run.result) == ("completed", {"summary": "[secret]"})

    client.force_login(world.root)
    pages = [client.get(path) for path in (f"/runs/{run.pk}", "/connections/brain", "/agents/clerk/edit", "/audit")]
    assert [page.status_code for page in pages] == [200] * 4
    places = {
        "prompts": [request.body for request in desk.model.requests],
        "database": [list(model._base_manager.values_list()) for model in apps.get_models()],
        "files": [path.read_bytes() for path in db.home.rglob("*") if path.is_file()],
        "pages": [page.text for page in pages],
        "logs": caplog.text,
    }
    assert [place for place, content in places.items() if key in str(content)] == []
    assert all(key in request.headers["authorization"] for request in desk.model.requests)
