"""The Python in docs/agents.md works as the page says, and the page covers the whole SDK."""

import re
import shlex
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

import rienda
from approvals.actions import ending, rewinding
from governance.connectors.actions import save_connection
from rienda import agents, tools
from runs import actors
from runs.actions import steps
from runs.models import Run
from tests.support.environment import ROOT

pytestmark = pytest.mark.sqlite

PAGE = (ROOT / "docs/agents.md").read_text()
SOURCE = "\n\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))


@pytest.fixture
def guide(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_connection("bank", "custom", str(tmp_path / "bank.sqlite3"), actor=actors.operator())
    names = {"__name__": "guide"}
    exec(compile(SOURCE, "docs/agents.md", "exec"), names)
    return SimpleNamespace(**names)


def credited():
    with closing(sqlite3.connect("bank.sqlite3")) as bank:
        return sorted(bank.execute("SELECT account, amount FROM credits"))


def asked_when(world, guide, folder, accounts, total):
    (folder / "list.txt").write_text(accounts)
    return world.start(guide.bonuses, {"path": str(folder / "list.txt"), "total": total})


def answer(world, run, text):
    steps.answer(run.pk, text, **world.by(world.owner))
    world.work()


def test_the_first_agent_runs_by_the_pages_commands(deployment, cast):
    deployment.add_agents(SOURCE, "my_agents")
    command = re.search(r"    rienda (start .*)", PAGE)[1].replace("admin", "root")
    deployment.run(*shlex.split(command))
    deployment.serve()
    cast.cast_on("announce")
    run = Run.objects.get()

    deployment.wait_until(lambda: cast.state(run) == "waiting: approval")
    assert not (deployment.folder / "boards.txt").exists()
    cast.approve(run, work=False)
    deployment.wait_until(lambda: cast.state(run) == "waiting: outcome_review")

    assert ending.accept(run.pk, **cast.by(cast.root)).state == "completed"
    assert (deployment.folder / "boards.txt").read_text() == "lobby THE LIFT WORKS AGAIN\n"


def test_the_longer_run_waits_pays_verifies_and_can_be_undone(world, guide, tmp_path):
    run = asked_when(world, guide, tmp_path, "sales support closed-shop denied", "100")
    answer(world, run, "tomorrow")
    (tmp_path / "list.txt").touch()
    world.wait(86400)

    *wanted, unwanted = world.pending(run)
    assert wanted[0].effect.headline == "Credit sales with 25.00 EUR"
    world.deny(unwanted)
    for approval in wanted:
        world.approve(approval)

    assert (world.state(run), run.result) == ("completed", {"paid": ["sales", "support"], "each": "25.00"})
    assert (str(run.spent_cost), run.spent_tokens) == ("0.01", 120)
    assert credited() == [("sales", "25.00"), ("support", "25.00")]
    undoing = rewinding.undo(world.effect(run, "pay:sales").pk, reason="A mistake", **world.by(world.owner))
    world.work()
    world.approve(undoing)
    assert credited() == [("support", "25.00")]


def test_a_changed_list_is_shared_again_and_the_check_spares_the_reviewer(world, guide, tmp_path):
    run = asked_when(world, guide, tmp_path, "sales support", "1500")
    (tmp_path / "list.txt").write_text("sales")
    answer(world, run, "now")
    assert world.state(run) == "waiting: answer"
    assert "Pay 1500.00 each" in run.reason_detail

    answer(world, run, "now")

    assert (world.state(run), run.result["paid"], run.approvals.count()) == ("completed", [], 0)


@pytest.mark.parametrize("boundary", ["after_start", "after_success"])
def test_the_safe_tool_credits_once_across_a_crash(world, guide, tmp_path, boundary):
    run = asked_when(world, guide, tmp_path, "sales", "10")
    answer(world, run, "now")
    with world.dying_at(boundary, "pay:sales"):
        world.approve(run)
    world.outlive_claim()
    world.wait(1)

    assert (world.state(run), credited()) == ("completed", [("sales", "10.00")])


def test_the_page_names_the_whole_python_surface():
    members = [name for protocol in (rienda.Run, rienda.Call) for name in vars(protocol) if not name.startswith("_")]
    options = [*tools.Options.__annotations__, *agents.Options.__annotations__]
    named = set(re.findall(r"`[@.]?(\w+)", PAGE))
    missing = {*rienda.__all__, *members, *options} - named
    assert not missing, missing
