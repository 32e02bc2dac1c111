import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from runs.paging import paginate
from runs.refusals import Invalid

pytestmark = pytest.mark.sqlite
HTMX = {"HX-Request": "true"}


@pytest.fixture
def client(shown, reader):
    client = Client()
    client.force_login(reader)
    return client


def test_a_visitor_signs_in_and_returns_to_the_page(shown):
    assert Client().get("/live?a=1").url == "/accounts/login/?next=/live%3Fa%3D1"
    poll = Client().get("/frame", headers=HTMX | {"HX-Current-URL": "http://testserver/runs/7"})
    assert (poll.status_code, poll["HX-Redirect"]) == (401, "/accounts/login/?next=/runs/7")


def test_a_poll_gets_a_page_only_when_something_changed(client, shown):
    page = client.get("/live")
    assert "no-store" in page["Cache-Control"]
    version = {"Rienda-Version": re.search(r'id="page-poll" data-poll="(\w+)"', page.text)[1]}
    assert client.get("/live", headers=version).status_code == 204
    shown["state"] = "blocked"
    assert "It needs you." in client.get("/live", headers=version).text


def test_a_poll_leaves_a_message_for_the_next_page(client):
    assert client.post("/terms", {"amount": "5"}).url == "/terms"
    assert "Saved." not in client.get("/live", headers={"Rienda-Version": "old"}).text
    assert "Saved." in client.get("/terms").text


@pytest.mark.parametrize(
    ("note", "status", "cause"),
    [("conflict", 409, "decided first"), ("field", 422, "over the limit"), ("forbidden", 403, "Only a reviewer")],
)
def test_a_refusal_keeps_what_was_typed(client, shown, note, status, cause):
    answer = client.post("/terms", {"amount": "77,10", "note": note})
    assert (answer.status_code, shown["saved"]) == (status, [])
    assert cause in answer.text
    assert 'value="77,10"' in answer.text


def test_what_is_hidden_looks_like_what_does_not_exist(client):
    for answer in (client.post("/terms", {"amount": "5", "note": "missing"}), client.get("/nowhere")):
        assert answer.status_code == 404
        assert "That does not exist, or it is not shared with you." in answer.text


def test_a_request_that_cannot_be_read_changes_nothing(client, shown):
    def post(body):
        return client.post("/terms", body, content_type="application/x-www-form-urlencoded").status_code

    assert [post("amount=5&note=%00"), post("amount=5&note=%FF"), client.get("/live?q=%00").status_code] == [400] * 3
    assert client.post("/live").status_code == 405
    assert shown["saved"] == []
    assert post("amount=5&note=%C3%B1") == 302


@pytest.mark.parametrize(("cookie", "zone"), [("Asia%2FTokyo", "Asia/Tokyo"), ("Mars", "UTC"), ("Europe", "UTC")])
def test_times_are_in_the_readers_zone(client, cookie, zone):
    client.cookies["zone"] = cookie
    assert f"Times are in {zone}" in client.get("/live").text


def test_new_rows_do_not_shift_a_later_page(db):
    User.objects.bulk_create(User(username=f"reader-{number}") for number in range(4))
    first = paginate(User.objects.all(), size=2)
    User.objects.create(username="latecomer")
    second = paginate(User.objects.values("id", "username"), first.next, size=2)
    assert [user.username for user in first.items] == ["reader-3", "reader-2"]
    assert ([row["username"] for row in second.items], second.next) == (["reader-1", "reader-0"], None)
    for cursor in ("x", "-1", "9" * 19, "²"):
        with pytest.raises(Invalid, match="did not come from this list"):
            paginate(User.objects.all(), cursor)
