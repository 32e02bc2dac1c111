"""Every way of losing a role ends, for good, the unused authority that was given with it."""

import pytest

from governance.accounts import claims
from governance.accounts.actions import groups, people, roles, vouching
from runs import access
from runs.actors import operator
from tests.accounts.conftest import HOST
from tests.support.shop import Shop

pytestmark = pytest.mark.sqlite
WAYS = ["role", "run role", "deactivated", "demoted", "member", "group role", "group", "remapped", "provider"]


def holder(way, role, run):
    """A person who holds the role in this way, and what takes it from them."""
    agent = run.agent
    group = groups.create("staff", provider_name="staff" if way == "provider" else "", actor=HOST)
    roles.grant(group, role, agent, actor=HOST)
    if way == "provider":
        user = vouching.sign_in(claims.read({"sub": "1", "groups": ["staff"]}, {}))
    else:
        user = people.create("staff", admin=way == "demoted", actor=HOST)
    if way in ("role", "run role", "deactivated"):
        roles.grant(user, role, run if way == "run role" else agent, actor=HOST)
    elif way not in ("demoted", "provider"):
        groups.add_member(group, user, actor=HOST)
    return user, {
        "role": lambda: roles.remove(user, role, agent, actor=HOST),
        "run role": lambda: roles.remove(user, role, run, actor=HOST),
        "deactivated": lambda: people.deactivate(user, actor=HOST),
        "demoted": lambda: people.update(user, admin=False, actor=HOST),
        "member": lambda: groups.remove_member(group, user, actor=HOST),
        "group role": lambda: roles.remove(group, role, agent, actor=HOST),
        "group": lambda: groups.delete(group, actor=HOST),
        "remapped": lambda: groups.update(group, name="staff", provider_name="others", actor=HOST),
        "provider": lambda: vouching.sign_in(claims.read({"sub": "1", "groups": []}, {})),
    }[way]


@pytest.mark.parametrize("way", WAYS)
def test_an_unused_approval_does_not_come_back_with_the_role(world, way):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1"]})
    user, lose = holder(way, "reviewer", run)
    approval = world.approve(run, by=user, work=False)
    lose()
    people.reactivate(user, actor=HOST)
    roles.grant(user, "reviewer", run.agent, actor=HOST)
    world.work()

    approval.refresh_from_db()
    assert (approval.state, shop.calls) == ("void", [])
    world.approve(run, by=user)
    assert shop.orders == ["1"]


@pytest.mark.postgresql
def test_a_role_that_is_still_held_another_way_loses_nothing(world):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1"]})
    user, lose = holder("member", "reviewer", run)
    roles.grant(user, "reviewer", run, actor=HOST)
    world.approve(run, by=user, work=False)
    lose()
    world.work()
    assert shop.orders == ["1"]


@pytest.mark.postgresql
def test_deactivating_an_owner_ends_the_leases_of_their_runs(world):
    shop = Shop()
    run = world.start(shop.agent, {"orders": ["1"]})
    world.approve(run, work=False)
    people.deactivate(world.owner, actor=HOST)
    people.reactivate(world.owner, actor=HOST)
    world.work()
    assert (world.state(run), shop.calls) == ("waiting: lease", [])


@pytest.mark.sqlite
def test_roles_that_a_page_remembers_are_forgotten_at_a_change_of_access(world):
    agent = world.add(Shop().agent)
    with access.remembering():
        assert "reviewer" in access.roles(world.reviewer, agent) and list(access.agents(world.reviewer)) == [agent]
        roles.remove(world.reviewer, "reviewer", agent, actor=operator())
        assert not access.roles(world.reviewer, agent) and not access.agents(world.reviewer)
