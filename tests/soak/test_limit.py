"""The documented limit: a request that outlives `settle` can land after the target has answered "absent"."""

import pytest

from governance.engine import passes
from governance.engine.host import Host
from runs import seals
from runs.models import Notice
from tests.support.shop import Shop

SETTLE = 30


def frozen_while_sending(world, seconds, **options):
    """Its worker stands still between its last check and the target, until that long after its claim has expired."""
    shop = Shop(risk="low", settle=SETTLE, **options)

    @shop.with_tools
    def refunder(run):
        run.call("refund", shop.refund, order="1", amount="5")
        run.sleep("nap", seconds=3600)

    def freeze(*request):
        del shop.arriving
        world.outlive_claim()
        world.wait(seconds)

    shop.arriving = freeze
    run = world.create(refunder)
    passes.advance(Host("frozen worker"), run.pk)
    world.work()
    world.wait(3600)
    assert world.state(run) == "completed"
    return shop, run


def flags(run):
    receipt = run.receipt.document()
    seals.verify(receipt)
    return [each["detail"] for each in receipt["exceptions"] if each["kind"] == "late_result"]


def test_a_freeze_under_settle_repeats_nothing(world):
    shop, run = frozen_while_sending(world, SETTLE - 1)
    assert (shop.orders, flags(run)) == (["1"], [])
    assert "effect.late_result" not in world.events(run)


def test_a_freeze_beyond_settle_repeats_the_effect_and_the_late_result_is_flagged(world):
    shop, run = frozen_while_sending(world, SETTLE)
    assert shop.orders == ["1", "1"]
    assert flags(run) == ["refund reported success after it was taken for absent, so it may have happened twice."]
    assert Notice.objects.filter(event__run=run, event__kind="effect.late_result").count() == 1
    # The agent keeps the result that it was given, and the other is evidence.
    effect = world.effect(run, "refund")
    assert (effect.result["id"], effect.attempts.get(number=1).late["result"]["id"]) == ("re_1", "re_2")


@pytest.mark.parametrize("look_up", [True, False])
def test_a_target_that_honours_the_key_closes_the_gap(world, look_up):
    shop, _ = frozen_while_sending(world, SETTLE, idempotent=86400, look_up=look_up)
    assert (shop.orders, len(shop.calls)) == (["1"], 2)
