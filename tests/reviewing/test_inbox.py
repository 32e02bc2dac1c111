import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from guardian.shortcuts import assign_perm

from approvals import inbox
from approvals.actions import ending
from approvals.pages.urgency import Queue
from rienda import Blocked
from runs import clock
from tests.reviewing.reading import link, rows, words
from tests.support.shop import Shop, lose_reply


@pytest.fixture
def busy(world, visit):
    """One of each kind, made in the reverse of their urgency. Gives their row ids, the most urgent first."""
    shop = Shop(look_up=False)

    def errands(run, task: str):
        if task == "ask":
            run.ask("which", "Which warehouse?")
        if task == "block":
            raise Blocked("missing_data", "The price list is missing")
        run.call("refund", shop.refund, order=task, amount="5")

    agent = shop.with_tools(errands)
    later = world.start(agent, {"task": "later"})
    world.set_policy(agent, decide_seconds=600)
    sooner, asking, blocked, lost = (world.start(agent, {"task": task}) for task in ("sooner", "ask", "block", "lost"))
    shop.script = [lose_reply]
    world.approve(lost)
    ending.cancel(lost.pk, **world.by(world.owner))
    world.wait(120)
    assert world.state(lost) == "cancelled"
    requests = [f"approval-{world.pending(run)[0].pk}" for run in (sooner, later)]
    return [f"effect-{world.effect(lost, 'refund').pk}", f"run-{blocked.pk}", f"run-{asking.pk}", *requests]


def test_each_person_gets_what_they_can_act_on_by_urgency(world, visit, busy):
    home = visit(world.root).get("/")
    assert rows(home) == busy
    assert "<title>(5) Inbox" in home.text and "5 things need you" in words(home)
    assert rows(visit(world.reviewer).get("/")) == busy[3:]
    assert rows(visit(world.owner).get("/")) == busy[:3]
    assert rows(visit(world.viewer).get("/")) == rows(visit(world.outsider).get("/")) == []


def test_filters_are_in_the_address(world, visit, busy):
    get = visit(world.root).get
    assert rows(get("/?kind=run")) == busy[1:3]
    assert rows(get("/?q=SOONER+refund")) == [busy[3]]
    assert rows(get("/?q=warehouse")) == [busy[2]]
    assert rows(get("/?agent=errands&tool=refund")) == [busy[0], *busy[3:]]
    assert "Nothing matches" in words(get("/?agent=nobody")) and "Nothing matches" in words(get("/?q=%25"))
    assert "The filter “kind”" in words(get("/?kind=all"), 422)
    assert "did not come from this list" in words(get("/?cursor=3-x"), 422)


def test_deciding_what_is_on_one_page_skips_nothing_on_the_next(world, busy):
    found, cursor = [], None
    while True:
        page = Queue(world.root, clock.now()).page(cursor, size=2)
        found += [f"{item['kind']}-{item['id']}" for item in page.items]
        for approval in inbox.approvals(world.root, clock.now()):
            if f"approval-{approval.pk}" in found:
                world.deny(approval, work=False)
        if not (cursor := page.next):
            break
    assert found == busy


@pytest.mark.sqlite
def test_a_long_inbox_is_paged_at_a_fixed_number_of_queries(world, shop, visit):
    def batch(run, count: int):
        calls = [run.propose(f"r{n}", shop.refund, order=str(n), amount="1") for n in range(count)]
        return [call.result() for call in calls]

    agent, client = shop.with_tools(batch), visit(world.reviewer)
    world.add(agent, max_open_approvals=100)

    def cost():
        with CaptureQueriesContext(connection) as queries:
            client.get("/")
        return len(queries)

    world.start(agent, {"count": 1})
    client.get("/")
    few = cost()
    world.start(agent, {"count": 49})
    assert cost() == few
    world.start(agent, {"count": 3})
    first = client.get("/")
    second = client.get(link(first, 'rel="next"'))
    assert (len(rows(first)), len(rows(second))) == (50, 3) and "53 things" in words(second)


@pytest.mark.sqlite
def test_a_poll_is_answered_only_when_the_list_changes(world, ask, visit):
    client = visit(world.reviewer)
    ask("1")
    version = {"Rienda-Version": re.search(r'id="page-poll" data-poll="(\w+)"', client.get("/").text)[1]}
    assert client.get("/", headers=version).status_code == 204
    world.skip(86400)
    assert "Nothing needs you" in words(client.get("/", headers=version))


@pytest.mark.sqlite
def test_empty_states_say_what_to_do_and_what_is_running(world, ask, visit):
    assert "Connect your first agent" in words(visit(world.root).get("/"))
    world.approve(ask("1", "2"))
    assert "Nothing is shared with you yet" in words(visit(world.outsider).get("/"))
    assert "Nothing needs you Live runs: 1 waiting." in words(visit(world.owner).get("/"))
    world.deny(inbox.approvals(world.reviewer, clock.now()).get())
    assert "Your latest decisions Refund 20" in words(visit(world.reviewer).get("/"))


@pytest.mark.sqlite
def test_past_requests_are_listed_with_who_decided(world, ask, visit):
    used, denied, expired = (ask(order) for order in "123")
    world.approve(used)
    world.deny(denied, by=world.second_reviewer)
    world.skip(86400)
    pending, get = ask("4"), visit(world.reviewer).get
    assert "second_reviewer denied" in words(get("/approvals"))
    for query, wanted in [
        ("", [pending, expired, denied, used]),
        ("state=pending", [pending]),
        ("state=expired", [expired]),
        ("state=approved&agent=refunds", [used]),
        ("mine=on", [used]),
        ("q=order:2&tool=refund", [denied]),
    ]:
        assert rows(get(f"/approvals?{query}")) == [f"approval-{approval.pk}" for approval in wanted]
    assert "No requests yet" in words(visit(world.outsider).get("/approvals"))


@pytest.mark.sqlite
def test_a_reviewer_of_one_run_sees_no_other(world, ask, visit):
    shared, hidden = ask("1"), ask("2")
    assign_perm("runs.reviewer_of_run", world.outsider, shared.run)
    client = visit(world.outsider)
    assert rows(client.get("/")) == [f"approval-{shared.pk}"]
    assert link(client.get(shared.get_absolute_url()), "data-next") is None
    assert client.get(hidden.get_absolute_url()).status_code == 404
