"""`rienda start`, `policy` and `halt`."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from approvals.actions import policies
from approvals.models import Halt
from governance import startup
from runs.models import Event, Run

pytestmark = pytest.mark.sqlite


@pytest.fixture
def rienda(shop, monkeypatch):
    """Runs a command in this process, where the shop's agent is loaded already, and gives its output."""
    monkeypatch.setattr(startup, "register_agents", list)

    def run(*arguments):
        output = StringIO()
        call_command(*map(str, arguments), stdout=output, stderr=StringIO())
        return output.getvalue()

    return run


def test_start_prints_the_id_and_a_key_makes_it_safe_to_repeat(world, rienda, tmp_path):
    (file := tmp_path / "input.json").write_bytes(b'\xef\xbb\xbf{"orders": ["1"]}\r\n')
    first = rienda("start", "refunds", "--owner", "owner", "--input", '{"orders": ["1"]}', "--key", "k")
    assert rienda("start", "refunds", "--owner", "Owner", "--input", f"@{file}", "--key", "k") == first
    run = Run.objects.get()
    assert (first, run.owner, run.contract.input) == (f"{run.pk}\n", world.owner, {"orders": ["1"]})
    assert run.events.get(kind="run.created").actor.startswith("operator:")


def test_start_names_what_is_wrong(rienda):
    for agent, owner, given, cause in (
        ("refnds", "owner", "{}", "The agents are: refunds"),
        ("refunds", "nobody", "{}", "Nobody is called nobody"),
        ("refunds", "viewer", "{}", "viewer does not hold the owner role"),
        ("refunds", "owner", "{orders}", "not valid JSON"),
        ("refunds", "owner", "[]", "should be a JSON object"),
        ("refunds", "owner", '{"orders": ["\udcff"]}', "lone surrogate"),
        ("refunds", "owner", '{"orders": 1}', "does not fit the agent. orders"),
        ("refunds", "owner", "@missing.json", "cannot be read"),
    ):
        with pytest.raises(CommandError, match=cause):
            rienda("start", agent, "--owner", owner, "--input", given)
    assert not Run.objects.exists()


def test_policy_prints_previews_and_replaces(world, shop, rienda, tmp_path):
    world.start(shop.agent, {"orders": ["1"]})
    assert "the default" in rienda("policy", "refunds")
    (file := tmp_path / "policy.toml").write_bytes('[tools.refund]\r\nrisk = "low"\r\n'.encode("utf-16"))
    assert "on order:1: review -> allow (tools.refund.risk)" in rienda("policy", "refunds", file, "--dry-run")
    assert policies.current(shop.row.pk).version == 0
    assert "Saved version 1" in rienda("policy", "refunds", file)
    world.work()
    assert shop.orders == ["1"]

    file.write_text(rienda("policy", "refunds"))
    assert "unchanged" in rienda("policy", "refunds", file)
    file.write_text("quorum = 1\nlease_secs = 5\n")
    with pytest.raises(CommandError, match=r'Line 2: lease_secs is not a setting\. Did you mean "lease_seconds"'):
        rienda("policy", "refunds", file)
    with pytest.raises(CommandError, match="cannot be read"):
        rienda("policy", "refunds", tmp_path / "missing.toml")
    assert policies.current(shop.row.pk).version == 1


def test_halt_names_what_is_in_flight_and_can_be_listed_and_lifted(world, shop, rienda):
    world.set_policy(shop.agent, tools={"refund": {"risk": "low"}})
    said = []
    shop.script = [lambda call: said.append(rienda("halt", "--tool", "refund", "--reason", "Wrong\x1b prices"))]
    run = world.start(shop.agent, {"orders": ["1", "2"]})
    assert "may still land" in said[0] and "refund:1" in said[0]
    assert (world.state(run), shop.orders) == ("waiting: halted", ["1"])
    listed = rienda("halt", "--list")
    assert "the tool refund" in listed and "\x1b" not in listed

    for arguments, cause in ((["--agent", "refunds"], "Say why"), (["--tool", "refnd", "--reason", "x"], "Did you")):
        with pytest.raises(CommandError, match=cause):
            rienda("halt", *arguments)
    rienda("halt", "--lift", Halt.objects.get().pk)
    world.work()
    assert (world.state(run), rienda("halt", "--list")) == ("completed", "Nothing is halted.\n")


@pytest.mark.postgresql
def test_halt_works_with_the_web_app_the_workers_and_the_agents_code_all_away(world, shop, deployment):
    run = world.start(shop.agent, {"orders": ["1"]})
    done = deployment.run("halt", "--agent", "refunds", "--reason", "Incident")
    assert "Halted the agent refunds" in done.stdout
    assert Event.objects.get(kind="halt.placed").actor.startswith("operator:")
    world.approve(run)
    assert (world.state(run), shop.calls) == ("waiting: halted", [])
