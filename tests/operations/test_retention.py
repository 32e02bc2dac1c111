import pytest
from django.apps import apps
from django.core.management import call_command

from approvals.actions import contracts, ending
from governance.operations import retention
from runs import artifacts, seals
from runs.actors import operator
from runs.models import Run
from tests.support.shop import Shop, lose_reply

PRIVATE = "a customer's private letter " * 100
DAY = 86400


@pytest.fixture
def writer():
    shop = Shop(look_up=False)

    @shop.with_tools
    def writer(run, letter: str):
        run.artifact("shared", "in every run")
        run.artifact("own", f"{letter} of run {run.id}")
        run.call("refund", shop.refund, order=run.id, amount=1, note=run.step("copy", str, letter))
        return letter

    writer.shop = shop
    return writer


def finished(world, writer, key=None):
    run = contracts.start("writer", {"input": {"letter": PRIVATE}}, key=key, **world.by(world.owner))[0]
    world.work()
    world.approve(run)
    return run


def test_pruning_removes_payloads_and_keeps_receipts_verifiable_and_keys_taken(world, writer, client, capsys):
    world.add(writer)
    old = finished(world, writer, key="monthly")
    world.skip(30 * DAY)
    recent = world.start(writer, {"letter": "short"})
    call_command("prune", "--days", "30")

    assert "Runs pruned: 1. Files removed: 1." in capsys.readouterr().out
    assert [model for model in apps.get_models() if "private letter" in repr(list(model.objects.values()))] == []
    assert {each.name: artifacts.fault(each.sha256) for each in old.artifacts.all()} == {
        "shared": None,
        "own": "is missing",
    }
    seals.verify(Run.objects.get(pk=old.pk).receipt.document())
    assert contracts.start("writer", {"input": {"letter": PRIVATE}}, key="monthly", **world.by(world.owner)) == (
        old,
        False,
    )
    client.force_login(world.owner)
    for path in (
        f"/runs/{old.pk}",
        f"/runs/{old.pk}/receipt",
        f"/effects/{old.effects.get().pk}",
        f"/approvals/{old.approvals.get().pk}",
    ):
        assert client.get(path).status_code == 200
    world.approve(recent)
    assert world.state(recent) == "completed"


def test_recent_runs_and_those_with_an_unknown_effect_are_left_alone(world, writer, settings):
    world.add(writer)
    writer.shop.script = [lose_reply]
    unknown, known = finished(world, writer), finished(world, writer)
    ending.cancel(unknown.pk, **world.by(world.owner))
    world.skip(30 * DAY - 1)
    assert retention.prune(30, actor=operator()) == (0, 0)
    world.skip(1)
    settings.RIENDA_RETENTION_DAYS = 30
    retention.prune_by_setting()
    assert list(Run.objects.exclude(pruned_at=None)) == [known]
