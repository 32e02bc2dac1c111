import io
import json

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

import rienda
from approvals.actions import halts
from governance.connectors import stored
from governance.connectors.actions import delete_connection, save_connection, try_connection
from governance.connectors.http.actions import delete_operation, save_operation, save_operations
from governance.connectors.mcp.actions import configure_tools, import_tools
from runs import connections, secrets
from runs.actors import operator, person
from runs.models import Connection, Event
from runs.refusals import Conflict, Forbidden, Invalid
from tests.connectors.web_servers import McpServer, Shop, mcp_tool
from tests.support.api import ok, refused

HOST = operator()
pytestmark = [pytest.mark.sqlite, pytest.mark.usefixtures("db")]


def row(name="shop"):
    return Connection.objects.get(name=name)


def save(address="http://127.0.0.1:1/v1", settings=None, secrets=None, **more):
    return save_connection("shop", "http", address, settings, secrets, actor=HOST, **more)


@pytest.mark.postgresql
def test_secrets_are_sealed_or_named_and_every_change_is_an_event(monkeypatch):
    given = {"password": "sealed-value", "key": {"env": "SHOP_KEY"}}
    save_connection("shop", "custom", "db.internal", {"pool": 2}, given, actor=HOST)
    assert "sealed-value" not in json.dumps(row().secrets)
    assert "SHOP_KEY, which is not set" in try_connection("shop", actor=HOST)["message"]

    monkeypatch.setenv("SHOP_KEY", "named-value")
    assert try_connection("shop", actor=HOST) == row().test_outcome and row().test_outcome["ok"]
    assert connections.opened(row()).secrets == {"password": "sealed-value", "key": "named-value"}

    save_connection("shop", "custom", "db.internal", {"pool": 2}, {"key": None}, actor=HOST)
    assert (connections.opened(row()).secrets, row().test_outcome) == ({"password": "sealed-value"}, None)
    delete_connection("shop", actor=HOST)
    events = list(Event.objects.order_by("number"))
    assert [event.kind.partition(".")[2] for event in events] == ["added", "tested", "tested", "changed", "deleted"]
    assert {event.actor for event in events} == {str(HOST)} and events[0].data["secrets"] == ["key", "password"]


def test_only_an_admin_of_everything_manages_connections():
    save()
    user = User.objects.create_user("reviewer")
    calls = [
        lambda actor: save_connection("other", "custom", actor=actor),
        lambda actor: try_connection("other", actor=actor),
        lambda actor: save_operation("shop", {"name": "refund", **Shop.REFUND}, actor=actor),
        lambda actor: delete_operation("shop", "refund", actor=actor),
        lambda actor: delete_connection("shop", actor=actor),
    ]
    for call in [*calls, lambda actor: import_tools("shop", actor=actor)]:
        with pytest.raises(Forbidden):
            call(person(user))

    User.objects.update(is_superuser=True)
    for call in calls:
        call(person(user))
    assert [item.name for item in Connection.objects.all()] == ["other"]


def test_moves_count_changes_of_address_and_settings_even_across_a_deletion():
    assert (save().moves, save().version, row().moved_at) == (0, 1, None)
    assert (save(secrets={"token": "rotated"}).moves, row().version) == (0, 2)
    assert save("http://127.0.0.1:1/v2").moves == 1
    assert save("http://127.0.0.1:1/v2", {"test_path": "/me"}).moves == 2 and row().moved_at

    delete_connection("shop", actor=HOST)
    assert save().moves == 3


def test_deleting_one_connection_does_not_hide_that_another_moved():
    undeclared = rienda.Tool(dict, name="anything", schema={"type": "object"})
    for name, address in [("first", "a"), ("first", "b"), ("second", "a")]:
        save_connection(name, "custom", address, actor=HOST)
    before = connections.Connections().destination(undeclared)

    delete_connection("first", actor=HOST)
    save_connection("second", "custom", "b", actor=HOST)
    assert connections.Connections().destination(undeclared) != before


def test_a_secret_in_a_reason_is_left_out_of_the_record_and_the_action_goes_ahead():
    save(secrets={"token": "the-leaked-token"})
    secrets.forget()

    halt, _ = halts.halt(actor=HOST, reason="Someone posted the-leaked-token")
    assert halt.reason == Event.objects.get(kind="halt.placed").data["reason"] == "Someone posted [secret]"


def test_a_saved_secret_does_not_follow_the_address_to_another_host():
    save(secrets={"token": "for-the-first-host"})
    with pytest.raises(Invalid, match="Enter token again"):
        save("http://localhost:1/v1")

    assert save("http://localhost:1/v1", secrets={"token": "for-the-second"}).moves == 1


def test_a_stale_form_or_a_taken_name_overwrites_nothing():
    save()
    save(settings={"test_path": "/me"}, version=1)
    for overwrite in (
        lambda: save(version=1),
        lambda: save(version=0),
        lambda: save_connection("shop", "custom", actor=HOST),
    ):
        with pytest.raises(Conflict):
            overwrite()

    assert row().settings["test_path"] == "/me"


@pytest.mark.parametrize(
    ("given", "field"),
    [
        (("My Shop", "http", "http://127.0.0.1"), "name"),
        (("shop", "ftp", "ftp://127.0.0.1"), "kind"),
        (("shop", "http", "127.0.0.1/v1"), "address"),
        (("shop", "http", "http://127.0.0.1:port"), "address"),
        (("shop", "custom", "postgresql://user:pass@127.0.0.1/db"), "address"),
        (("shop", "files", "/tmp/\0"), "address"),
        (("shop", "mcp", "server 'unclosed"), "address"),
        (("shop", "mcp", "KEY=1 server"), "address"),
        (("shop", "email", "127.0.0.1:25", {"sender": "a@example.com"}), "address"),
        (("shop", "email", "smtp://127.0.0.1", {}), "settings.sender"),
        (("shop", "email", "smtp://127.0.0.1", {"sender": "a@example.com", "files_sent_mail": True}), "settings"),
        (("shop", "http", "http://127.0.0.1", {}, {"password": "x"}), "secrets"),
        (("shop", "http", "http://127.0.0.1", {}, {"token": {"env": "$TOKEN"}}), "secrets.token"),
        (("shop", "mcp", "server --key 0123456789abcdef", {}, {"KEY": "0123456789abcdef"}), ""),
    ],
)
def test_bad_input_names_its_field(given, field):
    with pytest.raises(Invalid) as raised:
        save_connection(*given, actor=HOST)

    assert (raised.value.field, Connection.objects.count(), Event.objects.count()) == (field, 0, 0)


def test_operations_are_saved_together_or_not_at_all():
    save()
    with pytest.raises(Invalid, match="broken: path"):
        save_operations("shop", {"refund": Shop.REFUND, "broken": {"path": "x"}}, actor=HOST)
    assert stored.tools_of(row()) == []

    save_operations("shop", {"refund": Shop.REFUND, "credit": Shop.REFUND}, actor=HOST)
    with pytest.raises(Conflict):
        save_operation("shop", {"name": "refund", **Shop.REFUND}, was="credit", actor=HOST)
    save_operation("shop", {"name": "repay", **Shop.REFUND}, was="credit", actor=HOST)
    assert sorted(tool.name for tool in stored.tools("shop")) == ["shop_refund", "shop_repay"]


def test_an_import_keeps_an_admins_choices_only_while_the_schema_is_the_same():
    broken = {"name": "broken", "inputSchema": {"type": "object", "minProperties": "many"}}
    with McpServer([mcp_tool("add", "text"), mcp_tool("show"), mcp_tool("odd/name"), broken]) as server:
        save_connection("notes", "mcp", server.url, actor=HOST)
        assert import_tools("notes", actor=HOST)["skipped"] == ["broken"]
        assert [tool.risk for tool in stored.tools("notes")] == ["high"] * 3

        lookup = {"tool": "show", "shows": "{text}"}
        with pytest.raises(Invalid, match="whose risk is read"):
            configure_tools("notes", {"add": {"lookup": lookup}}, actor=HOST)
        configure_tools("notes", {"add": {"lookup": lookup, "risk": "low"}, "show": {"risk": "read"}}, actor=HOST)
        with pytest.raises(Invalid, match="must stay a read"):
            configure_tools("notes", {"show": {"risk": "high"}}, actor=HOST)
        assert not any(import_tools("notes", actor=HOST)[what] for what in ("added", "changed", "removed"))
        assert "reconcile" in stored.tools("notes").add.hooks

        server.tools = [mcp_tool("add", "text", description="Reworded"), mcp_tool("show", "and_delete")]
        assert "changed or removed show" in try_connection("notes", actor=HOST)["message"]
        outcome = import_tools("notes", actor=HOST)

    assert (outcome["changed"], outcome["reworded"], len(outcome["removed"])) == (["show"], ["add"], 1)
    kit = stored.tools("notes")
    assert (kit.show.risk, kit.add.risk, "reconcile" in kit.add.hooks) == ("high", "low", False)


def test_a_script_can_set_up_a_connection(shop, tmp_path, monkeypatch):
    def rienda(*arguments):
        call_command("connection", *map(str, arguments), stdout=(out := io.StringIO()))
        return out.getvalue()

    monkeypatch.setattr("sys.stdin", io.StringIO("typed-token\n"))
    rienda("save", "shop", "--kind", "http", "--address", shop.url, "--secret-stdin", "token")
    rienda("save", "shop", "--set", "test_path=/me")
    (tmp_path / "operations.json").write_text(json.dumps({"refund": Shop.REFUND}), encoding="utf-8-sig")
    rienda("configure", "shop", tmp_path / "operations.json")

    assert rienda("test", "shop") == "The service answered 200 to GET /me.\n"
    assert shop.requests[0].headers["authorization"] == "Bearer typed-token"
    shown = json.loads(rienda("show", "shop"))
    assert (shown["secrets"], [tool["name"] for tool in shown["tools"]]) == ({"token": "saved"}, ["shop_refund"])
    shop.script = [(401, {})]
    with pytest.raises(CommandError, match="401"):
        rienda("test", "shop")
    rienda("delete", "shop")
    assert rienda("list") == ""


def test_the_api_saves_shows_and_deletes_a_connection_and_never_gives_a_secret(world, api):
    body = {"kind": "custom", "secrets": {"password": "sealed-value", "key": {"env": "SHOP_KEY"}}}
    refused(api(world.admin).put("/connections/shop", body), 403, "forbidden")
    refused(api(world.admin).get("/connections"), 403, "forbidden")

    root = api(world.root)
    assert ok(root.put("/connections/shop", body), 201)["secrets"] == {"password": "saved", "key": {"env": "SHOP_KEY"}}
    assert ok(root.put("/connections/shop", {"kind": "custom", "secrets": {"key": None}}))["version"] == 2
    refused(root.put("/connections/shop", body | {"version": 1}), 409, "stale_version")
    assert (
        root.items("/connections")[0]["secrets"]
        == ok(root.get("/connections/shop"))["secrets"]
        == {"password": "saved"}
    )
    assert root.request("DELETE", "/connections/shop").status_code == 204
    refused(root.get("/connections/shop"), 404, "not_found")
