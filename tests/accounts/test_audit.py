import csv
import io
import json
from datetime import timedelta

import pytest

from governance.accounts.actions import roles
from governance.administration import exports
from runs import actors, clock, seals
from runs.changes import changing_deployment
from runs.models import Event
from tests.accounts.conftest import HOST, make_agent, signed_in
from tests.support.shop import Shop


def download(user, address):
    response = signed_in(user).get(address)
    assert response.streaming
    return b"".join(response.streaming_content).decode()


def exported(user, query=""):
    return [json.loads(line) for line in download(user, f"/audit.jsonl?{query}").splitlines()]


@pytest.mark.postgresql
def test_the_page_and_the_export_hold_what_the_filters_match(world):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1"]})
    world.skip(3600)
    between = (clock.now() - timedelta(minutes=30)).strftime("%Y-%m-%d %H:%M")
    world.deny(run, "Too large")
    world.start(shop.agent, {"orders": ["2"]})

    asked, denied = ["approval.requested"], ["approval.voted", "approval.denied"]
    for query, expected in {
        "kind=approval": asked + denied + asked,
        "kind=approval.requested": asked + asked,
        "kind=approv": [],
        "kind=approval.denied&text=TOO LARGE": denied[1:],
        "kind=approval&text=%25": [],
        f"kind=approval&run={run.pk}&tool=refund&agent=refunds": asked + denied,
        "kind=approval&actor=reviewer": denied,
        "kind=approval&actor=person:reviewer": denied,
        f"kind=approval&until={between}": asked,
        f"kind=approval&since={between}": denied + asked,
        "agent=' OR 1=1 --": [],
    }.items():
        assert [event["kind"] for event in exported(world.viewer, query)] == expected, query
        shown = signed_in(world.viewer).get(f"/audit?{query}").context["page"].items
        assert [event.kind for event in reversed(shown)] == expected, query


@pytest.mark.sqlite
def test_a_filter_that_cannot_be_read_exports_nothing_and_names_itself(world):
    client = signed_in(world.root)
    for address in ("/audit?since=soon", "/audit.csv?since=soon", f"/audit.jsonl?run={2**70}", "/audit?cursor=x"):
        assert client.get(address).status_code == 422, address
    assert "From: " in client.get("/audit.csv?since=soon").text


@pytest.mark.sqlite
def test_an_export_holds_only_what_its_reader_may_see(world):
    shop = Shop()
    shared, _ = world.start(shop.agent, {"orders": ["1"]}), world.start(shop.agent, {"orders": ["2"]})
    make_agent("payroll")
    assert exported(world.outsider) == []
    roles.grant(world.outsider, "viewer", shared, actor=HOST)
    assert {event["run"] for event in exported(world.outsider)} == {shared.pk}
    assert None not in {event["run"] for event in exported(world.viewer)}
    assert {event["agent"] for event in exported(world.admin)} == {"refunds"}
    assert len(exported(world.root)) == Event.objects.count()


@pytest.mark.postgresql
def test_an_export_comes_in_batches_ends_where_it_began_and_its_chain_can_be_checked(world, monkeypatch):
    monkeypatch.setattr(exports, "BATCH", 3)
    run = world.start(Shop().agent, {"orders": ["1"]})
    parts = iter(signed_in(world.viewer).get("/audit.jsonl").streaming_content)
    first = next(parts)
    world.approve(run)
    events = [json.loads(line) for line in b"".join([first, *parts]).splitlines()]
    assert (first.count(b"\n"), len(events)) == (3, run.version)

    head = ""
    for event in events:
        head = seals.link(head, {key: event[key] for key in ("run", "number", "at", "kind", "actor", "data")})
        assert head == event["hash"]


@pytest.mark.sqlite
def test_formulas_and_markup_stay_text(world):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\uff1d1", 'a;=1,"\r\n=2', "<script>é\u2028</script>"]
    for text in texts:
        with changing_deployment(actors.Actor(text, "name")) as record:
            record.record("halt.placed", tool=text, reason=text)

    sheet = download(world.root, "/audit.csv")
    rows = list(csv.DictReader(io.StringIO(sheet.removeprefix("\ufeff"), newline="")))
    assert [json.loads(row["data"])["reason"] for row in rows] == texts
    assert [row["tool"] for row in rows[:7]] == [f"'{text}" for text in texts[:7]]
    assert ";=" not in sheet
    assert [event["data"]["reason"] for event in exported(world.root)] == texts
    assert "<script>é" not in signed_in(world.root).get("/audit").text
