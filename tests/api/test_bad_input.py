"""Bad input gets a 4xx that names its cause, the same on both databases. Good input arrives unchanged."""

import json
from typing import Any

import pytest
from django.db import OperationalError

from governance.api.routes import runs as routes
from rienda import agent, tool
from runs.models import Event, Run
from tests.support.api import Caller, ok, refused


def start(given, more=""):
    return f'{{"agent": "refunds", "objective": "Try", "input": {given}{more}}}'.encode()


GOOD = '{"orders": []}'
BAD = [
    (b'{"agent": "refunds",', 400, "invalid_json", "not valid JSON"),
    (b'{"agent": "\xff"}', 400, "invalid_json", "can't decode"),
    (b"agent=refunds", 400, "invalid_json", "not valid JSON"),
    (b"[]", 422, "invalid_input", "should be a JSON object"),
    (b"", 422, "invalid_input", "agent: is required"),
    (start(GOOD, ', "objectve": "x"'), 422, "invalid_input", "objectve: unknown field"),
    (start(GOOD, ', "owner": "root"'), 422, "invalid_input", "owner: unknown field"),
    (start(GOOD, ', "budget": {"money": 1}'), 422, "invalid_input", "budget.money: unknown field"),
    (start('{"orders": "1"}'), 422, "invalid_input", "orders"),
    (start('{"orders": [], "extra": 1}'), 422, "invalid_input", "extra"),
    (start("{}"), 422, "invalid_input", "orders"),
    (start("[]"), 422, "invalid_input", "input"),
    (start(GOOD).replace(b"refunds", b"refnds"), 404, "not_found", "no such agent"),
    (start(r'{"orders": ["a\u0000"]}'), 400, "invalid_json", "input.orders.0 contains a NUL"),
    (start(r'{"\u0000": 1}'), 400, "invalid_json", "a key in input contains a NUL"),
    (start(r'{"orders": ["\ud800"]}'), 400, "invalid_json", "lone surrogate"),
    (start('{"orders": [NaN]}'), 400, "invalid_json", "NaN"),
    (start('{"orders": [1e999]}'), 400, "invalid_json", "not a finite number"),
    (start('{"orders": [], "orders": ["1"]}'), 400, "invalid_json", "'orders' is a duplicate"),
    (start('{"orders": ' + "[" * 101 + "]" * 101 + "}"), 400, "invalid_json", "deeper than 100"),
    (start(GOOD, ', "budget": {"cost": "NaN"}'), 422, "invalid_input", "budget.cost"),
    (start(GOOD, ', "budget": {"cost": "-1"}'), 422, "invalid_input", "budget.cost"),
    (start(GOOD, f', "budget": {{"steps": {2**64}}}'), 422, "invalid_input", "budget.steps"),
    (start(GOOD, ', "lease_seconds": true'), 422, "invalid_input", "lease_seconds"),
    (start(GOOD, ', "deadline": "2999-01-01T00:00"'), 422, "invalid_input", "timezone"),
    (start(GOOD, ', "deadline": "2001-01-01T00:00Z"'), 422, "invalid_input", "must be in the future"),
    (start(GOOD, ', "start_at": "9999-12-31T23:59-12:00"'), 422, "invalid_input", "start_at"),
    (start(GOOD, ', "tools": ["refnd"]'), 422, "invalid_input", "Did you mean refund?"),
    (start(GOOD, ', "resources": ["a/../b"]'), 422, "invalid_input", "resources"),
    (start(GOOD, f', "key": "{"k" * 201}"'), 422, "invalid_input", "1 to 200 characters"),
]


def test_a_bad_request_to_start_a_run_is_refused_with_its_cause_and_stores_nothing(world, api, shop):
    owner = api(world.owner)
    events = Event.objects.count()
    for body, status, code, cause in BAD:
        assert cause in refused(owner.post("/runs", body), status, code)["detail"], body
    assert (Run.objects.count(), Event.objects.count()) == (0, events)
    ok(owner.post("/runs", start(GOOD)), 201)


def test_bad_text_and_numbers_anywhere_else_are_refused_too(world, api, begin):
    root, run = api(world.root), begin("1")
    events = Event.objects.count()
    for path in (f"{run}/cancel", "/approvals/1/deny", "/leases/1/revoke", "/halts"):
        refused(root.post(path, {"reason": "a\x00"}), 400, "invalid_json")
        refused(root.post(path, {"reason": "\udc00"}), 400, "invalid_json")
        refused(root.post(path, {"reason": 7}), 422, "invalid_input")
        refused(root.post(path, {"reason": "a" * 10_001}), 422, "too_long")
    for path in ("/runs?agent=%00", "/events?actor=%00", f"/approvals?run={2**63}", "/leases?since=0001-01-01"):
        refused(root.get(path), 422, "invalid_input")
    for path in (f"/runs/{2**70}", f"/runs/-{2**70}/events", "/runs/x", "/agents/%00", "/agents/%ED%A0%80"):
        refused(root.get(path), 404, "not_found")
    refused(root.post(f"/runs/{2**70}/cancel"), 404, "not_found")
    refused(root.patch(run, {"revision": 2**70}), 409, "stale_revision")
    assert Event.objects.count() == events


def test_good_input_reaches_the_tool_unchanged(world, api):
    received = []
    given = {
        "integers": [2**63 - 1, -(2**63), 2**64 - 1, 2**53 + 1, 0],
        "floats": [1e16, -0.0, 0.1, 1.0, 5e-324],
        "text": "e\u0301 é \U0001f469\u200d\U0001f4bb \u202e \ufeff \uffff \U0010ffff \r\n\t\x1b \\u0000 ",
        "": {"$type": "decimal", "value": "1"},
        "鍵": [None, True, "true", [], {}],
    }

    @tool
    def deliver(call, payload: dict[str, Any]) -> dict:
        received.append(payload)
        return payload

    @agent(tools=[deliver])
    def courier(run, payload: dict[str, Any]):
        return run.call("deliver", deliver, payload=payload)

    world.add(courier)
    root, body = api(world.root), {"agent": "courier", "key": "k", "input": {"payload": given}}
    run = ok(root.post("/runs", json.dumps(body, ensure_ascii=False).encode()), 201)
    assert ok(root.post("/runs", body))["id"] == run["id"], "With escapes it is the same request."
    world.work()
    assert world.state(Run.objects.get()) == "waiting: approval"
    (card,) = root.items("/approvals")
    ok(root.post(f"/approvals/{card['id']}/approve", {"review_digest": card["review_digest"]}))
    world.work()
    result = ok(root.get(f"/runs/{run['id']}"))["result"]
    for value in (run["input"]["payload"], card["arguments"]["payload"], *received, result):
        assert json.dumps(value, sort_keys=True) == json.dumps(given, sort_keys=True)
    assert len(received) == 1


@pytest.mark.sqlite
def test_every_other_error_is_a_problem_too(world, api, monkeypatch):
    owner = api(world.owner)
    for method in ("GET", "POST", "DELETE"):
        refused(owner.request(method, "/nowhere"), 404, "not_found")
    assert "last slash" in refused(owner.get("/runs/"), 404, "not_found")["detail"]
    wrong = owner.request("DELETE", "/runs/1")
    refused(wrong, 405, "method_not_allowed")
    assert wrong["Allow"] == "GET, PATCH"
    refused(owner.get("/runs?" + "&".join(f"a{number}=1" for number in range(2000))), 400, "bad_request")

    for caller in (api(None), Caller("rienda_wrong"), Caller("é")):
        response = caller.get("/runs")
        refused(response, 401, "unauthenticated")
        assert response["WWW-Authenticate"] == "Bearer"

    for error, status, code in (
        (OperationalError("password=hunter2"), 503, "database_unavailable"),
        (KeyError("hunter2"), 500, "internal_error"),
    ):

        def broken(*args, error=error):
            raise error

        monkeypatch.setattr(routes, "seen", broken)
        assert "hunter2" not in str(refused(owner.get("/runs/1"), status, code))


@pytest.mark.sqlite
def test_a_browser_session_is_no_token(world, api):
    anonymous = api(None)
    anonymous.client.force_login(world.root)
    refused(anonymous.get("/runs"), 401, "unauthenticated")
    refused(anonymous.post("/halts", {"reason": "From another site"}), 401, "unauthenticated")
