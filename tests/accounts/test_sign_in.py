import re
import time

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.test import Client
from playwright.sync_api import expect

from governance.accounts.actions import people
from tests.accounts.conftest import HOST, PASSWORD, kinds, signed_in, works
from tests.support.browser import audit
from tests.support.smtp_server import SmtpServer

pytestmark = pytest.mark.sqlite
NEW = {"password1": "a different password", "password2": "a different password"}


def sign_in(client, password=PASSWORD, name="member", next="", **headers):
    return client.post("/accounts/login/", {"login": name, "password": password, "next": next}, **headers)


@pytest.fixture
def still_time(monkeypatch):
    """Throttles and codes read this clock, and a stall must not move them on."""
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    return now


@pytest.fixture
def mail(settings):
    with SmtpServer() as server:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT, settings.RIENDA_SENDS_MAIL = server.host, server.port, True
        yield server


def test_signing_in_leads_back_to_the_page_but_never_to_another_site(member):
    assert sign_in(Client(), name="MEMBER", next="/tokens").url == "/tokens"
    assert sign_in(Client(), next="https://elsewhere.example/").url == "/"
    assert kinds().count("person.signed_in") == 2


@pytest.mark.postgresql
def test_a_wrong_name_and_a_wrong_password_look_alike(member):
    client = Client()
    assert "do not match" in sign_in(client, "wrong").text
    assert "do not match" in sign_in(client, name="nobody").text
    assert "Null characters" in sign_in(client, name="mem\x00ber").text
    assert not works(client)


def test_nobody_can_sign_up_even_while_there_is_no_admin(db):
    for address in ("/accounts/signup/", "/accounts/3rdparty/signup/", "/accounts/password/set/", "/accounts/email/"):
        assert Client().post(address, {"username": "stranger", **NEW}).status_code == 404


def test_five_failures_bar_a_name_from_any_address_and_host(member, root, still_time):
    for number in range(5):
        sign_in(Client(), "wrong", REMOTE_ADDR=f"192.0.2.{number}", HTTP_HOST=f"localhost:{8000 + number}")
    client = Client()
    assert "Too many attempts" in sign_in(client, name="Member").text
    assert not works(client)
    sign_in(client, name="root")
    assert works(client)


def test_changing_a_password_ends_the_other_sessions(member):
    here, elsewhere = signed_in(member), signed_in(member)
    assert "not your current" in here.post("/accounts/password/change/", {"oldpassword": "wrong", **NEW}).text
    assert here.post("/accounts/password/change/", {"oldpassword": PASSWORD, **NEW}).url == "/accounts/"
    assert works(here)
    assert not works(elsewhere)
    assert kinds()[-1] == "password.set"


def test_a_reset_link_comes_by_email_and_works_once(member, mail, settings):
    client, old_session = Client(), signed_in(member)
    replies = [
        client.post("/accounts/password/reset/", {"email": email}, HTTP_HOST="localhost:9")
        for email in ("nobody@example.com", "Member@example.com")
    ]
    assert replies[0].url == replies[1].url
    (message,) = mail.received
    link = re.search(r"http\S+", message.text)[0].removeprefix(settings.RIENDA_URL)
    assert link.startswith("/accounts/")

    client.post(client.get(link).url, NEW)
    assert not works(old_session)
    assert "no longer works" in Client().get(link).text
    sign_in(client, NEW["password1"])
    assert works(client)


def test_a_reset_tells_a_stranger_nothing_when_mail_fails_or_the_person_is_deactivated(member, mail):
    mail.replies = ["451 Try later"]
    assert Client().post("/accounts/password/reset/", {"email": member.email}).status_code == 302
    people.deactivate(member, actor=HOST)
    assert Client().post("/accounts/password/reset/", {"email": member.email}).status_code == 302
    assert not mail.received


def test_a_second_factor_is_asked_for_stored_encrypted_and_removable_on_the_host(member, still_time):
    client = Client()
    sign_in(client)
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    secret = client.get("/accounts/2fa/activate/").context["form"].secret

    def code(periods):
        return {"code": format_hotp_value(hotp_value(secret, int(still_time) // 30 + periods))}

    recovery = client.post("/accounts/2fa/activate/", code(0), follow=True).context["unused_codes"]
    assert kinds()[-1] == "second_factor.added"
    assert secret not in repr(list(Authenticator.objects.values()))

    for given, accepted in [({"code": "none"}, False), (code(1), True), (code(1), False)] + [
        ({"code": recovery[0]}, accepted) for accepted in (True, False)
    ]:
        fresh = Client()
        assert sign_in(fresh).url == "/accounts/2fa/authenticate/"
        assert not works(fresh)
        sign_in(fresh)
        fresh.post("/accounts/2fa/authenticate/", given)
        assert works(fresh) == accepted

    people.remove_second_factor(member, actor=HOST)
    assert sign_in(Client()).url == "/"


def test_in_a_browser_an_admin_adds_a_person_who_chooses_a_password_and_a_second_factor(tabs, root):
    page = tabs.open("/people/new", root)
    page.get_by_label("Name", exact=True).fill("reviewer")
    page.get_by_role("button", name="Add person").click()
    page.get_by_role("button", name="Make a password link").click()
    link = page.locator("#link").inner_text()
    audit(page, "person-link")

    page = tabs.open(link, width=360)
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill(PASSWORD)
    audit(page, "choose-password")
    page.get_by_role("button", name="Save password").click()
    expect(page.get_by_role("heading", name="You are ready")).to_be_visible()

    page.goto("/accounts/")
    page.get_by_label("Name").fill("reviewer")
    page.get_by_label("Password").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("do not match")
    audit(page, "sign-in")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Security")).to_be_visible()
    audit(page, "security")

    page.get_by_role("link", name="Set up a second factor").click()
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    secret = page.locator("#secret").inner_text()
    audit(page, "second-factor")
    page.get_by_label("code").last.fill(format_hotp_value(hotp_value(secret, int(time.time()) // 30)))
    page.get_by_role("button", name="Turn on").click()
    expect(page.locator(".codes li")).to_have_count(10)
    audit(page, "recovery-codes")
