"""Against oidc-provider-mock, a real OpenID Connect provider."""

import re
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from django.contrib.auth.models import User
from django.test import Client
from playwright.sync_api import expect

from governance.accounts import bearer, claims, rechecks
from governance.accounts.actions import groups, people, roles, tokens, vouching
from governance.accounts.models import ProviderPerson
from runs import access, clock
from runs.refusals import Conflict, Forbidden, Invalid
from tests.accounts.conftest import HOST, kinds, signed_in, works
from tests.support.services import Service, service_folder, wait_until
from tests.support.skips import program

pytestmark = pytest.mark.sqlite
NOW = datetime(2030, 1, 1, tzinfo=UTC)
CLIENT = {"client_id": "rienda", "client_secret": "the client's secret"}


class Provider(Service):
    READY = "Uvicorn running on"

    def command(self):
        found = program("oidc-provider-mock", install="it with .ci/install.d/sign-in.sh")
        return [found, "--host", "127.0.0.1", "--port", str(self.port)]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def says(self, subject, **said):
        httpx.put(f"{self.url}/users/{subject}", json=said).raise_for_status()

    def refresh_token(self, subject):
        asked = {"client_id": "rienda", "redirect_uri": f"{self.url}/back"}
        query = asked | {"response_type": "code", "scope": "openid profile email"}
        reply = httpx.post(f"{self.url}/oauth2/authorize", params=query, data={"sub": subject})
        assert reply.is_redirect, reply.text
        back = reply.headers["location"]
        form = asked | CLIENT | {"grant_type": "authorization_code", "code": httpx.URL(back).params["code"]}
        return httpx.post(f"{self.url}/oauth2/token", data=form).json()["refresh_token"]


@pytest.fixture(scope="module")
def provider():
    with service_folder() as folder, Provider(folder) as server:
        yield server


@pytest.fixture
def support(refunds):
    group = groups.create("Support", provider_name="support-staff", actor=HOST)
    roles.grant(group, "reviewer", refunds, actor=HOST)
    return group


@pytest.fixture
def configured(support, provider, settings, monkeypatch):
    discovery = f"{provider.url}/.well-known/openid-configuration"
    settings.RIENDA_OIDC = settings.RIENDA_OIDC | CLIENT | {"issuer": provider.url, "discovery": discovery}
    monkeypatch.setattr(clock, "frozen", NOW)


def arrive(subject, refresh_token="", **said):
    return vouching.sign_in(claims.read({"sub": subject, "groups": ["support-staff"]} | said, {}), refresh_token)


def later(**length):
    clock.frozen += timedelta(**length)
    rechecks.ask_about_due()


def test_a_browser_gets_the_role_of_its_group_and_loses_it_when_the_group_is_gone(
    deployment, provider, tabs, support, refunds
):
    client = {f"RIENDA_OIDC_{name.upper()}": value for name, value in CLIENT.items()}
    deployment.serve(RIENDA_OIDC_ISSUER=f"{provider.url}/", RIENDA_OIDC_NAME="Company", **client)
    page = tabs.open(f"{deployment.url}/agents/refunds")
    # The provider's own page asks other hosts for its styles.
    page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), lambda route: route.fulfill(body=""))
    tabs.tolerate(provider.url)

    def sign_in(*in_groups):
        provider.says("staff-1", preferred_username="reviewer", email="reviewer@example.com", groups=in_groups)
        page.context.clear_cookies()
        page.goto(f"{deployment.url}/agents/refunds")
        page.get_by_role("link", name="Continue with Company").click()
        page.get_by_placeholder("sub").fill("staff-1")
        page.get_by_role("button", name="Authorize").click()

    sign_in("sales")
    expect(page.get_by_text("You are in no group that may use Rienda")).to_be_visible()
    assert not User.objects.exists()

    sign_in("sales", "support-staff")
    expect(page.get_by_role("heading", name="refunds")).to_be_visible()
    user = User.objects.get(username="reviewer", email="reviewer@example.com")
    assert access.roles(user, refunds) == {"viewer", "reviewer"}

    sign_in("sales")
    expect(page.get_by_text("not shared with you")).to_be_visible()
    assert not access.roles(user, refunds)

    # This time the person stays signed in, and the server finds out by itself.
    sign_in("support-staff")
    expect(page.get_by_role("heading", name="refunds")).to_be_visible()
    provider.says("staff-1", groups=[])
    ProviderPerson.objects.update(ask_at=clock.now())
    wait_until(lambda: not access.roles(user, refunds))
    page.reload()
    expect(page.get_by_text("not shared with you")).to_be_visible()

    assert httpx.get(f"{deployment.url}/accounts/oidc/sso/login/callback/?code=x&state=y").status_code == 401


def test_sessions_and_tokens_go_on_while_the_provider_confirms_and_stop_when_it_will_not(configured, provider, refunds):
    provider.says("staff-2", groups=["support-staff"])
    refresh_token = provider.refresh_token("staff-2")
    user = arrive("staff-2", refresh_token)
    assert refresh_token not in repr(list(ProviderPerson.objects.values()))
    session, secret = signed_in(user), tokens.issue(user, actor=HOST).secret
    later(hours=11)
    later(hours=11)
    assert works(session)
    assert bearer.authenticate(secret).user == user

    httpx.post(f"{provider.url}/users/staff-2/revoke-tokens").raise_for_status()
    later(minutes=5)
    assert not works(session)
    with pytest.raises(bearer.Unauthenticated, match="single sign-on"):
        bearer.authenticate(secret)
    assert kinds()[-1] == "person.unconfirmed"

    arrive("staff-2")
    assert bearer.authenticate(secret).user == user


@pytest.mark.parametrize("refresh_token", ["", "for a provider that is down"])
def test_without_word_from_the_provider_trust_runs_out_but_roles_stay(configured, settings, refunds, refresh_token):
    settings.RIENDA_OIDC["discovery"] += "/missing"
    user = arrive("staff-3", refresh_token)
    session = signed_in(user)
    later(hours=11, minutes=59)
    assert works(session)
    later(minutes=1)
    assert not works(session)
    assert "reviewer" in access.roles(user, refunds)


def test_an_answer_that_a_sign_in_overtook_changes_nothing(configured, refunds):
    user = arrive("staff-4", "a refresh token")
    clock.frozen += timedelta(minutes=5)
    asked = vouching.take_due()
    assert vouching.take_due() is None
    arrive("staff-4", groups=[])
    vouching.confirm(asked, claims.read({"sub": "staff-4", "groups": ["support-staff"]}, {}))
    assert not access.roles(user, refunds)


@pytest.mark.postgresql
def test_a_name_or_an_address_never_leads_to_someone_elses_account(configured, member, settings):
    user = arrive("staff-5", preferred_username="Member", email=member.email)
    assert (user.username, user.is_superuser) == ("Member-2", False)
    assert arrive("staff-5", preferred_username="renamed") == user
    settings.RIENDA_OIDC["issuer"] = "https://another.example"
    assert arrive("staff-5", preferred_username="a\x00 <b>", name="\u202e", groups=["\x00", "support-staff"]) != user


def test_the_provider_decides_only_the_groups_that_follow_it(configured):
    user, by_hand = arrive("staff-6"), groups.create("on-call", actor=HOST)
    groups.create("admins", actor=HOST)
    groups.add_member(by_hand, user, actor=HOST)
    arrive("staff-6", groups=["admins", "Support"])
    assert list(user.groups.all()) == [by_hand]


def test_a_person_from_the_provider_has_no_way_in_around_it(configured, mailoutbox):
    user = arrive("staff-7", email="reviewer@example.com")
    Client().post("/accounts/password/reset/", {"email": user.email})
    assert not mailoutbox
    assert signed_in(user).get("/accounts/password/change/").status_code == 403
    with pytest.raises(Conflict):
        people.set_password(user, "a long password", actor=HOST)
    with pytest.raises(Conflict):
        people.choose_password(user, "a long password")
    people.deactivate(user, actor=HOST)
    with pytest.raises(Forbidden, match="deactivated"):
        arrive("staff-7")


def test_claims_are_read_wherever_providers_put_them(settings):
    for claim, id_token, userinfo, expected in [
        ("groups", {"groups": ["a", 1, "b"]}, {}, {"a", "b"}),
        ("groups", {"groups": ["a"]}, {"groups": "b"}, {"b"}),
        ("groups", {}, {}, None),
        ("realm_access.roles", {"realm_access": {"roles": ["a"]}}, {}, {"a"}),
        ("https://example.com/groups", {}, {"https://example.com/groups": ["a"]}, {"a"}),
    ]:
        settings.RIENDA_OIDC = settings.RIENDA_OIDC | {"groups_claim": claim}
        assert claims.read({"sub": "1"} | id_token, userinfo).groups == expected
    assert claims.read({"sub": "1", "email": "a@example.com", "email_verified": False}, {}).email == ""
    with pytest.raises(Invalid, match="different people"):
        claims.read({"sub": "1"}, {"sub": "2"})
