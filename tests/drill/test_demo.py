"""`rienda demo` as a newcomer meets it."""

import stat

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from playwright.sync_api import expect

from governance.accounts.actions import people
from governance.connectors.actions import save_connection
from governance.examples import accounts, surroundings
from governance.examples.report import report
from rienda import agent
from runs import access, actors
from runs.models import Agent, Connection
from runs.refusals import Conflict
from tests.drill.demos import Demo

pytestmark = pytest.mark.sqlite


def signed_in(tabs, demo, role):
    page = tabs.open(demo.url)
    page.get_by_label("Name").fill(role)
    page.get_by_label("Password").fill(demo.passwords[role])
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(f"{demo.url}/")
    return page


def test_a_reviewer_approves_the_email_it_arrives_once_and_the_owner_opens_the_receipt(deployment, tabs):
    folder = deployment.folder / "field notes"
    folder.mkdir()
    (folder / "bees.md").write_text("# Hive inspection\n\nBoth queens are laying.\n")

    def start():
        return Demo(deployment.spawn("demo", "--port", "0", "--folder", folder.name), deployment.home)

    demo = start()
    demo.wait_for_state(1, "waiting: approval")
    reviewer = signed_in(tabs, demo, "reviewer")
    reviewer.get_by_role("link", name="Email “Report on field notes” to team@example.com").click()
    expect(reviewer.get_by_role("main")).to_contain_text("bees.md, 7 words: Hive inspection")
    assert demo.mail() == []
    reviewer.get_by_role("button", name="Approve: Email").click()

    demo.wait_for_state(1, "completed")
    (mail,) = demo.mail()
    assert "bees.md, 7 words: Hive inspection" in mail
    demo.process.wait_for("An email arrived")
    owner = signed_in(tabs, demo, "owner")
    owner.goto(f"{demo.url}/runs/1")
    owner.get_by_role("link", name="receipt").first.click()
    owner.wait_for_url(f"{demo.url}/runs/1/receipt")
    expect(owner.get_by_role("main")).to_contain_text("Email “Report on field notes” to team@example.com")
    expect(owner.get_by_role("main")).to_contain_text("reviewer")

    resting = {
        1: "completed",
        2: "waiting: approval",
        3: "blocked: effect_conflict",
        4: "blocked: no_progress",
        5: "waiting: approval",
    }
    deployment.wait_until(lambda: demo.states() == resting, "every run to need someone")
    reviewer.close()
    owner.close()
    demo.process.kill()
    again = start()

    assert "It is completed." in again.process.output
    assert again.passwords == demo.passwords and len(set(demo.passwords.values())) == 4
    deployment.wait_until(lambda: again.states() == resting, "the same runs, where they were")
    assert again.mail() == [mail]


@pytest.fixture
def examples(world):
    return world.add(report)


def test_accounts_get_their_role_and_a_changed_password_is_left_alone(examples, home):
    User.objects.filter(username__in=accounts.ROLES).delete()
    first = accounts.make()
    held = {role: access.roles(User.objects.get(username=role), examples) for role in ("reviewer", "owner", "viewer")}
    assert held == {"reviewer": {"reviewer", "viewer"}, "owner": {"owner", "viewer"}, "viewer": {"viewer"}}
    assert stat.S_IMODE((home / "demo-passwords.json").stat().st_mode) == 0o600
    people.set_password(User.objects.get(username="admin"), "a password of my own", actor=actors.operator())

    accounts.refuse_taken_names()
    assert accounts.make() == first | {"admin": None}
    assert User.objects.get(username="admin").check_password("a password of my own")


def test_a_real_deployment_is_refused_and_left_as_it_was(deployment, cast):
    done = deployment.run("demo", "--port", "0", check=False)

    assert done.returncode == 1
    assert "an account called reviewer that the demo did not make" in done.stderr
    assert (Agent.objects.count(), Connection.objects.count()) == (0, 0)


def test_someone_elses_connection_or_agent_is_not_taken_over(world, examples):
    surroundings.refuse_taken_names()
    world.add(agent(lambda run: None, name="refunds"))
    with pytest.raises(Conflict, match="an agent called refunds"):
        surroundings.refuse_taken_names()
    save_connection("shop", "custom", "https://shop.example.com", actor=actors.operator())
    with pytest.raises(Conflict, match="a connection called shop"):
        surroundings.refuse_taken_names()


def test_a_folder_that_is_not_there_is_named(tmp_path):
    with pytest.raises(CommandError, match="nowhere is not a folder that you can read"):
        call_command("demo", "--folder", str(tmp_path / "nowhere"))
