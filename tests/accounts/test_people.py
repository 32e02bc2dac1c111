import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group, User
from django.db import connection

from governance.accounts import bearer
from governance.accounts.actions import groups, people, roles, tokens
from runs import access, actors
from runs.changes import changing_deployment
from runs.models import ROLES
from runs.refusals import Conflict, Forbidden, Invalid, NotFound
from tests.accounts.conftest import HOST, PASSWORD, kinds, make_agent, signed_in, works
from tests.support.services import wait_until
from tests.support.shop import Shop


def test_names_are_unique_whatever_their_case_or_width(member):
    for name in ("member", "MEMBER", "\uff4dember", " member "):
        with pytest.raises(Conflict, match="already called member"):
            people.create(name, actor=HOST)
    assert people.create("revisión.2@example.com", actor=HOST).username == "revisión.2@example.com"


@pytest.mark.postgresql
def test_a_bad_name_or_address_is_refused_and_nothing_is_stored(db):
    for name in ("", "two words", "a\x00b", "a\u202eb", "\ud800", "x" * 151, "person:root", "<b>"):
        with pytest.raises(Invalid):
            people.create(name, actor=HOST)
    with pytest.raises(Invalid, match="not an email address"):
        people.create("member", actor=HOST, email="nobody")
    assert not User.objects.exists()
    assert kinds() == []


@pytest.mark.sqlite
def test_only_an_admin_of_everything_manages_people_and_groups(refunds, root, member):
    roles.grant(member, "admin", refunds, actor=HOST)
    group = groups.create("support", actor=HOST)
    changes = [
        lambda actor: people.create("other", actor=actor),
        lambda actor: people.update(member, email="new@example.com", actor=actor),
        lambda actor: people.set_password(member, "another password", actor=actor),
        lambda actor: people.remove_second_factor(member, actor=actor),
        lambda actor: people.reactivate(member, actor=actor),
        lambda actor: groups.create("other", actor=actor),
        lambda actor: groups.update(group, name="renamed", provider_name="", actor=actor),
        lambda actor: groups.add_member(group, member, actor=actor),
        lambda actor: groups.remove_member(group, member, actor=actor),
        lambda actor: groups.delete(group, actor=actor),
        lambda actor: people.deactivate(User.objects.get(username="other"), actor=actor),
        lambda actor: people.update(member, admin=True, actor=actor),
    ]
    for change in changes:
        for actor in (actors.person(member), actors.agent(refunds), actors.worker("one")):
            with pytest.raises(Forbidden):
                change(actor)
        change(actors.person(root))


@pytest.mark.postgresql
def test_the_last_admin_stays(root, member):
    for leave in (people.deactivate, lambda user, actor: people.update(user, admin=False, actor=actor)):
        with pytest.raises(Conflict, match="only admin"):
            leave(root, actor=HOST)
    people.update(member, admin=True, actor=HOST)
    people.deactivate(root, actor=HOST)
    with pytest.raises(Conflict, match="only admin"):
        people.deactivate(member, actor=HOST)


@pytest.mark.postgresql
def test_two_admins_who_deactivate_each_other_at_once_leave_one(root, member):
    people.update(member, admin=True, actor=HOST)

    def deactivate(user, by):
        try:
            return people.deactivate(user, actor=actors.person(by))
        except Forbidden:
            return None

    def waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
            return cursor.fetchone()[0]

    with ThreadPoolExecutor(2) as pool, changing_deployment(HOST):
        rivals = [pool.submit(deactivate, root, member), pool.submit(deactivate, member, root)]
        wait_until(lambda: waiting() == 2)
    assert sum(rival.result() is not None for rival in rivals) == 1
    assert User.objects.filter(is_superuser=True, is_active=True).count() == 1


def test_deactivating_ends_sessions_and_tokens_and_reactivating_does_not_bring_them_back(refunds, member):
    roles.grant(member, "reviewer", refunds, actor=HOST)
    used, idle, secret = signed_in(member), signed_in(member), tokens.issue(member, actor=HOST).secret
    assert works(used)
    assert bearer.authenticate(secret).user == member

    people.deactivate(member, actor=HOST)
    assert not works(used)
    assert not access.roles(member, refunds)

    people.reactivate(member, actor=HOST)
    assert not works(idle)
    assert not used.login(username="member", password=PASSWORD)
    with pytest.raises(bearer.Unauthenticated, match="revoked"):
        bearer.authenticate(secret)
    assert "reviewer" in access.roles(member, refunds)


@pytest.mark.sqlite
def test_a_password_chosen_as_someone_is_deactivated_does_not_bring_them_back(member):
    people.deactivate(member, actor=HOST)
    with pytest.raises(Conflict):
        people.choose_password(member, "a newer password")
    member.refresh_from_db()
    assert not member.is_active
    assert not member.has_usable_password()


@pytest.mark.postgresql
def test_a_role_comes_and_goes_with_a_grant_a_membership_or_a_group(refunds, member):
    group = groups.create("support", actor=HOST)
    assert roles.grant(group, "reviewer", refunds, actor=HOST)
    assert not roles.grant(group, "reviewer", refunds, actor=HOST)
    roles.grant(member, "owner", refunds, actor=HOST)
    groups.add_member(group, member, actor=HOST)
    assert access.roles(member, refunds) == {"viewer", "owner", "reviewer"}
    assert member.has_perm("runs.reviewer_of_agent", refunds)

    groups.remove_member(group, member, actor=HOST)
    assert access.roles(member, refunds) == {"viewer", "owner"}
    groups.add_member(group, member, actor=HOST)
    groups.delete(group, actor=HOST)
    assert roles.remove(member, "owner", refunds, actor=HOST)
    assert not roles.remove(member, "owner", refunds, actor=HOST)
    assert not access.roles(member, refunds)
    assert kinds()[2:] == [
        *["group.created", "role.granted", "role.granted", "group.joined", "group.left"],
        *["group.joined", "group.left", "group.deleted", "role.removed"],
    ]


def test_lists_agree_with_roles_however_a_role_is_held(world):
    shop = Shop()
    run, other = (world.create(shop.agent, {"orders": []}) for _ in range(2))
    user, group = world.outsider, groups.create("support", actor=HOST)
    groups.add_member(group, user, actor=HOST)

    def check():
        for role in ROLES:
            assert set(access.runs(user, role)) == {it for it in (run, other) if role in access.roles(user, it)}
            assert access.agents(user, role).exists() == (role in access.roles(user, run.agent))

    for holder, target in itertools.product((user, group), (run, run.agent)):
        roles.grant(holder, "reviewer", target, actor=HOST)
        assert run in access.runs(user, "reviewer")
        check()
        people.deactivate(user, actor=HOST)
        check()
        people.reactivate(user, actor=HOST)
        roles.remove(holder, "reviewer", target, actor=HOST)
        check()


@pytest.mark.sqlite
def test_an_agents_admin_gives_roles_on_that_agent_alone(refunds, member):
    me, other = actors.person(member), make_agent("deploys")
    roles.grant(member, "reviewer", refunds, actor=HOST)
    with pytest.raises(Forbidden):
        roles.grant(member, "owner", refunds, actor=me)
    roles.grant(member, "admin", refunds, actor=HOST)
    assert roles.grant(member, "owner", refunds, actor=me)
    with pytest.raises(NotFound):
        roles.grant(member, "owner", other, actor=me)
    with pytest.raises(Invalid, match="viewer, owner, reviewer, admin"):
        roles.grant(member, "approver", refunds, actor=me)


@pytest.mark.sqlite
def test_a_group_that_begins_to_follow_the_provider_loses_the_members_added_by_hand(member):
    group = groups.create("support", actor=HOST)
    groups.add_member(group, member, actor=HOST)
    groups.update(group, name="support", provider_name="support-staff", actor=HOST)
    assert not Group.objects.filter(user=member).exists()
    with pytest.raises(Conflict, match="provider decides"):
        groups.add_member(group, member, actor=HOST)
