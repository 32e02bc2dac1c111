from decimal import Decimal

import pytest
from django.db import DatabaseError

from approvals.actions import leases
from runs import seals
from runs.actions.claims import Claim
from runs.models import Event, Receipt
from tests.support.shop import Shop


def test_a_run_waits_for_approval_makes_its_effect_once_and_ends_with_a_receipt(world):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1", "2"]})
    assert world.state(run) == "waiting: approval"
    assert shop.calls == []

    world.approve(run)
    assert shop.orders == ["1"]
    world.approve(run)

    assert world.state(run) == "completed"
    assert shop.orders == ["1", "2"]
    assert run.result == {"refunded": ["1", "2"]}
    receipt = run.receipt.document()
    assert seals.verify(receipt).events == run.version
    assert receipt["verification"] == {"status": "verified"}
    assert [effect["ids"] for effect in receipt["effects"]] == [{"id": "re_1"}, {"id": "re_2"}]
    authority = receipt["effects"][0]["attempts"][0]["authority"]
    assert authority["approved_by"] == ["reviewer"]
    assert authority["lease"] == receipt["leases"][0]["id"]
    assert not run.leases.filter(ended_at=None).exists()


def test_the_card_shows_the_arguments_after_validation_and_defaults_as_the_tool_gets_them(world):
    shop = Shop()

    @shop.with_tools
    def sloppy(run):
        return run.call("refund", shop.refund, order="1", amount=12.5)["amount"]

    run = world.start(sloppy)
    assert world.pending(run)[0].card["arguments"] == {"order": "1", "amount": "12.5", "note": ""}
    world.approve(run)
    assert shop.refunds[0]["amount"] == Decimal("12.5")


def test_a_revoke_after_the_approval_and_before_the_start_stops_the_effect(world):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1"]})
    world.approve(run, work=False)

    with world.at("before_call", "refund:1", lambda: leases.revoke(run.leases.get().pk, **world.by(world.admin))):
        world.work()
    assert world.state(run) == "waiting: lease"
    assert shop.calls == []

    leases.issue(run.pk, {"tools": ["refund"]}, **world.by(world.admin))
    world.work()
    assert shop.orders == ["1"]


def test_events_and_receipts_cannot_be_changed_or_deleted(world):
    run = world.start(Shop().agent, {"orders": []})
    for attempt in (
        lambda: Event.objects.filter(run=run).update(actor="person:someone"),
        lambda: Event.objects.filter(run=run).delete(),
        lambda: Receipt.objects.update(sealed={}),
        lambda: Receipt.objects.all().delete(),
    ):
        with pytest.raises(DatabaseError, match="cannot be changed"):
            attempt()


def test_a_decision_made_while_the_worker_is_still_parking_the_run_is_honoured(world, monkeypatch):
    shop, write = Shop(), Claim.write

    def decide_first(claim, work, **options):
        if work.__name__ == "park" and world.pending(claim.run):
            world.approve(claim.run, work=False)
        return write(claim, work, **options)

    monkeypatch.setattr(Claim, "write", decide_first)
    run = world.start(shop.agent, {"orders": ["1"]})
    assert (world.state(run), shop.orders) == ("completed", ["1"])
