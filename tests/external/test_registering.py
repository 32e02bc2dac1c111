import pytest
from playwright.sync_api import expect

from approvals.actions import contracts
from governance.connectors.actions import save_connection
from runs import access, actors
from runs.models import Agent
from tests.support.api import ok, refused
from tests.support.browser import audit

pytestmark = pytest.mark.sqlite


def test_registering_again_makes_a_version_only_if_something_differs_and_live_runs_keep_theirs(world, api):
    root, body = api(world.root), {"owner": "owner", "tools": [{"name": "refund"}]}
    made = ok(root.put("/agents/support", body), 201)
    assert (made["kind"], made["owner"], made["version"], made["tools"][0]["risk"]) == (
        "external",
        "owner",
        "1",
        "high",
    )
    agent = Agent.objects.get()
    assert "owner" in access.roles(world.owner, agent)
    assert ok(root.put("/agents/support", body)) == made
    run = ok(api(agent).post("/runs", {"agent": "support"}), 201)

    refused(api(world.owner).put("/agents/support", body), 403, "forbidden")
    refused(api(world.admin).put("/agents/support", body), 403, "forbidden")
    world.cast_on("support")
    changed = ok(api(world.admin).put("/agents/support", {"tools": [{"name": "refund", "risk": "low"}]}))
    assert (changed["version"], changed["owner"]) == ("2", "owner")
    effect = ok(api(agent).post(f"/runs/{run['id']}/effects", {"name": "a", "tool": "refund"}), 201)
    assert effect["reason"]["code"] == "approval"


def test_a_mistaken_registration_names_its_cause_and_makes_nothing(world, api, shop):
    root = api(world.root)
    for body, cause in [
        ({"owner": "nobody"}, "nobody"),
        ({"tools": [{"name": "a b"}]}, "cannot name a tool"),
        ({"tools": [{"name": "a"}, {"name": "a"}]}, "two tools"),
        ({"tools": [{"name": "a", "risk": "none"}]}, "tools.0.risk"),
        ({"tools": [{"name": "a", "schema": {"type": "thing"}}]}, "schema is not valid"),
        ({"tools": [{"name": "a", "resource": "x:{"}]}, "template"),
        ({"tools": [{"name": "a", "settle": -1}]}, "settle"),
        ({"tools": [{"name": "unlisted"}]}, "meaning of its own"),
        ({"gateway": ["connection/none/tool"]}, "no tool"),
        ({"gateway": [], "tools": [{"name": "a"}]}, "either"),
    ]:
        response = root.put("/agents/support", body)
        assert response.status_code == 422 and cause in response.json()["detail"], response.json()
    assert not Agent.objects.exists()
    world.add(shop.agent)
    refused(root.put("/agents/refunds", {}), 409, "name_taken")


def test_only_an_admin_of_everything_gives_a_gateway_agent_another_tool(world, api, tmp_path):
    save_connection("docs", "files", str(tmp_path), actor=actors.operator())
    read, write = "connection/docs/docs_read", "connection/docs/docs_write"
    assert ok(api(world.root).put("/agents/desk", {"gateway": [read]}), 201)["kind"] == "gateway"
    world.cast_on("desk")
    refused(api(world.admin).put("/agents/desk", {"gateway": [read, write]}), 403, "forbidden")
    assert ok(api(world.admin).put("/agents/desk", {"gateway": []}))["tools"] == []


def test_both_kinds_are_registered_in_the_browser_and_a_gateway_run_shows_its_configuration(
    world, tabs, site, tmp_path
):
    save_connection("docs", "files", str(tmp_path), actor=actors.operator())
    page = tabs.open("/agents/external", world.root)
    page.get_by_label("Name").fill("support")
    page.get_by_label("Tools").fill("get_order read\nrefund dangerous")
    page.get_by_role("button", name="Register agent").click()
    expect(page.get_by_text("Line 2 should be").first).to_be_visible()
    audit(page, "external-register")
    page.get_by_label("Tools").fill("get_order read\n\nrefund")
    page.get_by_role("button", name="Register agent").click()
    expect(page.get_by_role("button", name="Make token")).to_be_visible()
    risks = {name: tool["risk"] for name, tool in Agent.objects.get().spec["tools"].items()}
    assert risks == {"get_order": "read", "refund": "high", "unlisted": "high"}
    page.get_by_role("link", name="Edit").click()
    expect(page.get_by_label("Tools")).to_have_value("get_order read\nrefund high")

    page.goto("/agents/external?kind=gateway")
    page.get_by_label("Name").fill("desk")
    page.get_by_label("docs_write").check()
    audit(page, "gateway-register")
    page.get_by_role("button", name="Register agent").click()
    expect(page.get_by_role("link", name="Start a run")).to_be_visible()
    run, _ = contracts.start("desk", {"objective": "Tidy the notes"}, **world.by(world.root))
    world.wait(600)
    page.goto(f"/runs/{run.pk}")
    expect(page.locator("#gateway pre")).to_contain_text(f'"url": "{site.url}/runs/{run.pk}/mcp"')
    expect(page.get_by_text("Out of contact")).to_be_visible()
    audit(page, "gateway-run")
