"""Each route, used as a program would use it."""

import hashlib
from decimal import Decimal

import pytest

from rienda import agent
from runs import keys, seals
from tests.support.api import Caller, ok, refused
from tests.support.shop import Shop, lose_reply

sqlite = pytest.mark.sqlite


def approve(reviewer, **more):
    (card,) = reviewer.items("/approvals?run=&state=pending")
    return ok(reviewer.post(f"/approvals/{card['id']}/approve", {"review_digest": card["review_digest"]} | more))


def test_a_run_from_its_start_to_a_receipt_that_verifies(world, api, shop, begin):
    owner, reviewer = api(world.owner), api(world.reviewer)
    run = begin("7", budget={"cost": "1.50", "steps": 10}, deadline="2999-01-01T00:00:00Z", lease_seconds=60)
    shown = ok(owner.get(run))
    assert (shown["state"], shown["reason"]["code"], shown["revision"]) == ("waiting", "approval", 1)
    assert shown["reason"]["actions"] == ["approve", "deny"]
    assert shown["budget"] == {"cost": "1.50", "steps": 10, "tokens": None}
    refused(owner.get(f"{run}/receipt"), 404, "no_receipt")
    (card,) = reviewer.items(f"/approvals?run={shown['id']}&state=pending")
    assert card["arguments"] == {"order": "7", "amount": "20.00", "note": ""}
    assert (card["tool"], card["observed"], card["repeat_of"]) == ("refund", {"status": "paid"}, None)
    assert ok(reviewer.get(f"/approvals/{card['id']}")) == card
    effect = f"/effects/{card['effect']}"
    assert not ok(owner.get(effect))["ready"]

    decided = approve(reviewer, note="Checked")
    assert (decided["state"], decided["votes"][0]["by"], decided["votes"][0]["note"]) == (
        "approved",
        "reviewer",
        "Checked",
    )
    assert ok(owner.get(effect))["ready"]
    world.work()

    shown, done = ok(owner.get(run)), ok(owner.get(effect))
    assert (shown["state"], shown["reason"], shown["result"]) == ("completed", None, {"refunded": ["7"]})
    assert shown["spend"] == {"cost": "0", "steps": 3, "tokens": 0}
    assert (done["state"], done["attempt"], done["ready"], done["result"]["amount"]) == ("succeeded", 1, False, "20.00")
    assert owner.items(f"{run}/effects") == [done]
    assert [each["name"] for each in owner.items(f"{run}/steps")] == ["read:7", "price:7"]
    assert [each["summary"] for each in owner.items(f"{run}/checkpoints")] == ["Refunded 7"]
    assert [(each["state"], each["uses"], each["seconds"]) for each in owner.items(f"{run}/leases")] == [
        ("ended", 1, 60)
    ]
    receipt = ok(owner.get(f"{run}/receipt"))
    assert seals.verify(receipt, ok(owner.get("/keys"))["current"]).events == shown["version"]
    listed = owner.items(f"{run}/events")
    assert [{name: event[name] for name in receipt["events"][0]} for event in listed] == receipt["events"]


def test_the_same_key_gives_the_same_run_and_cannot_serve_another_request(world, api, shop):
    owner, body = api(world.owner), {"agent": "refunds", "objective": "Once", "input": {"orders": []}, "key": "k"}
    first = ok(owner.post("/runs", body), 201)
    assert ok(owner.post("/runs", body))["id"] == first["id"]
    assert refused(owner.post("/runs", body | {"objective": "Twice"}), 409, "key_reused")["run"] == first["id"]
    assert len(owner.items("/runs")) == 1


@sqlite
def test_null_stands_for_a_field_left_out(world, api, begin):
    run = begin("1", key=None, budget=None, tools=None, expected_outcome=None)
    assert ok(api(world.owner).post(f"{run}/pause", {"reason": None}))["state"] == "paused"


@sqlite
def test_pause_resume_amend_cancel_and_fail(world, api, begin):
    owner, run = api(world.owner), begin("1", budget={"cost": "2"})
    paused = ok(owner.post(f"{run}/pause"))
    assert (paused["state"], paused["in_flight"]) == ("paused", [])
    refused(owner.post(f"{run}/pause"), 409, "already_paused")
    assert ok(owner.post(f"{run}/resume", {"reason": "Go on"}))["state"] == "running"

    amended = ok(owner.patch(run, {"revision": 1, "budget": {"steps": 9}, "reason": "Tighter"}))
    assert (amended["revision"], amended["objective"]) == (2, "Refund them")
    assert amended["budget"] == {"cost": "2", "steps": 9, "tokens": None}
    assert refused(owner.patch(run, {"revision": 1, "objective": "Old"}), 409, "stale_revision")["revision"] == 2

    assert ok(owner.post(f"{run}/cancel"))["state"] == "cancelled"
    assert refused(owner.post(f"{run}/fail"), 409, "run_ended")["state"] == "cancelled"
    assert ok(owner.post(f"{begin('2')}/fail", {"reason": "Not worth it"}))["state"] == "failed"


@sqlite
def test_answer_and_accept(world, api):
    @agent
    def asker(run):
        return run.ask("colour", "Which?", choices=["red", "blue"])

    owner, run = api(world.owner), f"/runs/{world.start(asker).pk}"
    assert owner.items(f"{run}/steps")[0]["arguments"] == {"question": "Which?", "choices": ["red", "blue"]}
    refused(owner.post(f"{run}/accept"), 409, "no_outcome")
    refused(owner.post(f"{run}/answer", {"answer": "green"}), 422, "invalid_input")
    refused(owner.post(f"{run}/answer", {"answer": "red", "name": "size"}), 409, "no_question")
    ok(owner.post(f"{run}/answer", {"answer": "red", "reason": "It suits"}))
    world.work()
    accepted = ok(owner.post(f"{run}/accept"))
    assert (accepted["state"], accepted["result"], accepted["verification"]["by"]) == ("completed", "red", "owner")


@sqlite
@pytest.mark.parametrize("spelling", [lambda each: each["id"], lambda each: str(each["id"]), lambda each: each["name"]])
def test_a_rewind_names_its_checkpoint_by_id_or_name_and_lists_what_stays_done(world, api, begin, spelling):
    owner, run = api(world.owner), begin("1", "2", "3")
    for _ in range(2):
        approve(api(world.reviewer))
        world.work()
    body = {"checkpoint": spelling(owner.items(f"{run}/checkpoints")[0]), "reason": "Wrong price"}
    assert [each["name"] for each in ok(owner.post(f"{run}/rewind", body))["kept"]] == ["refund:2"]
    assert [each["superseded"] for each in owner.items(f"{run}/checkpoints")] == [False, True]
    assert refused(owner.post(f"{run}/rewind", {"reason": "Where to?"}), 422, "invalid_input")["field"] == "checkpoint"


@sqlite
def test_migrate_takes_a_quarantined_run_to_the_new_version(world, api, shop, begin):
    owner, run = api(world.owner), begin("1")
    refused(owner.post(f"{run}/migrate"), 409, "already_current")
    world.add(shop.with_tools(shop.agent.function, version="2"))
    approve(api(world.reviewer))
    world.work()
    assert ok(owner.get(run))["reason"]["code"] == "quarantined"
    ok(owner.post(f"{run}/migrate"))
    world.work()
    assert ok(owner.get(run))["state"] == "completed"


@sqlite
def test_look_again_resolve_and_undo(world, api):
    shop, undone = Shop(look_up=False), []
    shop.refund.undo(lambda order: undone.append(order))
    shop.script = [lose_reply]
    owner, run = api(world.owner), world.start(shop.with_tools(shop.agent.function), {"orders": ["1"]})
    world.approve(run)
    effect = f"/effects/{owner.items('/effects?state=uncertain')[0]['id']}"
    assert ok(owner.get(effect))["reason"]["actions"] == ["resolve", "look_again"]
    refused(owner.post(f"{effect}/undo"), 409, "not_undoable")
    assert ok(owner.post(f"{effect}/look_again"))["state"] == "uncertain"

    finding = {"attempt": 1, "outcome": "applied", "note": "On the statement", "result": {"id": "re_1"}}
    refused(owner.post(f"{effect}/resolve", finding | {"attempt": 2}), 409, "stale_attempt")
    resolved = ok(owner.post(f"{effect}/resolve", finding))
    assert (resolved["state"], resolved["result"]) == ("succeeded", {"id": "re_1"})

    assert ok(owner.post(f"{effect}/undo"), 201)["undoes"] == resolved["id"]
    world.work()
    assert undone == []
    approve(api(world.reviewer))
    world.work()
    assert (undone, shop.orders) == (["1"], ["1"])


@sqlite
def test_edit_scope_withdraw_and_deny(world, api, shop, begin):
    reviewer, run = api(world.reviewer), begin("1", "2")
    terms = {"count": 5, "total_amount": "200", "seconds": 3600, "resources": ["order:*"]}
    terms["arguments"] = {"order": "any", "amount": {"at_most": "50"}}
    first = approve(reviewer, arguments={"order": "1", "amount": "5"}, scope=terms)
    assert (first["arguments"]["amount"], first["edited_by"], first["scope"]["terms"]) == ("5", "reviewer", terms)
    scope = f"/scopes/{first['scope']['id']}"
    assert reviewer.items("/scopes?tool=refund") == [ok(reviewer.get(scope))] == [first["scope"]]
    withdrawn = ok(reviewer.post(f"{scope}/withdraw"))
    assert (withdrawn["state"], withdrawn["in_flight"]) == ("ended", [])
    world.work()
    assert shop.refunds[0]["amount"] == Decimal(5)

    second = approve(reviewer)
    assert ok(reviewer.post(f"/approvals/{second['id']}/withdraw"))["state"] == "withdrawn"
    shop.status["2"] = "disputed"
    world.work()
    (third,) = reviewer.items("/approvals?mine=true")
    assert third["replaces"] == second["id"]
    assert third["changed"] == {"observed": {"was": {"status": "paid"}, "is": {"status": "disputed"}}}
    refused(reviewer.post(f"/approvals/{third['id']}/deny"), 422, "invalid_input")
    assert ok(reviewer.post(f"/approvals/{third['id']}/deny", {"reason": "Disputed"}))["state"] == "denied"
    assert reviewer.items(f"{run}/effects")[1]["error"] == {"reason": "Disputed", "by": "person:reviewer"}


@sqlite
def test_renew_revoke_and_issue_leases(world, api, begin):
    admin, run = api(world.admin), begin("1", lease_seconds=60)
    lease = f"/leases/{admin.items(f'{run}/leases')[0]['id']}"
    world.skip(60)
    assert ok(admin.get(lease))["state"] == "lapsed"
    assert admin.items("/approvals")[0]["renews_lease"] == ok(admin.get(lease))["id"]
    renewed = ok(admin.post(f"{lease}/renew"))
    assert (renewed["state"], renewed["renewer"]) == ("live", "admin")
    revoked = ok(admin.post(f"{lease}/revoke", {"reason": "Suspicious"}))
    assert (revoked["state"], revoked["ended_why"], revoked["in_flight"]) == ("revoked", "Suspicious", [])
    refused(admin.post(f"{lease}/renew"), 409, "lease_revoked")

    for everything in (f"{run}/revoke", "/agents/refunds/revoke"):
        issued = ok(admin.post(f"{run}/leases", {"tools": ["refund"], "max_amount": "30.5"}), 201)
        assert (issued["state"], issued["issuer"], issued["max_amount"]) == ("live", "admin", "30.5")
        assert [(each["id"], each["state"]) for each in ok(admin.post(everything))["leases"]] == [
            (issued["id"], "revoked")
        ]


@sqlite
def test_place_list_and_lift_halts(world, api, shop):
    admin = api(world.admin)
    refused(admin.post("/halts", {"reason": "Everything"}), 403, "forbidden")
    refused(admin.post("/halts", {"reason": "Typo", "agent": "refunds", "tool": "refnd"}), 422, "unknown_tool")
    placed = ok(admin.post("/halts", {"reason": "Incident", "agent": "refunds", "tool": "refund"}), 201)
    assert (placed["state"], placed["by"], placed.pop("in_flight")) == ("holding", "person:admin", [])
    assert api(world.viewer).items("/halts") == [placed]
    assert api(world.outsider).items("/halts") == []
    lifted = ok(admin.post(f"/halts/{placed['id']}/lift"))
    assert (lifted["state"], admin.items("/halts"), admin.items("/halts?state=all")) == ("lifted", [], [lifted])
    refused(admin.post(f"/halts/{placed['id']}/lift"), 409, "already_lifted")


POLICY = """quorum = 2
[tools.refund]
max_amount = 100
[[rules]]
name = "Small"
outcome = "allow"
amount = { at_most = 50 }
arguments.order = { one_of = ["1"] }
"""


@sqlite
@pytest.mark.parametrize("content_type", ["application/toml", "application/x-www-form-urlencoded"])
def test_a_policy_goes_in_as_toml_or_json_and_what_comes_out_goes_back_in(world, api, shop, content_type):
    admin, path = api(world.admin), "/agents/refunds/policy"
    default = ok(admin.get(path))
    assert (default["version"], default["quorum"], default["lease_seconds"]) == (0, 1, 3600)
    from_windows = b"\xef\xbb\xbf" + POLICY.replace("\n", "\r\n").encode()
    saved = ok(admin.put(path, from_windows, content_type=content_type))
    assert (saved["version"], saved["quorum"], saved["tools"]) == (1, 2, {"refund": {"max_amount": "100"}})
    assert ok(admin.put(path, ok(admin.get(path)))) == saved
    assert ok(admin.put(path, admin.get(f"{path}?format=toml").content)) == saved

    for _ in range(2):
        assert ok(admin.put(path, saved | {"quorum": 3}))["version"] == 2
    refused(admin.put(path, saved | {"quorum": 4}), 409, "stale_policy")
    assert "Line 1: qorum" in refused(admin.put(path, b"qorum = 2"), 422, "invalid_policy")["detail"]
    assert 'Did you mean "quorum"' in refused(admin.put(path, {"qorum": 2}), 422, "invalid_policy")["detail"]
    refused(admin.put(path), 422, "invalid_policy")
    assert ok(admin.get(path))["quorum"] == 3


@sqlite
def test_a_preview_shows_what_a_policy_would_decide_differently_and_saves_nothing(world, api, begin):
    admin = api(world.admin)
    begin("1"), begin("2")
    preview = ok(admin.post("/agents/refunds/policy/preview", POLICY.replace("quorum = 2", "").encode()))
    (difference,) = preview["differences"]
    assert (preview["compared"], difference["effect"]["name"]) == (2, "refund:1")
    assert (difference["before"]["outcome"], difference["after"]["rule"]) == ("review", "Small")
    assert ok(admin.get("/agents/refunds/policy"))["version"] == 0


@sqlite
def test_an_artifact_downloads_as_an_attachment_and_a_damaged_one_is_refused(world, api, db):
    content = b"<script>alert(1)</script>"

    @agent
    def writer(run):
        run.artifact('a"b\r\nc ü.html', content)

    viewer, run = api(world.viewer), world.start(writer)
    (listed,) = viewer.items(f"/runs/{run.pk}/artifacts?sha256={hashlib.sha256(content).hexdigest()}")
    path = f"/artifacts/{listed['id']}"
    assert ok(viewer.get(path)) == listed
    download = viewer.get(f"{path}/content")
    assert b"".join(download.streaming_content) == content
    assert download["Content-Type"] == "application/octet-stream"
    assert download["Content-Disposition"] == "attachment; filename*=utf-8''a_b__c%20%C3%BC.html.txt"
    refused(api(world.outsider).get(f"{path}/content"), 404, "not_found")
    next(db.home.glob(f"artifacts/*/{listed['sha256']}")).write_bytes(b"other")
    refused(viewer.get(f"{path}/content"), 409, "artifact_damaged")


@sqlite
def test_agents_tokens_who_am_i_and_keys(world, api, shop):
    admin = api(world.admin)
    (listed,) = admin.items("/agents")
    assert listed == ok(admin.get("/agents/refunds"))
    assert [(tool["name"], tool["risk"]) for tool in listed["tools"]] == [("get_order", "read"), ("refund", "high")]
    assert ok(api(world.root).get("/me")) == {"kind": "person", "name": "root", "admin": True}

    refused(api(world.owner).post("/tokens", {"agent": "refunds"}), 403, "forbidden")
    issued = ok(admin.post("/tokens", {"agent": "refunds", "label": "Nightly", "seconds": 60}), 201)
    its = Caller(issued.pop("token"))
    assert admin.items("/tokens")[0] == issued
    assert ok(its.get("/me")) == {"kind": "agent", "name": "refunds", "admin": False}
    assert ok(admin.post(f"/tokens/{issued['id']}/revoke"))["state"] == "revoked"
    assert "revoked" in refused(its.get("/me"), 401, "unauthenticated")["detail"]

    before = ok(admin.get("/keys"))["current"]
    current = keys.rotate()
    assert ok(admin.get("/keys")) == {"current": current, "retired": [before]}
