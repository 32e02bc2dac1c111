"""What is checked before a run goes on; quarantine, rewind and undo."""

import os
from decimal import Decimal

import pytest

from approvals.actions import resuming, rewinding
from governance.engine import passes
from governance.engine.host import Host
from rienda import Artifact, Call, agent, tool
from runs import clock, registry, specs, workdirs
from runs.actions import workers
from runs.models import Connection, Run
from runs.refusals import Conflict, Invalid
from tests.support.shop import Shop


@pytest.fixture
def desk(tmp_path):
    """An agent that reads two files, sums each, checkpoints, naps, and may write to one of them first."""

    class Desk:
        ran, folder, writes = [], tmp_path, False

    @tool(risk="read", resource="file:{name}")
    def read(call, name: str):
        path = tmp_path / name
        return {"text": path.read_text(), "modified": path.stat().st_mtime_ns}

    read.fingerprint(lambda result: result["text"])

    @tool(risk="low", resource="file:{name}")
    def append(call, name: str):
        with (tmp_path / name).open("a") as file:
            file.write(" 100")

    @agent(tools=[read, append])
    def clerk(run):
        sums = []
        for name in ("a", "b"):
            text = run.call(f"read {name}", read, name=name)["text"]
            sums.append(
                run.step(
                    f"sum {name}", lambda text, name: Desk.ran.append(name) or sum(map(int, text.split())), text, name
                )
            )
        run.checkpoint("summed", "Summed both", evidence=["sum a", "sum b"], depends_on=["read a", "read b"])
        if Desk.writes:
            run.call("append", append, name="a")
        run.sleep("nap", seconds=60)
        return sums

    (tmp_path / "a").write_text("1 2")
    (tmp_path / "b").write_text("3 4")
    Desk.agent = clerk
    return Desk


def test_a_file_that_changed_only_in_metadata_is_reused_and_the_check_is_recorded(world, desk):
    run = world.start(desk.agent)
    os.utime(desk.folder / "a", (0, 0))
    world.wait(60)
    assert (world.state(run), run.result, desk.ran) == ("waiting: outcome_review", [3, 7], ["a", "b"])
    resumed = run.events.get(kind="run.resumed").data
    assert resumed["checkpoint"] == "summed"
    assert resumed["checked"]["dependencies"] == {"read a": "unchanged", "read b": "unchanged"}


def test_a_file_whose_content_changed_recomputes_only_what_used_it(world, desk):
    run = world.start(desk.agent)
    (desk.folder / "b").write_text("30 40")
    world.wait(60)
    assert (world.state(run), run.result, desk.ran) == ("waiting: outcome_review", [3, 70], ["a", "b", "b"])


def test_the_runs_own_effect_refreshes_a_fingerprint(world, desk):
    desk.writes = True
    run = world.start(desk.agent)
    world.wait(60)
    assert (world.state(run), run.result) == ("waiting: outcome_review", [3, 7])


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_change_by_anyone_else_after_an_effect_blocks(world, desk, name):
    desk.writes = True
    run = world.start(desk.agent)
    (desk.folder / name).write_text("9")
    world.wait(60)
    assert (world.state(run), run.reason["step"]) == ("blocked: dependency_changed", f"read {name}")
    rewinding.rewind(run.pk, "summed", reason="Read it again", **world.by(world.owner))
    world.work()
    world.wait(60)
    assert (world.state(run), 9 in run.result) == ("waiting: outcome_review", True)
    assert run.effects.get().attempt == 1


def mailer(sent, source):
    @tool
    def send(call, attachment: Artifact):
        sent.append(attachment.read_text())

    return agent(
        lambda run: run.call("send", send, attachment=run.artifact("report", source)), tools=[send], name="mailer"
    )


def test_an_attachment_cannot_change_after_approval(world, tmp_path):
    sent, report = [], tmp_path / "report.txt"
    report.write_text("as reviewed")
    run = world.start(mailer(sent, report))
    report.write_text("swapped")
    world.approve(run)
    assert sent == ["as reviewed"]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("as rEviewed")])
def test_a_missing_or_corrupted_artifact_is_caught_before_anything_uses_it(world, db, damage):
    sent = []
    run = world.start(mailer(sent, "as reviewed"))
    damage(next((db.home / "artifacts").rglob(run.artifacts.get().sha256)))
    world.approve(run)
    assert (world.state(run), sent) == ("blocked: missing_data", [])
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    assert sent == ["as reviewed"]


def test_a_missing_working_folder_or_connection_blocks(world):
    Connection.objects.create(name="shop", changed_at=clock.now())
    shop = Shop(connections=["shop"])

    @shop.with_tools
    def settled(run):
        run.step("touch", lambda: (run.workdir / "notes").touch())
        run.sleep("nap", seconds=60)

    run = world.start(settled)
    workdirs.remove(run.uid)
    Connection.objects.all().delete()
    world.wait(60)
    for missing in ("working folder", "no connection called shop"):
        assert (world.state(run), missing in run.reason_detail) == ("blocked: missing_data", True)
        if "shop" in missing:
            Connection.objects.create(name="shop", changed_at=clock.now())
        resuming.resume(run.pk, **world.by(world.owner))
        world.work()
    assert world.state(run) == "completed"


def test_a_parked_run_survives_a_restart_with_its_keys_and_digests(world):
    run = world.start(Shop().agent, {"orders": ["1"]})
    before = world.effect(run, "refund:1")
    reloaded = Shop()
    reloaded.refund.description = "A better description"
    world.add(reloaded.agent)
    world.approve(run)
    after = world.effect(run, "refund:1")
    assert (world.state(run), after.key, after.digest) == ("completed", before.key, before.digest)
    # Stored runs depend on how these are derived, so no release may change it.
    assert after.digest == "c37c84a7ea5c8c290248b45cb89bd06547a6a950fdc49e42c1c6dbde64c46716"


@pytest.mark.parametrize("change", ["version", "model", "schema"])
def test_another_version_model_or_schema_quarantines_until_the_owner_migrates(world, change):
    run = world.start(Shop().agent, {"orders": ["1"]})
    shop = Shop()
    if change == "schema":
        shop.refund.schema["required"].append("note")
    else:
        setattr(shop.agent, change, "2")
    world.add(shop.agent)
    world.approve(run)
    assert (world.state(run), change in run.reason_detail, shop.calls) == ("blocked: quarantined", True, [])
    rewinding.migrate(run.pk, **world.by(world.owner))
    world.work()
    if change == "schema":
        world.approve(run)
    assert (world.state(run), shop.orders) == ("completed", ["1"])


@pytest.mark.parametrize(
    ("steps", "state"),
    [(["one", "two"], "completed"), (["one"], "blocked: quarantined"), (["one", "new", "two"], "blocked: quarantined")],
)
def test_changed_source_goes_on_only_if_it_replays_the_stored_calls(world, monkeypatch, steps, state):
    shop, ran = Shop(), []

    def version(names, source):
        monkeypatch.setattr(specs, "_source", lambda agent: source)

        @shop.with_tools
        def edited(run):
            for name in names:
                run.step(name, ran.append, name)
            run.call("refund", shop.refund, order="1", amount=1)

        world.add(edited)
        return edited

    run = world.start(version(["one", "two"], "before"))
    version(steps, "after")
    world.approve(run)
    assert (world.state(run), ran) == (state, ["one", "two"])
    assert shop.orders == (["1"] if state == "completed" else [])


def test_a_run_goes_to_a_worker_that_has_its_version_before_it_is_quarantined(world):
    old, new = Shop(), Shop()
    new.agent.version = "2"
    run = world.start(old.agent, {"orders": ["1"]})
    workers.arrive("old worker")
    world.add(new.agent)
    world.approve(run)
    assert world.state(run) == "running"
    workers.leave("old worker")
    world.work()
    assert world.state(run) == "blocked: quarantined"

    registry.add(old.agent)
    workers.arrive("old worker")
    passes.advance(Host("old worker"), run.pk)
    assert (world.state(run), old.orders, new.orders) == ("completed", ["1"], [])


@pytest.fixture
def planned(world):
    """A low-risk refund whose name and amount come from a step that follows a checkpoint."""
    shop = Shop(risk="low")
    shop.plans = [("first", 5)]

    @shop.with_tools
    def planner(run):
        run.checkpoint("ready", "Ready", evidence=[run.artifact("brief", "Refund it")])
        name, amount = run.step("plan", lambda: shop.plans.pop(0))
        shop.told = run.step("kept", lambda: [effect.name for effect in run.kept()])
        run.call(name, shop.refund, order="1", amount=amount)
        run.sleep("nap", seconds=60)

    shop.run = world.start(planner)
    return shop


def rewind(world, run):
    _, kept = rewinding.rewind(run.pk, "ready", reason="The plan was wrong", **world.by(world.owner))
    world.work()
    return [effect.name for effect in kept]


def test_a_rewind_takes_a_reason_runs_later_steps_again_and_keeps_effects(world, planned):
    with pytest.raises(Invalid, match="reason"):
        rewinding.rewind(planned.run.pk, "ready", reason=" ", **world.by(world.owner))
    planned.plans.append(("first", 5))
    assert rewind(world, planned.run) == ["first"]
    assert (planned.plans, planned.told, planned.orders) == ([], ["first"], ["1"])
    assert not world.effect(planned.run, "first").kept


def test_after_a_rewind_a_new_effect_on_the_same_resource_needs_an_approval_whatever_its_risk(world, planned):
    planned.plans.append(("second", 6))
    rewind(world, planned.run)
    assert (world.pending(planned.run)[0].rule, planned.orders) == ("kept_effect", ["1"])
    world.approve(planned.run)
    assert planned.orders == ["1", "1"]


def test_after_a_recompute_a_new_effect_on_the_same_resource_needs_an_approval(world):
    shop, amounts = Shop(risk="low"), [5]

    @shop.with_tools
    def drifting(run):
        amount = run.step("price", int, amounts[0])
        run.call(f"refund {amount}", shop.refund, order="1", amount=amount)
        run.sleep("nap", seconds=60)

    run = world.start(drifting)
    amounts[0] = 6
    world.wait(60)
    assert (world.state(run), shop.orders) == ("waiting: approval", ["1"])


def test_a_rewind_restores_no_authority(world):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1"]})
    world.approve(run, work=False, scope={"count": 5, "seconds": 600})
    rewinding.rewind(run.pk, None, reason="Again", **world.by(world.owner))
    world.work()
    assert (world.state(run), shop.calls) == ("waiting: approval", [])
    assert not run.scopes.filter(ended_at=None).exists()


def test_undoing_is_a_new_effect_with_its_own_authority(world):
    shop, undone = Shop(risk="low"), []

    @shop.refund.undo
    def take_back(call: Call, result: dict, order: str, amount: Decimal):
        undone.append((result["id"], order, amount))

    effect = world.effect(world.start(shop.agent, {"orders": ["1"]}), "refund:1")
    run = rewinding.undo(effect.pk, reason="Wrong order", **world.by(world.owner))
    world.work()
    assert (world.state(run), undone) == ("waiting: approval", [])
    world.approve(run)
    assert (world.state(run), undone) == ("completed", [("re_1", "1", Decimal("20.00"))])
    with pytest.raises(Conflict, match="undoes this effect already"):
        rewinding.undo(effect.pk, **world.by(world.owner))
    assert Run.objects.count() == 2
