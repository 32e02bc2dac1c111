"""From an empty install to a finished run, with one command for the account and a browser for the rest."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.model_server import ModelServer, by_turn, calls, says

KEY = "sk-planted-0123456789abcdef"
PASSWORD = "a long enough passphrase"
WORK = by_turn(
    calls("notes_list"),
    says("Which day is the launch?"),
    says("The folder has no plan yet.") + calls("notes_write", path="plan.md", content="We launch on Friday.\n"),
    calls("finish", summary="The plan is in plan.md."),
)


def script(request):
    return calls("ready") if "ready" in request.tools else WORK(request)


@pytest.mark.sqlite
def test_an_admin_connects_defines_delegates_and_approves(new_installation, tabs, tmp_path):
    def click(role, name):
        page.get_by_role("main").get_by_role(role, name=name).first.click()

    def fill(label, text):
        page.get_by_label(label).first.fill(text)

    def see(text):
        expect(page.get_by_role("main").get_by_text(text).first).to_be_visible()

    new_installation.run("user", "admin", "--admin", "--password-stdin", input=PASSWORD)
    url = new_installation.start().url
    with ModelServer(script) as model:
        page = tabs.open(url)
        fill("Name", "admin")
        fill("Password", PASSWORD)
        click("button", "Sign in")
        click("link", "Make an agent")
        click("link", "Connect a model")

        fill("Name", "brain")
        fill("Address", model.url)
        fill(re.compile("^Model$"), "small")
        fill("Price of a million input tokens", "2")
        fill("Price of a million output tokens", "10")
        fill("API key", KEY)
        click("button", "Save and test")
        see("small answered and called a tool.")

        page.goto(f"{url}/connections/new?kind=files")
        fill("Name", "notes")
        fill(re.compile("^Folder"), str(tmp_path))
        click("button", "Save and test")
        expect(page).to_have_url(f"{url}/connections/notes")

        page.goto(f"{url}/agents")
        click("link", "New agent")
        fill("Name", "planner")
        fill("Instructions", "Keep the launch plan up to date.")
        page.get_by_label("notes_list").check()
        page.get_by_label("notes_write").check()
        click("button", "Create agent")

        click("link", "Start a run")
        fill("Objective", "Write the launch plan.")
        fill("Budget in USD", "1")
        click("button", "Start the run")

        see("Which day is the launch?")
        run_url = page.url
        fill("Your answer", "Friday.")
        click("button", "Send the answer")

        see("Write plan.md in notes")
        page.goto(url)
        click("link", "Write plan.md in notes")
        see("The folder has no plan yet.")
        assert list(tmp_path.iterdir()) == []
        click("button", "Approve: Write plan.md in notes")
        expect(page.get_by_role("button", name="Approve: Write")).to_have_count(0)

        page.goto(run_url)
        see("The plan is in plan.md.")
        click("button", "Accept the outcome")
        expect(page.get_by_role("main").locator('[data-state="completed"]').first).to_be_visible()

    assert (tmp_path / "plan.md").read_text() == "We launch on Friday.\n"
    assert "Friday." in model.requests[-1].texts("user")
    assert all(request.headers["authorization"] == f"Bearer {KEY}" for request in model.requests)
    kept = [path for path in new_installation.folder.rglob("*") if path.is_file()]
    assert [path for path in kept if KEY.encode() in path.read_bytes()] == []
