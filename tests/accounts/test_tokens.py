from datetime import UTC, datetime, timedelta

import pytest

from governance.accounts import bearer
from governance.accounts.actions import roles, tokens
from governance.accounts.models import Token
from runs import actors, clock
from runs.models import Event
from runs.refusals import Forbidden, Invalid, NotFound
from tests.accounts.conftest import HOST

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def test_a_token_is_its_holder_and_is_stored_nowhere(refunds, member):
    own, agents = tokens.issue(member, actor=HOST).secret, tokens.issue(refunds, actor=HOST).secret
    assert bearer.authenticate(own) == actors.person(member)
    assert bearer.authenticate(agents) == actors.agent(refunds)
    stored = repr([*Token.objects.values(), *Event.objects.values()])
    assert own[7:-4] not in stored
    assert agents[7:-4] not in stored
    for wrong in ("", own[:-1], own.upper(), "\x00", "\ud800", Token.objects.first().digest):
        with pytest.raises(bearer.Unauthenticated, match="not known"):
            bearer.authenticate(wrong)


@pytest.mark.postgresql
def test_a_token_expires_and_its_last_use_is_noted(member, monkeypatch):
    monkeypatch.setattr(clock, "frozen", NOW)
    token, secret = tokens.issue(member, actor=HOST, lifetime=timedelta(hours=1))
    for seconds, noted in [(10, 10), (20, 10), (3599, 3599)]:
        clock.frozen = NOW + timedelta(seconds=seconds)
        bearer.authenticate(secret)
        token.refresh_from_db()
        assert token.used_at == NOW + timedelta(seconds=noted)
    clock.frozen = NOW + timedelta(hours=1)
    with pytest.raises(bearer.Unauthenticated, match="expired"):
        bearer.authenticate(secret)
    for lifetime in (timedelta(0), timedelta(days=-1), timedelta.max):
        with pytest.raises(Invalid):
            tokens.issue(member, actor=HOST, lifetime=lifetime)


@pytest.mark.sqlite
def test_who_may_make_list_and_revoke_a_token(refunds, root, member):
    me, admin = actors.person(member), actors.person(root)
    mine, roots, agents = (tokens.issue(holder, actor=HOST).token for holder in (member, root, refunds))
    for holder, actor in [
        (root, me),
        (member, admin),
        (refunds, actors.agent(refunds)),
        (member, actors.agent(refunds)),
    ]:
        with pytest.raises(Forbidden):
            tokens.issue(holder, actor=actor)
    assert list(tokens.managed_by(me)) == [mine]
    assert not tokens.managed_by(actors.agent(refunds))
    for token in (roots, agents):
        with pytest.raises(NotFound):
            tokens.revoke(token.pk, actor=me)

    roles.grant(member, "admin", refunds, actor=HOST)
    made = tokens.issue(refunds, actor=me)
    tokens.revoke(made.token.pk, actor=me)
    with pytest.raises(bearer.Unauthenticated, match="revoked"):
        bearer.authenticate(made.secret)
    assert tokens.revoke(mine.pk, actor=admin).revoked_at
