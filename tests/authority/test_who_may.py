"""Roles, agents' tokens, and whose name goes on the record."""

import re

import pytest
from django.apps import apps

from approvals.actions import decisions, halts, leases, policies
from governance.accounts.actions import people, roles
from runs import actors
from runs.models import Event
from tests.authority.desk import scope
from tests.support.api import ok, refused

pytestmark = pytest.mark.sqlite
OPERATOR = {"actor": actors.operator()}
# The only changes that an agent's token may ask for. None decides, issues, renews or administers.
AGENTS_OWN = re.compile(
    r"POST /runs(/\{id\}/(effects|checkpoints|heartbeat|complete|give_up))?"
    r"|POST /effects/\{id\}/(start|heartbeat|finish|finding|withdraw)"
)


@pytest.fixture
def busy(world, desk):
    """One of everything, each with the id 1, and a pending approval with the id 2."""
    desk.open()
    desk.ask("a")
    desk.approve("a", scope=scope(count=1))
    desk.ask("b")
    halts.halt(agent=desk.row, tool="pay", reason="Not yet", **world.by(world.admin))
    return desk


def routes(caller):
    for path, methods in ok(caller.get("/openapi.json"))["paths"].items():
        for method in methods:
            yield method.upper(), path.removeprefix("/api/v1")


def filled(path):
    return re.sub(r"\{\w+\}", "1", path.replace("{name}", "clerk"))


def test_an_agents_token_is_refused_wherever_something_is_decided_issued_renewed_or_administered(world, api, busy):
    agent = api(busy.row)
    ok(agent.get("/runs/1"))
    events = Event.objects.count()
    closed = [
        (method, path)
        for method, path in routes(agent)
        if not AGENTS_OWN.fullmatch(f"{method} {path}") and (method != "GET" or path.endswith(("policy", "tokens")))
    ]
    assert {("POST", "/approvals/{id}/approve"), ("POST", "/leases/{id}/renew"), ("POST", "/halts")} < set(closed)
    for method, path in closed:
        refused(agent.request(method, filled(path), {"reason": "I may"}), 403, "person_required")
    assert Event.objects.count() == events


def test_the_actions_refuse_an_agent_too(world, busy, refusal):
    agent, card = {"actor": actors.agent(busy.row)}, busy.card("b")
    for action in (
        lambda: decisions.approve(card.pk, review_digest=world.digest(card), **agent),
        lambda: decisions.deny(card.pk, reason="No", **agent),
        lambda: leases.issue(busy.run.pk, {"tools": ["refund"]}, **agent),
        lambda: leases.renew(busy.lease().pk, **agent),
        lambda: halts.lift(1, **agent),
        lambda: policies.save(busy.row, policies.current(busy.row.pk).policy, **agent),
        lambda: roles.grant(world.outsider, "reviewer", busy.row, **agent),
    ):
        with refusal("forbidden"):
            action()


def test_nothing_is_decided_or_even_written_on_a_get(world, api, client, busy):
    root = api(world.root)
    client.force_login(world.root)
    query = f"?review_digest={world.digest(busy.card('b'))}&reason=Scanned&decision=approve&action=approve"
    paths = {filled(path) for _, path in routes(root)} | {"/approvals/2/approve", "/approvals/2/deny"}
    ok(root.get("/me"))
    before = _rows()
    for path in paths:
        for method in ("GET", "HEAD"):
            assert root.request(method, path + query).status_code in (200, 404, 405, 422)
    for path in ("/approvals/2", "/approvals/2/approve", "/approvals/2/deny", "/runs/1"):
        client.get(path + query)
    assert (_rows(), busy.card("b").state) == (before, "pending")


def _rows():
    models = [model for app in ("runs", "approvals") for model in apps.get_app_config(app).get_models()]
    return {model.__name__: list(model.objects.order_by("pk").values()) for model in models}


def test_the_record_names_who_was_authenticated_whatever_name_the_client_supplies(world, api, busy):
    reviewer, body = api(world.reviewer), {"review_digest": world.digest(busy.card("b"))}
    for field in ("actor", "by", "user", "reviewer"):
        refused(reviewer.post("/approvals/2/approve", body | {field: "root"}), 422, "invalid_input")
    reviewer.client.force_login(world.root)
    claims = dict.fromkeys(("X-Actor", "X-User", "X-Forwarded-User", "Remote-User", "From"), "root")
    last = Event.objects.latest("pk").pk
    decided = ok(reviewer.post("/approvals/2/approve?actor=root", body | {"note": "person:root"}, **claims))
    assert [vote["by"] for vote in decided["votes"]] == ["reviewer"]
    assert set(Event.objects.filter(pk__gt=last).values_list("actor", flat=True)) == {"person:reviewer"}


def test_each_verb_needs_its_role_and_to_an_outsider_nothing_exists(world, api, busy):
    why = {"reason": "Because"}
    verbs = [
        ("POST", "/approvals/2/approve", {"review_digest": "stale"}, "reviewer"),
        ("POST", "/approvals/1/deny", why, "reviewer"),
        ("POST", "/approvals/2/withdraw", why, "reviewer admin"),
        ("POST", "/scopes/1/withdraw", why, "reviewer admin"),
        ("POST", "/runs", {"agent": "clerk"}, "owner"),
        ("PATCH", "/runs/1", {"revision": 9}, "owner"),
        ("POST", "/runs/1/answer", {"answer": "No"}, "owner"),
        ("POST", "/runs/1/rewind", why | {"checkpoint": "none"}, "owner"),
        ("POST", "/effects/1/undo", why, "owner"),
        ("POST", "/effects/1/resolve", {"attempt": 1, "outcome": "applied"}, "owner admin"),
        ("POST", "/effects/1/look_again", why, "owner admin"),
        ("POST", "/runs/1/leases", {"tools": ["tag"]}, "admin"),
        ("POST", "/halts", why | {"agent": "clerk"}, "admin"),
        ("POST", "/tokens", {"agent": "clerk"}, "admin"),
        ("PUT", "/agents/clerk/policy", {}, "admin"),
        ("POST", "/agents/clerk/policy/preview", {}, "admin"),
        *(("POST", path, why, "admin") for path in ("/leases/1/renew", "/leases/1/revoke", "/halts/1/lift")),
        *(("POST", path, why, "admin") for path in ("/runs/1/revoke", "/agents/clerk/revoke")),
        *(("POST", f"/runs/1/{verb}", why, "owner admin") for verb in ("pause", "resume", "cancel")),
        *(("POST", f"/runs/1/{verb}", why, "owner") for verb in ("accept", "migrate", "fail")),
    ]
    for method, path, body, needed in verbs:
        refused(api(world.outsider).request(method, path, body), 404, "not_found")
        for role in ("viewer", "owner", "reviewer", "admin"):
            status = api(getattr(world, role)).request(method, path, body).status_code
            assert status in ((200, 201, 409, 422) if role in needed.split() else (403,)), (path, role)


def test_a_role_on_one_run_reaches_no_other(world, desk, refusal):
    roles.grant(world.outsider, "reviewer", desk.open(), **OPERATOR)
    desk.ask("a")
    desk.approve("a", by=world.outsider)
    desk.open()
    desk.ask("b")
    with refusal("not_found"):
        desk.approve("b", by=world.outsider)
    assert desk.orders == ["a"]


@pytest.mark.parametrize(
    ("lose", "given"),
    [("role", given) for given in ("scope", "vote", "renewal", "issued lease")]
    + [("unnoticed", given) for given in ("approval", "renewal", "own lease")]
    + [("account", "approval")],
)
def test_the_unused_authority_that_someone_gave_goes_with_their_role(world, desk, lose, given):
    """It is "unnoticed" if no action told the approvals and leases, so that only the check at the start is left."""
    run = desk.open({"quorum": 2} if given == "vote" else {})
    person, role = {"own lease": (world.owner, "owner"), "issued lease": (world.admin, "admin")}.get(
        given, (world.reviewer, "reviewer")
    )
    if given == "issued lease":
        leases.revoke_run(run.pk, **world.by(world.admin))
        leases.issue(run.pk, {"tools": ["refund"]}, **world.by(world.admin))
    if given in ("scope", "renewal"):
        desk.ask("earlier")
        world.skip(3600 if given == "renewal" else 0)
        desk.approve("earlier", scope=scope() if given == "scope" else None)
    desk.ask("a", work=given != "scope")
    if given != "scope":
        desk.approve("a", by=world.second_reviewer if given == "renewal" else world.reviewer, work=False)

    if lose == "role":
        roles.remove(person, role, desk.row, **OPERATOR)
    elif lose == "account":
        people.deactivate(person, **OPERATOR)
    else:
        type(person).objects.filter(pk=person.pk).update(is_active=False)
    if given == "vote":
        desk.approve("a", by=world.second_reviewer)
    world.work()
    assert desk.held_by("a") == ("approval" if given in ("approval", "scope", "vote") else "lease")
