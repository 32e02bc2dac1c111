import pytest
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect

from governance.connectors import stored
from governance.connectors.actions import save_connection
from governance.connectors.kinds import KINDS
from runs import connections
from runs.actors import operator
from runs.models import Connection
from tests.connectors.web_servers import McpServer, mcp_tool
from tests.support.browser import audit

pytestmark = pytest.mark.sqlite


@pytest.fixture
def superuser(db):
    return User.objects.create_superuser("operator")


@pytest.fixture
def browsing(superuser):
    client = Client(headers={"host": "localhost"})
    client.force_login(superuser)
    return client


def test_an_http_service_is_connected_and_given_an_operation_through_fields(tabs, superuser, shop):
    page = tabs.open("/connections", superuser)
    page.get_by_role("link", name="HTTP service").click()
    page.get_by_label("Name", exact=True).fill("shop")
    page.get_by_label("Base URL").fill("shop.example")
    page.get_by_label("Path to test").fill("/me")
    page.get_by_label("Token", exact=True).fill("typed-token")
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("Give a web address")).to_be_visible()
    expect(page.get_by_text("Type it again")).to_be_visible()
    assert "typed-token" not in page.content()
    audit(page, "connection-form")

    shop.script = [(401, {"error": "typed-token has expired"})]
    page.get_by_label("Base URL").fill(shop.url)
    page.get_by_label("Token", exact=True).fill("typed-token")
    page.get_by_role("button", name="Save and test").click()
    expect(page.get_by_text("[secret] has expired")).to_be_visible()
    page.get_by_role("button", name="Test", exact=True).click()
    expect(page.get_by_text("answered 200 to GET /me")).to_be_visible()

    page.get_by_role("link", name="Add an operation").click()
    page.locator("[name=name]").fill("refund")
    page.locator("[name=path]").fill("/orders/{order}/refunds")
    for index, name in enumerate(["order", "amount"]):
        page.locator(f"[data-spare='parameters.{index}'] > summary").click()
        page.locator(f"[name='parameters.{index}.name']").fill(name)
    page.locator("[name='parameters.1.type']").select_option("decimal as text")
    page.locator("[name='lookup.path']").fill("/refunds")
    page.get_by_role("button", name="Save operation").click()
    expect(page.get_by_text("must hold {key}, or")).to_be_visible()
    page.locator("[name='lookup.path']").fill("/refunds?reference={key}")
    page.get_by_role("button", name="Save operation").click()
    expect(page.get_by_role("row", name="shop_refund")).to_contain_text("Looked up")
    assert stored.tools("shop").refund.parameters.validate({"order": "A1", "amount": "1.50"})

    page.get_by_role("link", name="shop_refund").click()
    audit(page, "operation-edit")
    page.locator("[name='lookup.path']").fill("")
    page.get_by_role("button", name="Save operation").click()
    expect(page.get_by_role("row", name="shop_refund")).to_contain_text("A person decides")

    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Delete shop").click()
    expect(page.get_by_text("Add your first connection")).to_be_visible()


def test_an_mcp_servers_tools_are_imported_and_given_a_risk_and_a_look_up(tabs, superuser):
    show = mcp_tool("show", "title", description="<b>Shows</b> a note.", annotations={"readOnlyHint": True})
    show["inputSchema"]["properties"]["last"] = {"type": "integer"}
    with McpServer([mcp_tool("add", "title", "text", description="Adds a line to a note."), show]) as server:
        save_connection("notes", "mcp", server.url, actor=operator())
        page = tabs.open("/connections/notes", superuser)
        page.get_by_role("button", name="Import tools").click()
        expect(page.get_by_text("Imported 2 tools as high risk")).to_be_visible()
    expect(page.get_by_text("<b>Shows</b> a note.")).to_be_visible()
    page.get_by_role("link", name="Fill in its suggestions").click()
    expect(page.get_by_label("Risk of notes_show")).to_have_value("read")
    assert stored.tools("notes").show.risk == "high"
    audit(page, "mcp-tools")
    page.get_by_role("button", name="Save risks").click()
    expect(page.get_by_text("Saved the risks")).to_be_visible()

    page.get_by_role("link", name="notes_add").click()
    page.get_by_label("Read tool").select_option("show")
    page.get_by_label("Text that shows").fill("{text}")
    page.get_by_role("button", name="Save tool").click()
    expect(page.get_by_text("show needs the argument title")).to_be_visible()
    audit(page, "mcp-tool")
    page.get_by_role("textbox", name="Its arguments").fill("title = {title}\nlast = 20")
    page.get_by_role("button", name="Save tool").click()
    expect(page.get_by_role("row", name="notes_add")).to_contain_text("Looked up")
    lookup = Connection.objects.get().catalog["tools"]["add"]["choices"]["lookup"]
    assert lookup["arguments"] == {"title": "{title}", "last": 20}


def test_every_kind_has_a_form_that_refuses_to_be_sent_empty(browsing):
    assert all(kind.label in browsing.get("/connections/new").text for kind in KINDS.values())
    for kind in KINDS:
        assert browsing.get(f"/connections/new?kind={kind}").status_code == 200
        assert browsing.post(f"/connections/new?kind={kind}").status_code == 422
    assert browsing.get("/connections/new?kind=other").status_code == 404


def test_editing_keeps_replaces_and_removes_secrets(browsing, monkeypatch):
    def edit(**fields):
        row = Connection.objects.get()
        sent = {"version": row.version, "settings": '{"pool": 2}'} | {
            k.replace("__", "."): v for k, v in fields.items()
        }
        assert browsing.post("/connections/own/edit", sent).status_code == 302
        return connections.opened(Connection.objects.get()).secrets

    monkeypatch.setenv("OWN_KEY", "named-value")
    save_connection("own", "custom", secrets={"password": "first-value"}, actor=operator())

    assert edit() == {"password": "first-value"}
    assert edit(other__0__name="key", other__0__variable="OWN_KEY") == {"password": "first-value", "key": "named-value"}
    for path in ("/connections", "/connections/own", "/connections/own/edit", "/connections/own/delete"):
        text = browsing.get(path).text
        assert "own" in text and "first-value" not in text and "named-value" not in text
    assert edit(remove__password="on", variables__key="OWN_KEY") == {"key": "named-value"}
    assert edit(secrets__key="typed-value", variables__key="OWN_KEY") == {"key": "typed-value"}
    assert Connection.objects.get().settings == {"pool": 2}
    assert browsing.post("/connections/own/edit", {"version": 1}).status_code == 409
