"""Connectors under the engine: what happens to a run when a connection or a server changes."""

import html
import json
import re

import pytest

from governance.builtin.actions import define_agent
from governance.connectors import email, files, stored
from governance.connectors.actions import delete_connection, save_connection
from governance.connectors.http.actions import save_operations
from governance.connectors.mcp.actions import configure_tools, import_tools
from rienda import agent
from rienda.errors import InvalidArguments
from runs.actors import operator
from tests.connectors.web_servers import HANG_UP, McpServer, Shop, mcp_tool
from tests.support.model_server import ModelServer, by_turn, calls

HOST = operator()
pytestmark = pytest.mark.sqlite


def calling(tool, **arguments):
    return agent(lambda run: run.call("change", tool, **arguments), name="once", tools=[tool])


@pytest.fixture
def notes(world):
    with McpServer([mcp_tool("add", "text")]) as server:
        save_connection("notes", "mcp", server.url, actor=HOST)
        import_tools("notes", actor=HOST)
        yield server


@pytest.fixture
def clerk(world, notes):
    with ModelServer() as model:
        model.play(by_turn(calls("notes_add", text="milk"), calls("finish", summary="Added.")))
        save_connection("brain", "model", model.url, {"model": "small"}, actor=HOST)
        config = {"instructions": "Keep notes.", "connection": "brain", "tools": ["connection/notes/notes_add"]}
        define_agent("clerk", config, actor=HOST)
        yield world.cast_on("clerk")


def test_importing_a_changed_schema_quarantines_the_runs_that_use_the_tool(world, notes, clerk):
    run = world.start(clerk)
    import_tools("notes", actor=HOST)
    world.work()
    assert world.state(run) == "waiting: approval"

    notes.tools = [mcp_tool("add", "text", "everyone")]
    import_tools("notes", actor=HOST)
    world.work()
    assert (world.state(run), notes.calls) == ("blocked: quarantined", [])


def test_an_approved_call_is_not_made_to_a_server_whose_schema_changed(world, notes, clerk):
    run = world.start(clerk)
    notes.tools = [mcp_tool("add", "text", "everyone")]
    world.approve(run)

    assert (world.state(run).partition(":")[0], notes.calls) == ("blocked", [])
    assert "import its tools again" in run.reason_detail
    assert not world.effect(run, "call:1.1").unresolved


def test_raising_a_tools_risk_reaches_an_agent_that_was_defined_before(world, notes, clerk):
    configure_tools("notes", {"add": {"risk": "read"}}, actor=HOST)
    define_agent("clerk", clerk.spec["config"] | {"description": "Defined while it was a read."}, actor=HOST)
    configure_tools("notes", {"add": {"risk": "high"}}, actor=HOST)

    assert (world.state(world.start(clerk)), notes.calls) == ("waiting: approval", [])


def test_an_interrupted_mcp_write_with_no_look_up_goes_to_a_person(world, notes):
    notes.on_call = lambda request: HANG_UP
    run = world.start(calling(stored.tools("notes").add, text="milk"))
    world.approve(run)
    world.wait(3600)

    assert (world.state(run), len(notes.calls)) == ("blocked: effect_uncertain", 1)


def test_an_interrupted_email_that_is_not_found_goes_to_a_person(world, provider):
    provider.replies, provider.rewrite = ["drop"], lambda raw: b"Subject: Another\r\n\r\n"
    save_connection(
        "outbox", "email", provider.url, provider.settings, {"password": provider.dovecot.PASSWORD}, actor=HOST
    )
    run = world.start(calling(email.tools("outbox").send, to="a@example.com", subject="Hello", body="Hi"))
    world.approve(run)
    for _ in range(10):
        world.wait(60)

    assert (world.state(run), len(provider.received)) == ("blocked: effect_uncertain", 1)


def test_a_service_that_remembers_keys_is_sent_the_same_one_again(world, shop):
    save_connection("shop", "http", shop.url, {"sign_in": "none"}, actor=HOST)
    save_operations("shop", {"refund": Shop.REFUND | {"lookup": None, "observe": "", "remembers": 3600}}, actor=HOST)
    shop.script = [(502, {})]
    run = world.start(calling(stored.tools("shop").refund, order="A1", amount="5"))
    world.approve(run)
    world.wait(60)

    effect = world.effect(run, "change")
    assert (effect.state, [request.headers["idempotency-key"] for request in shop.requests]) == (
        "succeeded",
        [effect.key] * 2,
    )


def test_absence_in_another_folder_proves_nothing(world, tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
    save_connection("docs", "files", str(tmp_path / "first"), actor=HOST)
    with world.dying_at("after_success", "change"):
        run = world.start(calling(files.tools("docs", risk="low").write, path="a", content="x"))
    save_connection("docs", "files", str(tmp_path / "second"), actor=HOST)
    world.outlive_claim()
    world.wait(60)

    assert (world.state(run), list((tmp_path / "second").iterdir())) == ("blocked: effect_uncertain", [])


def test_a_run_whose_connection_is_deleted_stops_and_says_so(world, tmp_path):
    save_connection("docs", "files", str(tmp_path), actor=HOST)
    run = world.start(calling(files.tools("docs").write, path="a", content="x"))
    assert [row.name for row in stored.agents_using("docs")] == ["once"]
    delete_connection("docs", actor=HOST)
    world.work()

    assert world.state(run) == "blocked: missing_data"
    assert "no connection called docs" in run.reason_detail


def example(schema, name):
    """A value that fits the schema, with every property filled in."""
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return example(
            {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")} | options[0], name
        )
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {key: example(rule, key) for key, rule in schema.get("properties", {}).items()}
    if kind == "array":
        return [example(schema.get("items", {}), name)] * max(1, schema.get("minItems", 1))
    plain = {"boolean": True, "null": None, "string": f"<{name}>"[: schema.get("maxLength")]}
    return plain.get(kind, schema.get("minimum") or 7)


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in leaves(item)]
    return [value]


def test_githubs_tools_import_validate_their_arguments_and_get_a_readable_card(world, client, shared_data):
    listed = [json.loads(line) for line in shared_data("github-tools.jsonl").read_text().splitlines()]
    with McpServer(listed) as server:
        save_connection("github", "mcp", server.url, actor=HOST)
        assert import_tools("github", actor=HOST)["skipped"] == []
    tools = list(stored.tools("github"))
    assert ({tool.risk for tool in tools}, len(tools)) == ({"high"}, 117)

    given = {tool.name: example(tool.schema, "") for tool in tools}
    for tool in tools:
        wrong = [
            {key: value for key, value in given[tool.name].items() if key != name}
            for name in tool.schema.get("required", ())
        ]
        typed = [name for name, rule in tool.schema.get("properties", {}).items() if rule.get("type") == "string"]
        for arguments in wrong + [given[tool.name] | {name: [1]} for name in typed]:
            with pytest.raises(InvalidArguments):
                tool.parameters.validate(arguments)

    def proposing(name, some):
        def propose(run):
            for handle in [run.propose(tool.name, tool, **given[tool.name]) for tool in some]:
                handle.result()

        return agent(propose, name=name, tools=some)

    # A run has only so many requests open at once.
    runs = [world.start(proposing(f"from-{first}", tools[first : first + 10])) for first in range(0, 117, 10)]
    pending = [approval for run in runs for approval in world.pending(run)]
    assert len(pending) == 117
    client.force_login(world.reviewer)
    for approval in pending:
        name = approval.effect.tool
        page = client.get(f"/approvals/{approval.pk}", headers={"host": "localhost"}).text
        assert "Raw JSON" in page
        headline = html.unescape(re.sub("<[^>]*>", "", re.search("<h1.*?</h1>", page, re.S)[0]))
        assert f"{name.removeprefix('github_').replace('_', ' ')} on github".lower() in headline.lower()
        drawn = html.unescape(re.sub("<[^>]*>", "", page.partition('class="arguments"')[2].partition("Raw JSON")[0]))
        for text in [*given[name], *(leaf for leaf in leaves(given[name]) if isinstance(leaf, str))]:
            assert text.replace("_", " ").lower() in drawn.replace("_", " ").lower(), name
    client.force_login(world.root)
    assert client.get("/connections/github", headers={"host": "localhost"}).text.count("<select") == 117
