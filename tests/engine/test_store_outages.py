"""An artifact store that is full or out of reach stops a run clearly, and costs it nothing that was done."""

import errno
import os
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import pytest

from approvals.actions import resuming
from rienda import Run
from runs import artifacts
from tests.support.api import refused
from tests.support.shop import Shop

pytestmark = pytest.mark.sqlite
LARGE = {"statement": "x" * 300_000}


@contextmanager
def failing(method, number):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(artifacts.FolderStorage, method, fail)
        yield


def full():
    return failing("adopt", errno.ENOSPC)


def unreachable():
    return failing("open", errno.ESTALE)


def resumed(world, run):
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    return world.state(run)


@pytest.mark.parametrize("in_step", [False, True])
def test_a_full_disk_blocks_the_run_with_the_cause_even_if_the_agent_catches_everything(world, in_step):
    shop = Shop(risk="low")

    @shop.with_tools
    def reporter(run: Run):
        run.call("refund", shop.refund, order="1", amount="5")
        with suppress(Exception):
            made = run.step("write", lambda: run.artifact("report", "Done")) if in_step else run.artifact("a", "Done")
            return made.read_text()

    with full():
        run = world.start(reporter)
        assert world.state(run) == "blocked: missing_data"
        assert "artifact store" in run.reason_detail and "No space left on device" in run.reason_detail
        assert run.reason["actions"] == ["resume", "fail"]
        assert resumed(world, run) == "blocked: missing_data"
    assert (resumed(world, run), run.result, shop.orders) == ("completed", "Done", ["1"])


def test_a_file_that_the_agent_cannot_read_is_not_blamed_on_the_store(world):
    @Shop().with_tools
    def reporter(run: Run):
        run.artifact("report", Path(run.workdir, "never written"))

    run = world.start(reporter)
    assert world.state(run) == "blocked: agent_error"
    assert "FileNotFoundError" in run.reason_detail


def test_a_large_result_of_an_effect_stays_in_the_database_while_the_disk_is_full(world):
    shop = Shop(risk="low")
    shop.script = [lambda call: LARGE]
    with full():
        run = world.start(shop.agent, {"orders": ["1"]})
    assert (world.state(run), world.effect(run, "refund:1").result, len(shop.calls)) == ("completed", LARGE, 1)


def test_a_store_out_of_reach_is_not_taken_for_a_lost_result(world, api):
    shop = Shop(risk="low")
    shop.script = [lambda call: LARGE]

    @shop.with_tools
    def sleeper(run: Run):
        result = run.call("refund", shop.refund, order="1", amount="5")
        run.sleep("nap", seconds=60)
        return len(result["statement"])

    run = world.start(sleeper)
    with unreachable():
        world.wait(60)
        assert world.state(run) == "blocked: missing_data"
        assert "artifact store" in run.reason_detail and "artifact" not in run.reason
        refused(api(world.owner).get(f"/artifacts/{run.artifacts.get().pk}/content"), 503, "store_unavailable")
    assert (resumed(world, run), run.result, len(shop.calls)) == ("completed", 300_000, 1)


def test_a_step_that_could_not_reach_the_store_has_no_outcome_to_replay(world):
    outages = [unreachable()]

    def read(made):
        with outages.pop() if outages else nullcontext():
            return made.read_text()

    @Shop().with_tools
    def reader(run: Run):
        made = run.artifact("report", "Done")
        with suppress(Exception):
            return run.step("read", read, made)

    run = world.start(reader)
    assert world.state(run) == "blocked: missing_data"
    assert (resumed(world, run), run.result) == ("completed", "Done")
