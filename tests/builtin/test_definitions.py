"""Defining a built-in agent: versions, who may, and the form."""

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from playwright.sync_api import expect

from governance.accounts.actions import roles
from governance.builtin.actions import define_agent
from governance.connectors.actions import delete_connection, save_connection
from runs import registry
from runs.actors import operator, person
from runs.models import Agent, Event
from runs.refusals import Conflict, Forbidden, Invalid, NotFound
from tests.support.browser import audit

KEY = "sk-planted-0123456789abcdef"
READ, WRITE = "connection/docs/docs_read", "connection/docs/docs_write"
CONFIG = {"instructions": "Keep the notes tidy.", "connection": "brain", "tools": [READ]}
FORM = CONFIG | {"plain_text": "ask", "checkpoint_turns": 10}


def connect(folder):
    save_connection("brain", "model", "http://127.0.0.1:9/v1", {"model": "small"}, {"api_key": KEY}, actor=operator())
    save_connection("docs", "files", str(folder), actor=operator())


@pytest.fixture
def clerk(db, tmp_path):
    connect(tmp_path)
    return define_agent("clerk", CONFIG, actor=operator())


@pytest.fixture
def chief(db):
    return User.objects.create_superuser("admin")


def holding(role, agent):
    user = User.objects.create_user(f"agent-{role}")
    roles.grant(user, role, agent, actor=operator())
    return user


@pytest.mark.sqlite
def test_an_agent_with_a_hosted_tool_follows_a_model_that_the_command_changes(db, tmp_path, settings):
    connect(tmp_path)
    source = "import rienda\n@rienda.tool\ndef ring(call): ...\n@rienda.agent(tools=[ring])\ndef porter(run): ...\n"
    (file := tmp_path / "porter_agent.py").write_text(source)
    settings.RIENDA_AGENTS = [str(file)]
    registry.load(settings.RIENDA_AGENTS)
    define_agent("clerk", CONFIG | {"tools": ["agent/porter/ring"]}, actor=operator())
    registry.loaded.clear()

    call_command("connection", "save", "brain", "--set", "model=large")
    assert Agent.objects.get(name="clerk").spec["model"] == "openai-compatible:large"


def test_each_change_is_a_version_and_the_old_one_still_builds(clerk):
    first = clerk.definition
    assert define_agent("clerk", CONFIG, actor=operator()).definition == first
    second = define_agent("clerk", CONFIG | {"tools": [WRITE, READ]}, actor=operator(), version=1).definition
    third = define_agent("clerk", CONFIG, actor=operator()).definition

    assert [item.version for item in (first, second, third)] == ["1", "2", "3"]
    assert Event.objects.filter(kind="agent.registered").count() == 3
    old = registry.code("builtin", "clerk", first)
    assert (old.digest, list(old.agent.tools)) == (first.digest, ["docs_read"])
    assert old.agent.model == "openai-compatible:small"


@pytest.mark.sqlite
def test_bad_definitions_are_refused_with_the_cause(clerk):
    for name, change, cause in [
        ("new", {}, "cannot name an agent"),
        ("two words", {}, "cannot name an agent"),
        ("other", {"instructions": " \n"}, "instructions"),
        ("other", {"instructions": "A\x00"}, "NUL"),
        ("other", {"instructions": f"Sign in with {KEY}."}, "holds a connection's secret"),
        ("other", {"connection": "docs"}, "no model connection called docs"),
        ("other", {"tools": ["connection/docs/docs_shred"]}, "no tool connection/docs/docs_shred"),
    ]:
        with pytest.raises(Invalid, match=cause):
            define_agent(name, CONFIG | change, actor=operator())
    with pytest.raises(Conflict, match="already called clerk"):
        define_agent("clerk", CONFIG, actor=operator(), version=0)
    assert Agent.objects.count() == 1


@pytest.mark.sqlite
def test_an_agents_admin_can_edit_it_but_reach_nothing_new(clerk):
    save_connection("dearer", "model", "http://127.0.0.1:9/v1", {"model": "large"}, actor=operator())
    admin = person(holding("admin", clerk))
    for wider in ({"tools": [READ, WRITE]}, {"connection": "dearer"}):
        with pytest.raises(Forbidden, match="admin of everything"):
            define_agent("clerk", CONFIG | wider, actor=admin)
    with pytest.raises(Forbidden):
        define_agent("other", CONFIG, actor=admin)
    with pytest.raises(Forbidden):
        define_agent("clerk", CONFIG, actor=person(holding("owner", clerk)))
    with pytest.raises(NotFound):
        define_agent("clerk", CONFIG, actor=person(User.objects.create_user("outsider")))
    assert define_agent("clerk", CONFIG | {"instructions": "Rest.", "tools": []}, actor=admin).spec["version"] == "2"


@pytest.mark.sqlite
def test_the_form_shows_an_agents_admin_only_what_it_has(clerk, client):
    client.force_login(holding("admin", clerk))
    page = client.get("/agents/clerk/edit").text
    assert "docs_read" in page and "docs_write" not in page
    assert client.get("/agents/new").status_code == 403
    assert client.post("/agents/clerk/edit", FORM | {"tools": [WRITE], "version": 1}).status_code == 403
    client.force_login(holding("owner", clerk))
    assert client.get("/agents/clerk/edit").status_code == 403


@pytest.mark.sqlite
def test_a_stale_form_keeps_its_text_and_can_be_saved_knowingly(clerk, chief, client):
    client.force_login(chief)
    define_agent("clerk", CONFIG | {"instructions": "Saved first."}, actor=operator())
    typed = FORM | {"instructions": "Typed\r\nslowly.", "version": 1}

    refused = client.post("/agents/clerk/edit", typed)
    assert refused.status_code == 409 and "slowly." in refused.text and 'name="version" value="2"' in refused.text
    assert client.post("/agents/clerk/edit", typed | {"version": 2}).status_code == 302
    assert Agent.objects.get().spec["config"]["instructions"] == "Typed\nslowly."


@pytest.mark.sqlite
def test_the_form_in_a_browser(tabs, chief, tmp_path):
    page = tabs.open("/agents/new", chief)
    expect(page.get_by_role("link", name="Connect a model")).to_be_visible()
    audit(page, "builtin-empty")

    connect(tmp_path)
    page.reload()
    page.get_by_label("Name", exact=True).fill("two words")
    page.get_by_label("Instructions").fill("Keep <b>the notes</b> tidy.")
    page.get_by_label("docs_write").check()
    page.get_by_role("button", name="Create agent").click()
    expect(page.get_by_text("That cannot name an agent").first).to_be_visible()
    expect(page.get_by_label("Instructions")).to_have_value("Keep <b>the notes</b> tidy.")
    expect(page.get_by_label("docs_write")).to_be_checked()
    audit(page, "builtin-refused")

    define_agent("clerk", CONFIG, actor=operator())
    delete_connection("docs", actor=operator())
    page.goto("/agents/clerk/edit")
    expect(page.get_by_text("Saving takes them from this agent: docs_read.")).to_be_visible()
    audit(page, "builtin-edit")
