from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from guardian.shortcuts import assign_perm

from approvals.actions import ending, leases
from approvals.models import Halt, Lease, Scope
from approvals.pages import authority_page
from tests.reviewing.reading import fields, link, rows, words
from tests.support.shop import lose_reply

sqlite = pytest.mark.sqlite
SCOPE = {"count": 5, "seconds": 600, "total_amount": "100", "resources": ["order:*"], "arguments": {"order": "any"}}


def lease_of(approval):
    return Lease.objects.filter(run=approval.run).latest("pk")


def ids(*approvals):
    return [f"lease-{lease_of(approval).pk}" for approval in approvals]


def send(client, path, **typed):
    return client.post(path, fields(client.get(path)) | typed, follow=True)


@pytest.fixture
def flying(world, shop, ask):
    """The request of a run whose second refund, under a scope, was sent and has no answer."""
    approval = ask("1", "2", "3")
    shop.script = [None, lose_reply]
    with world.dying_at("after_start", "refund:2"):
        world.approve(approval, scope=SCOPE)
    return approval


def test_leases_are_listed_by_agent_tool_and_expiry_and_filtered(world, ask, propose, visit):
    other = propose({})
    long, short, lapsed, revoked, ended = ask("1"), *(ask("2", lease_seconds=n) for n in (600, 60, 60, 60))
    leases.revoke(lease_of(revoked).pk, **world.by(world.admin))
    ending.cancel(ended.run_id, **world.by(world.owner))
    world.skip(61)
    get = visit(world.viewer).get
    assert rows(get("/authority")) == ids(lapsed, short, long, other)
    assert rows(get("/authority?show=live&agent=refunds")) == ids(short, long)
    assert rows(get("/authority?tool=send")) == ids(other) and rows(get("/authority?tool=sen")) == []
    assert rows(get("/authority?expires=900")) == ids(short)
    assert rows(get("/authority?show=lapsed")) == ids(lapsed)
    assert rows(get(f"/authority?run={revoked.run_id}")) == ids(revoked)
    assert ids(revoked)[0] in rows(get("/authority?show=over"))
    assert "The filter “run”" in words(get("/authority?run=x"), 422)
    assert "/revoke" not in get("/authority").text and "/revoke" in visit(world.admin).get("/authority").text


@sqlite
def test_the_page_is_paged_at_a_fixed_number_of_queries(world, ask, visit, monkeypatch):
    client, asked = visit(world.admin), []

    def cost(more):
        asked.extend(ask(str(n)) for n in range(more))
        with CaptureQueriesContext(connection) as queries:
            client.get("/authority")
        return len(queries)

    cost(0)
    assert cost(1) == cost(4)
    monkeypatch.setattr(authority_page, "DEFAULT_SIZE", 3)
    first = client.get("/authority")
    assert rows(first) + rows(client.get(link(first, 'rel="next"'))) == ids(*asked)


@sqlite
def test_only_what_is_shared_is_listed(world, ask, flying, visit):
    shared, client = ask("9"), visit(world.outsider)
    assign_perm("runs.admin_of_run", world.outsider, shared.run)
    assert rows(client.get("/authority")) == ids(shared)
    assert rows(visit(world.admin).get("/authority"))[0].startswith("effect-")
    for path in (f"/authority?run={flying.run_id}", f"/leases/{lease_of(flying).pk}"):
        assert client.get(path).status_code == 404
    assert client.post("/halts/new", {"agent": "refunds", "reason": "x"}).status_code == 403


@sqlite
@pytest.mark.parametrize(
    "path",
    [
        "/leases/{lease}/revoke",
        "/authority/runs/{run}/revoke",
        "/authority/agents/refunds/revoke",
        "/scopes/{scope}/withdraw",
        "/halts/new",
    ],
)
def test_every_stop_names_what_is_in_flight_and_nothing_more_starts(world, shop, flying, visit, path):
    path = path.format(lease=lease_of(flying).pk, run=flying.run_id, scope=Scope.objects.get().pk)
    assert visit(world.owner).post(path, {"reason": "x"}).status_code == 403
    text = words(send(visit(world.admin), path, reason="Wrong prices"))
    assert f"may still land: {world.effect(flying.run, 'refund:2').headline} (run {flying.run_id})." in text
    world.outlive_claim()
    world.wait(60)
    assert shop.orders == ["1"] and world.state(flying.run).startswith("waiting")


def test_a_revoked_run_goes_on_under_an_issued_lease_and_each_has_a_history(world, shop, ask, visit):
    client, approval = visit(world.admin), ask("1")
    old, issue = lease_of(approval), f"/authority/runs/{approval.run_id}/issue"
    assert "is renewed" in words(send(client, f"/leases/{old.pk}/renew", reason="Longer"))
    assert "Nothing was in flight" in words(send(client, f"/leases/{old.pk}/revoke", reason="Wrong prices"))
    world.approve(approval)
    assert world.state(approval.run) == "waiting: lease"
    refused = send(client, f"/leases/{old.pk}/renew", reason="Typed")
    assert "Issue another" in words(refused, 409) and fields(refused)["reason"] == "Typed"
    for typed in ({"resources": "order:../1"}, {"seconds": "400d"}, {"max_uses": "9" * 30}, {"currency": "€"}):
        refused = send(client, issue, **typed)
        assert "Please check" in words(refused, 422) and typed.items() <= fields(refused).items()

    send(client, issue, resources="order:1\r\norder:2", seconds="10m", max_amount="1.234,50", currency="eur")
    new = lease_of(approval)
    assert (new.resources, new.seconds, new.max_amount) == (["order:1", "order:2"], 600, Decimal("1234.50"))
    world.work()
    assert shop.orders == ["1"]
    text = words(client.get(f"/leases/{old.pk}"))
    assert text.index("Revoked by admin") < text.index("Longer") < text.rindex("Issued by owner")
    text = words(client.get(f"/leases/{new.pk}"))
    assert "on order:1 Succeeded" in text and "Wrong prices" not in text


@sqlite
def test_a_lease_says_which_of_its_tools_a_revoke_bars(world, shop, ask, visit):
    client, approval = visit(world.admin), ask("1")
    first = lease_of(approval)
    leases.issue(approval.run_id, {"tools": ["get_order", "refund"]}, **world.by(world.admin))
    assert "A revoke bars" not in words(client.get("/authority"))
    leases.revoke(first.pk, **world.by(world.admin))
    page = client.get("/authority")
    assert "A revoke bars refund." in words(page) and "/renew" not in page.text


@sqlite
def test_the_form_for_a_lease_starts_from_the_policy(world, shop, ask, visit):
    world.add(shop.agent, tools={"refund": {"max_uses": 3, "max_amount": "50", "resources": ["order:1*"]}})
    offered = fields(visit(world.admin).get(f"/authority/runs/{ask('1').run_id}/issue"))
    assert {"tools": "refund", "max_uses": "3", "max_amount": "50", "resources": "order:1*"}.items() <= offered.items()


@sqlite
def test_a_halt_is_placed_shown_everywhere_lifted_and_remembered(world, shop, ask, visit):
    client, approval = visit(world.admin), ask("1")
    assert "admin of everything" in words(send(client, "/halts/new", agent="", reason="x"), 403)
    assert "Did you mean refund?" in words(send(client, "/halts/new", tool="refnud", reason="x"), 422)
    assert "no such agent" in words(send(client, "/halts/new", agent="other", reason="x"), 422)
    assert "required" in words(send(client, "/halts/new"), 422) and not Halt.objects.exists()
    assert "Halted the tool refund of refunds" in words(send(client, "/halts/new?tool=refund", reason="<b>Prices"))

    root, url = visit(world.root), approval.get_absolute_url()
    paths = ["/", url, f"{url}/scope", "/authority", "/halts", f"/leases/{lease_of(approval).pk}", "/approvals/0"]
    paths += ["/overview", "/runs", approval.run.get_absolute_url(), "/agents", "/audit", "/people", "/connections"]
    for path in [*paths, "/workers", "/destinations", "/notifications", "/tokens", "/accounts/password/change/"]:
        assert "refund is halted for refunds.</strong>" in root.get(path, follow=True).text, path
    assert "halted" not in visit(world.outsider).get("/halts").text
    assert "waits for a halt to be lifted" in words(root.get(url))

    world.approve(approval)
    lift = f"/halts/{Halt.objects.get().pk}/lift"
    assert "on order:1" in words(client.get(lift)) and shop.orders == []
    assert visit(world.reviewer).post(lift).status_code == 403
    assert "is halted" not in send(client, lift).text
    assert "already lifted by admin" in words(send(client, lift), 409)
    world.work()
    assert shop.orders == ["1"] and "<b>Prices" in words(client.get("/halts"))
