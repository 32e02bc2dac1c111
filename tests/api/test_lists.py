from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.actions import halts, leases
from approvals.models import Lease
from governance.accounts.actions import roles
from runs import actors, clock
from tests.support.api import ok, refused

SCOPE = {"count": 1, "seconds": 60}
ACROSS = ["/runs", "/effects", "/approvals", "/leases", "/scopes", "/events", "/halts", "/agents", "/tokens"]


def ids(items):
    return [each["id"] for each in items]


@pytest.mark.sqlite
def test_following_the_cursor_gives_each_row_once_while_rows_are_added(world, api, begin):
    owner = api(world.owner)
    for _ in range(5):
        begin()
    everything, walked, cursor = ids(owner.items("/runs")), [], ""
    while cursor is not None:
        page = ok(owner.get(f"/runs?limit=2&cursor={cursor}"))
        walked, cursor = walked + ids(page["items"]), page["next"]
        begin()
    assert walked == everything == sorted(everything, reverse=True)
    assert ids(owner.items("/runs?order=oldest&limit=5")) == sorted(everything)
    refused(owner.get("/runs?cursor=nonsense"), 422, "invalid_cursor")
    refused(owner.get("/runs?limit=0"), 422, "invalid_limit")
    assert refused(owner.get("/runs?state=runing"), 422, "invalid_input")["field"] == "state"


def test_filters_by_agent_tool_state_actor_and_time(world, api, begin):
    root, early = api(world.root), begin("1")
    world.approve(world.owner.runs.get(), by=world.second_reviewer)
    world.skip(10)
    middle = quote(clock.now().isoformat())
    world.skip(10)
    late = begin("2")
    early, late = (int(each.rpartition("/")[2]) for each in (early, late))
    leases.renew(Lease.objects.get(run=late).pk, **world.by(world.admin))
    world.work()

    def runs_in(path):
        return {each.get("run", each["id"]) for each in root.items(path)} - {None}

    for path in ("/runs", "/effects", "/leases", "/events", "/approvals"):
        assert runs_in(f"{path}?agent=refunds") == {early, late}
        assert runs_in(f"{path}?agent=other") == set()
        assert (runs_in(f"{path}?until={middle}"), runs_in(f"{path}?since={middle}")) == ({early}, {late})
    for path in ("/effects", "/leases", "/events", "/approvals"):
        assert runs_in(f"{path}?tool=refund") == {early, late}
        assert runs_in(f"{path}?tool=Refund") == runs_in(f"{path}?tool=efun") == set()
        assert runs_in(f"{path}?run={late}") == {late}
    for path in ("/effects?state=succeeded", "/leases?state=ended", "/events?state=completed", "/approvals?state=used"):
        assert runs_in(path) == {early}
    for path in ("/effects?actor=second_reviewer", "/events?actor=person:second_reviewer", "/events?kind=checkpoint"):
        assert runs_in(path) == {early}
    for path in ("/leases?actor=admin", "/events?kind=lease.renewed", "/runs?reason=approval&owner=owner"):
        assert runs_in(path) == {late}


@pytest.mark.sqlite
def test_a_state_filter_agrees_with_the_state_shown_before_any_sweep(world, api, shop, begin):
    world.set_policy(shop.agent, decide_seconds=100, use_seconds=10, tools={"refund": {"max_uses": 1}})
    admin = api(world.admin)
    begin("1", "2"), begin("3", lease_seconds=5), begin("4"), begin("5"), begin()
    first, _, third, fourth, _ = world.owner.runs.order_by("pk")
    world.approve(first)
    world.approve(third, work=False)
    leases.revoke_run(fourth.pk, **world.by(world.admin))
    world.skip(10)
    for path, states in (("/leases", "live lapsed spent revoked ended"), ("/approvals", "pending used expired")):
        everything = admin.items(path)
        assert {each["state"] for each in everything} == set(states.split())
        for state in states.split():
            assert admin.items(f"{path}?state={state}") == [each for each in everything if each["state"] == state]
    assert admin.items("/approvals?state=approved") == []


@pytest.mark.sqlite
def test_lists_hold_only_what_the_caller_may_see(world, api, shop, begin):
    outsider = api(world.outsider)
    begin("1"), begin("2")
    shared, hidden = world.owner.runs.order_by("pk")
    for run in (shared, hidden):
        world.approve(run, scope=SCOPE)
    assert [path for path in ACROSS if outsider.items(path)] == ["/tokens"]
    roles.grant(world.outsider, "viewer", shared, actor=actors.operator())
    for path in ACROSS[:6]:
        assert {each.get("run", each["id"]) for each in outsider.items(path)} == {shared.pk}
    refused(outsider.get(f"/runs/{hidden.pk}/effects"), 404, "not_found")


@pytest.mark.sqlite
def test_a_list_costs_the_same_number_of_queries_however_long_it_is(world, api, shop, begin):
    admin = api(world.admin)
    world.set_policy(shop.agent, lease_seconds=5)

    def grow(name):
        row = world.add(shop.with_tools(shop.agent.function, name=name), quorum=1)
        api(row)
        run = world.start(row, {"orders": ["1", "2"]})
        world.approve(run, scope=SCOPE)
        world.approve(run, work=False)
        world.skip(3600)
        leases.renew(run.leases.get().pk, **world.by(world.admin))
        begin(name)
        halts.halt(agent=row, reason="Enough", **world.by(world.admin))

    def count(path):
        admin.get(path)
        with CaptureQueriesContext(connection) as queries:
            return len(admin.items(path)), len(queries)

    paths = ACROSS + [f"/runs/1/{part}?limit=" for part in ("events", "steps", "effects")]
    grow("first")
    short = [count(path + "1" * path.endswith("=")) for path in paths]
    for name in ("second", "third", "fourth"):
        grow(name)
    for path, (few, cost) in zip(paths, short, strict=True):
        many, same_cost = count(path)
        assert many > few and same_cost == cost <= 18, path
