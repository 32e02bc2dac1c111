import base64

import pytest

from governance.connectors import http, web
from rienda import Absent, CannotTell, Connection, DefinitionError, Differs, Found, NotApplied
from rienda.errors import InvalidArguments
from tests.connectors.calling import Attempt
from tests.connectors.certificates import serving
from tests.connectors.web_servers import HANG_UP, Shop, WebServer


def calling(url, operation=None, settings=None, /, **given):
    tool = http.tools("shop", {"refund": Shop.REFUND | (operation or {})}).refund
    connection = Connection("shop", f"{url}/v1", settings or {}, {"token": "shop-token\n"})
    return Attempt(connection, tool, **{"order": "A1", "amount": "10.50"} | given)


def test_arguments_go_where_they_were_declared_and_the_key_goes_along(shop):
    more = [{"name": "note", "goes_in": "query"}, {"name": "lines", "type": "list", "required": False}]
    operation = {"parameters": Shop.REFUND["parameters"] + more, "key_field": "ref"}
    call = calling(shop.url, operation, order="é ?#&@:1", note="a&b=c", lines=[{"n": 2**60}])
    result = call.perform()

    [request] = shop.requests
    assert (request.path, request.query) == ("/v1/orders/%C3%A9%20%3F%23%26%40%3A1/refunds", {"note": "a&b=c"})
    assert request.json == {"amount": "10.50", "lines": [{"n": 2**60}], "ref": call.key}
    assert (request.headers["idempotency-key"], request.headers["authorization"]) == (call.key, "Bearer shop-token")
    assert result == {"status": 201, "body": shop.refunds[0]}
    assert (str(call.tool.amount(call, call.arguments)), call.tool.currency(call, call.arguments)) == ("10.50", "EUR")
    assert calling(shop.url).resources() == ["api:shop/orders/A1/refunds"]


def test_forms_and_each_way_of_signing_in(shop):
    shop.script = [(204, b"")] * 4
    for way in ("header", "query parameter", "basic", "none"):
        calling(shop.url, {"encoding": "form"}, {"sign_in": way, "sign_in_name": "x-key"}).perform()

    header, query, basic, none = shop.requests
    assert (header.headers["x-key"], query.query) == ("shop-token", {"x-key": "shop-token\n"})
    assert base64.b64decode(basic.headers["authorization"].split()[1]) == b"x-key:shop-token\n"
    assert "authorization" not in none.headers and none.body == b"amount=10.50"


@pytest.mark.parametrize("order", ["..", ".", "", "../admin", "a/b", "a\\b", "%2e%2e", "a%2Fb", "//other", "..;"])
def test_no_argument_can_leave_its_place_in_the_path(shop, order):
    call = calling(shop.url, order=order)

    with pytest.raises(InvalidArguments):
        call.resources()
    assert (call.failure().cause, call.failure().certain, shop.requests) == ("invalid_input", True, [])


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_no_redirect_leads_outside_the_base(shop, status):
    read = {"method": "GET", "risk": "read", "observe": "", "lookup": None}
    with WebServer() as other:
        for location in (f"{other.url}/v1/x", other.url.removeprefix("http:"), "/v10", "/v1/../x", "/v1/%2e%2e/x"):
            shop.script = [(status, {}, {"Location": location})] * 2
            assert "not followed" in calling(shop.url, read).failure().message
            # Only 307 and 308 say that the request was not acted on.
            assert calling(shop.url).failure().certain == (status >= 307)
    assert other.requests == []
    assert {request.path for request in shop.requests} == {"/v1/orders/A1/refunds"}


def test_a_redirect_under_the_base_is_followed_only_with_the_same_method(shop):
    shop.script = [(307, {}, {"Location": "/v1/moved"})]
    assert calling(shop.url).perform()["body"]["amount"] == "10.50"

    shop.script = [(303, {}, {"Location": "/v1/sign-in"})]
    assert not calling(shop.url).failure().certain
    assert [request.path for request in shop.requests][1::] == ["/v1/moved", "/v1/orders/A1/refunds"]


@pytest.mark.parametrize(
    ("answer", "cause", "certain"),
    [
        ((422, {"error": "too much"}), "invalid_input", True),
        ((401, {}), "unauthorized", True),
        ((409, {}), "conflict", True),
        ((429, {}, {"Retry-After": "7"}), "rate_limited", True),
        ((500, {}), "unavailable", False),
        ((503, b"<h1>Upstream reset</h1>"), "unavailable", False),
        (HANG_UP, "unavailable", False),
    ],
)
def test_what_each_answer_proves(shop, answer, cause, certain):
    shop.script = [answer]
    failure = calling(shop.url).failure()

    assert (failure.cause, failure.certain, len(shop.requests)) == (cause, certain, 1)
    assert failure.retry_after == (7 if cause == "rate_limited" else None)


def test_a_conflict_on_a_later_attempt_may_be_the_earlier_one_at_work(shop):
    shop.script = [(409, {})]
    call = calling(shop.url)
    call.attempt = 2

    assert not call.failure().certain


def test_a_service_that_is_down_was_sent_nothing(closed_port):
    failure = calling(f"http://127.0.0.1:{closed_port}").failure()

    assert (failure.cause, failure.certain) == ("unavailable", True)


def test_nothing_is_sent_to_a_service_whose_certificate_is_not_trusted(certificate, monkeypatch):
    monkeypatch.setattr(web, "_trust", web._trust.__wrapped__)
    with WebServer(tls=serving(certificate)) as service:
        failure = calling(service.url).failure()
        assert (failure.cause, failure.certain, service.requests) == ("unauthorized", True, [])

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert calling(service.url).perform()["status"] == 200


def test_a_success_whose_body_is_cut_off_is_still_a_success(shop):
    shop.script = [(201, {"id": 1}, {"Content-Length": 500})]

    assert "cut off" in calling(shop.url).perform()["note"]


def test_the_look_up_finds_only_this_call(shop):
    calling(shop.url).perform()
    call = calling(shop.url)
    assert call.find() == Absent()

    call.perform()
    assert call.find() == Found({"status": 200, "body": shop.refunds[1]})
    shop.refunds[1]["amount"] = 10.5
    assert isinstance(call.find(), Found)
    shop.refunds[1]["amount"] = "105.00"
    assert call.find() == Differs(shop.refunds[1])


@pytest.mark.parametrize(
    ("lookup", "answer", "finding"),
    [
        ({"path": "/by-key/{key}", "absent_on": "404"}, (404, {}), Absent),
        ({"path": "/by-key/{key}"}, (404, {}), CannotTell),
        ({"path": "/by-key/{key}"}, (200, {"id": 3, "fees": []}), Found),
        ({"path": "/by-key/{key}"}, (200, {"found": False}), CannotTell),
        ({"path": "/by-key/{key}"}, (200, {"data": []}), CannotTell),
        ({"path": "/by-key/{key}"}, (200, b"<h1>Sign in</h1>"), CannotTell),
        ({"path": "/all?key={key}", "absent_on": "an empty list"}, (200, []), Absent),
        ({"path": "/all?key={key}", "absent_on": "an empty list"}, (404, {}), CannotTell),
        ({"path": "/all?key={key}", "absent_on": "an empty list"}, (200, [{"key": "another"}]), CannotTell),
        ({"path": "/all?key={key}", "absent_on": "an empty list", "found_in": "typo"}, (200, {"a": []}), CannotTell),
        ({"path": "/all?key={key}"}, (200, []), CannotTell),
    ],
)
def test_a_look_up_proves_only_what_the_admin_vouched_for(shop, lookup, answer, finding):
    shop.script = [answer]

    assert type(calling(shop.url, {"lookup": lookup}).find()) is finding


def test_a_look_up_that_fails_is_never_taken_for_absence(shop):
    shop.script = [(500, {"data": []})]

    with pytest.raises(NotApplied):
        calling(shop.url).find()


def test_the_state_to_review_can_leave_out_what_always_changes(shop):
    shop.script = [(200, {"order": {"status": "paid"}, "now": 1}), (404, {})]
    call = calling(shop.url, {"observed_fields": ["order.status"]})

    assert call.observe().observed == {"order.status": "paid"}
    assert call.observe().observed == {"exists": False}


@pytest.mark.parametrize(
    ("operation", "cause"),
    [
        ({"path": "//other.example/x"}, "under the base URL"),
        ({"path": "https://other.example/x"}, "under the base URL"),
        ({"path": "/../x"}, "under the base URL"),
        ({"path": "/orders/{typo}"}, "{typo} is not"),
        ({"lookup": {"path": "/refunds?order={order}"}}, "must hold {key}"),
        ({"method": "DELETE", "risk": "read"}, "cannot be read"),
        ({"amount": "total"}, "total is not one"),
    ],
)
def test_an_operation_that_cannot_work_is_refused(operation, cause):
    with pytest.raises(DefinitionError, match=cause):
        http.tools("shop", {"refund": Shop.REFUND | operation})
