"""Getting a run going again, or stopping it, with nothing but the buttons on its pages."""

import re
from datetime import timedelta
from decimal import Decimal

import pytest

import rienda
from approvals.actions import contracts
from governance.steering import ways_out
from rienda import Absent, CannotTell, Differs
from runs import clock, reasons
from runs.actions import steps
from runs.models import Run
from tests.engine.test_ways_out import WAYS
from tests.steering.scenes import ONE, plain, read
from tests.support.shop import Shop, lose_reply

pytestmark = pytest.mark.sqlite

# The buttons that an owner presses, and what they type before the last.
PRESSES = {
    "answer": (["blue"], {}),
    "outcome_review": (["Accept the outcome"], {}),
    "missing_data": (["Amend the contract", "Amend the contract"], {"input-address": "1 High Street"}),
    "budget_exhausted": (["Raise the limit", "Amend the contract"], {"steps": "1 000"}),
    "deadline_passed": (["Move the deadline", "Amend the contract"], {"deadline": "in 2h"}),
    "tool_out_of_scope": (["Amend the contract", "Amend the contract"], {"tools": ["get_order", "refund"]}),
    "verifier_failed": (["Accept anyway", "Accept the outcome"], {}),
    "no_progress": (["Resume"], {}),
    "approval_expired": (["Ask again"], {}),
    "retries_exhausted": (["Try again"], {}),
    "effect_uncertain": (["Resolve it", "Record the finding"], {"outcome": "applied"}),
    "effect_conflict": (["Resolve it", "Record the finding"], {"outcome": "not_applied"}),
    "dependency_changed": (["Rewind", "Read it", "Rewind the run"], {"reason": "It is disputed now"}),
    "quarantined": (["Migrate", "Migrate the run"], {}),
    "agent_error": (["Try again"], {}),
}
# For the rest: who is shown which link.
LINKS = {
    "approval": ("reviewer", "Review the request", "/approvals/"),
    "lease": ("admin", "Renew or issue a lease", "/authority?run="),
    "halted": ("admin", "See the halt", "/authority"),
}


@pytest.mark.parametrize("code", reasons.CODES)
def test_the_page_offers_a_way_out_of_every_code(world, code):
    run, _ = next(WAYS[code](world, world.by(world.owner)))
    here = f"/runs/{run.pk}"
    assert world.state(run).endswith(code)
    role, label, address = LINKS.get(code, ("owner", "", ""))
    page = read(getattr(world, role), here)
    assert ways_out.ADVICE[code][0] in page.text
    assert ("Sleeping until" if code == "timer" else run.reason_detail) in page.text
    assert page.html.count('class="banner ') == 1
    if code in LINKS:
        assert [link["href"].startswith(address) for link in page.links if link["text"] == label] == [True]
    elif reasons.CODES[code].who == "nobody":
        assert "Next look: in" in page.text
    else:
        labels, typed = PRESSES[code]
        for label in labels[:-1]:
            page = page.press(label)
        assert page.press(labels[-1], **typed).path == here
        world.work()
        world.wait(540)
        assert world.state(run) == ("waiting: approval" if code == "approval_expired" else "completed")


@pytest.mark.parametrize(
    ("presses", "says", "state"),
    [(["Pause"], "Paused.", "paused"), (["Cancel", "Cancel the run"], "The run is stopping.", "cancelled")],
)
def test_stopping_names_what_was_in_flight(world, presses, says, state):
    shop = Shop(risk="low")
    run = world.create(shop.agent, {"orders": ["1", "2"]})
    seen = []

    def stop():
        page = read(world.owner, f"/runs/{run.pk}")
        for label in presses:
            page = page.press(label)
        seen.append(page.text)

    with world.at("after_start", "refund:1", stop):
        world.work()
    assert f"{says} Already in flight, and may still happen: Refund 20.00 EUR on order:1." in seen[0]
    assert (world.state(run), shop.orders) == (state, ["1"])


def test_someone_who_cannot_help_is_told_who_can(world):
    run, _ = next(WAYS["no_progress"](world, world.by(world.owner)))
    page = read(world.reviewer, f"/runs/{run.pk}")
    assert "This is for an owner of the run, such as owner." in page.text
    assert not page.forms


def test_opening_a_control_changes_nothing(world):
    run = world.start(Shop().agent, ONE)
    for verb in ("pause", "resume", "cancel", "fail", "accept", "answer", "migrate", "rewind?to=0", "amend"):
        assert read(world.owner, f"/runs/{run.pk}/{verb}").status in (200, 405)
    assert Run.objects.get().version == run.version


def test_a_second_tab_is_told_and_keeps_its_words(world):
    run = world.start(plain(lambda run: [run.ask("colour", "Which colour?"), run.ask("size", "Which size?")]))
    question, cancelling = read(world.owner, f"/runs/{run.pk}"), read(world.owner, f"/runs/{run.pk}/cancel")
    steps.answer(run.pk, "Red", **world.by(world.owner))
    world.work()
    late = question.press("Send the answer", answer="Blue, please")
    assert late.status == 409
    assert re.search("not waiting for this answer.*The answer it gotRed.*Blue, please", late.text)
    assert world.state(run) == "waiting: answer"

    steps.answer(run.pk, "Large", **world.by(world.owner))
    world.work()
    late = cancelling.press("Cancel the run", reason="Too slow")
    assert late.status == 409
    assert re.search("already completed.*Too slow", late.text)


def test_a_rewind_shows_what_stays_done_and_needs_a_reason(world):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1", "2", "3"]})
    world.approve(run)
    world.approve(run)
    preview = read(world.owner, f"/runs/{run.pk}/rewind").press("Refunded 1")
    assert "4 steps and 1 checkpoint will be superseded" in preview.text
    assert "1 effect stays done Succeeded Refund 20.00 EUR on order:2" in preview.text
    assert "order:1" not in preview.text
    assert "Give a reason." in preview.press("Rewind the run").text
    done = preview.press("Rewind the run", reason="Prices were wrong")
    assert "These stay done: Refund 20.00 EUR on order:2." in done.text
    assert list(run.checkpoints.filter(superseded=False).values_list("name", flat=True)) == ["done:1"]


def test_an_amendment_changes_only_what_was_edited(world):
    deadline = clock.now() + timedelta(days=1, microseconds=5)
    contract = {"objective": " Two\r\nlines ", "budget": {"cost": "1.234", "steps": 1000}, "lease_seconds": 5400}
    run = world.start(Shop().agent, {"orders": [" 1"]}, deadline=deadline, stop={"after_denials": 2}, **contract)
    before = run.contract
    form = read(world.owner, f"/runs/{run.pk}/amend")
    assert "Nothing was changed." in form.press("Amend the contract").text
    assert len(world.pending(run)) == 1

    page = form.press("Amend the contract", tokens="5000", reason="It needs room")
    assert "Revision 2 changed budget. It needs room" in page.text
    run.refresh_from_db()
    assert run.contract == before.model_copy(update={"budget": before.budget.model_copy(update={"tokens": 5000})})
    assert re.search("budget.tokens.*null.*5000", page.press("The whole contract").text)

    contracts.amend(run.pk, 2, {"objective": "Someone else's"}, **world.by(world.owner))
    stale = form.press("Amend the contract", objective="Mine")
    assert stale.status == 409
    assert stale.press("Amend the contract").status == 409
    assert "Mine" in stale.text


def test_looking_again_and_a_finding_about_an_earlier_attempt(world):
    shop, answers = Shop(risk="low", settle=0), [CannotTell("The search is down"), Absent(), CannotTell("Down again")]
    shop.script = [ConnectionResetError(), lose_reply]
    shop.refund.reconcile(lambda call: answers.pop(0))
    run = world.start(shop.agent, ONE)
    first = read(world.owner, f"/runs/{run.pk}").press("Resolve it")
    assert "The look-up could not tell. The search is down" in first.text
    assert "Executed by Rienda." in first.text
    first.press("Look again")
    world.work()

    stale = first.press("Record the finding", outcome="not_applied", note="Not in the list")
    assert stale.status == 409
    assert re.search("about attempt 1, but attempt 2.*Not in the list", stale.text)
    assert "Say whether it happened." in stale.press("Record the finding").text
    assert stale.press("Record the finding", outcome="applied", result="{broken").status == 422
    stale.press("Record the finding", outcome="applied", result='{"id": "re_1"}')
    world.work()
    assert (world.state(run), shop.orders) == ("completed", ["1"])
    assert world.effect(run, "refund:1").result == {"id": "re_1"}


def test_a_conflict_sets_what_was_intended_beside_what_was_found(world):
    shop = Shop(risk="low")
    shop.script = [ConnectionResetError("Reset after 3 bytes")]
    shop.refund.reconcile(lambda call: Differs({"order": "1", "amount": "25.00"}))
    run = world.start(shop.agent, ONE)
    text = read(world.viewer, f"/effects/{run.reason['effect']}").text
    assert re.search(r"Intended, then found ?amount.*20\.00.*25\.00.*ConnectionResetError: Reset after 3 bytes", text)
    assert "Your finding" not in text


def test_undoing_starts_a_run_that_needs_its_own_approval(world):
    shop = Shop()
    shop.refund.undo(lambda result: shop.refunds.remove(shop.find(result["key"])))
    run = world.start(shop.with_tools(shop.agent.function), ONE)
    world.approve(run)
    here = f"/effects/{run.effects.get().pk}"
    assert "Undo" not in read(world.viewer, here).text
    confirming = read(world.owner, here).press("Undo")
    confirming.press("Start a run to undo it")
    assert confirming.press("Start a run to undo it").status == 409
    world.work()
    assert shop.orders == ["1"]
    undoing = Run.objects.get(undoes__isnull=False)
    assert "Amended." in read(world.owner, f"/runs/{undoing.pk}/amend").press("Amend the contract", cost="1").text
    world.work()
    world.approve(undoing)
    assert shop.orders == []
    assert re.search(r"UndoRun \d+ Completed", read(world.viewer, here).text)


@pytest.mark.sqlite
def test_an_argument_in_cents_is_not_shown_as_the_effects_amount(world, client):
    @rienda.tool(amount=lambda amount: Decimal(amount) / 100, currency="EUR")
    def charge(call, amount: int): ...

    @rienda.agent(tools=[charge])
    def cashier(run):
        run.call("charge", charge, amount=4200)

    effect = world.effect(world.start(cashier), "charge")
    client.force_login(world.owner)
    shown = client.get(effect.get_absolute_url()).text
    assert "42.00 EUR" in shown and "4,200.00 EUR" not in shown
