import io

import pytest
from aiosmtpd.smtp import AuthResult

from governance.connectors import email
from governance.connectors.email.servers import server
from rienda import Absent, Artifact, CannotTell, Connection, Found, NotApplied
from rienda.errors import InvalidArguments
from tests.connectors.calling import Attempt
from tests.connectors.certificates import serving
from tests.support.smtp_server import SmtpServer

send = email.tools("outbox").send
MESSAGE = {"to": ["customer@example.com"], "subject": "Your refund", "body": "It is on its way."}


def sending(address, settings=None, secrets=None, **given):
    connection = Connection("outbox", address, {"sender": "desk@example.com", **(settings or {})}, secrets or {})
    return Attempt(connection, send, **MESSAGE | given)


def looking(provider, **settings):
    return sending(provider.url, provider.settings | settings, {"imap_password": provider.dovecot.PASSWORD})


@pytest.fixture
def smtp():
    with SmtpServer() as running:
        yield running


def test_the_message_arrives_as_it_was_reviewed(smtp, monkeypatch):
    monkeypatch.setattr(Artifact, "opener", lambda sha256: io.BytesIO(b"\0\xff\n"))
    report = Artifact(sha256="0" * 64, name="out/résumé.pdf", size=3, media_type="application/pdf")
    body, subject = "Línea\n.\nFrom here " + "x" * 2000 + "\n", "Señal " * 30 + "end"
    others = {"cc": "copy@bücher.example", "bcc": ["hidden@example.com"]}
    call = sending(smtp.url, {"sender_name": "Desk, Inc."}, subject=subject, body=body, attachments=[report], **others)
    result = call.perform()

    [mail] = smtp.received
    assert mail.recipients == ["customer@example.com", "copy@xn--bcher-kva.example", "hidden@example.com"]
    assert call.resources() == [f"mail:{address}" for address in mail.recipients]
    assert mail.message["Message-ID"] == result["message_id"] == f"<{call.key}@example.com>"
    assert (mail.subject, mail.text, mail.message["From"]) == (subject, body, '"Desk, Inc." <desk@example.com>')
    assert b"hidden" not in mail.raw and mail.raw.isascii()
    [attached] = mail.message.iter_attachments()
    assert (attached.get_filename(), attached.get_content()) == ("résumé.pdf", b"\0\xff\n")


@pytest.mark.parametrize(
    "given",
    [
        {"subject": "Hello\r\nBcc: other@example.net"},
        {"subject": "=?utf-8?q?something_else?="},
        {"to": ["a@example.com, other@example.net"]},
        {"to": ["a@example.com <other@example.net>"]},
        {"to": ["other%example.net@example.com"]},
        {"to": ["a@example.com>\r\nRCPT TO:<other@example.net"]},
        {"to": []},
        {"in_reply_to": "<a@b>\n"},
    ],
)
def test_no_argument_can_add_a_header_or_a_recipient(given):
    with pytest.raises(InvalidArguments):
        sending("smtp://127.0.0.1", **given)


def test_one_refused_recipient_means_that_nobody_gets_it(smtp):
    smtp.unknown.add("gone@example.com")
    failure = sending(smtp.url, cc=["gone@example.com"]).failure()

    assert (failure.cause, failure.certain, smtp.received) == ("invalid_input", True, [])
    assert "gone@example.com" in failure.message


@pytest.mark.parametrize(
    ("reply", "cause", "certain"),
    [
        ("451 4.3.0 Try later", "unavailable", True),
        ("552 5.3.4 Too big", "invalid_input", True),
        ("550 5.7.1 Not allowed", "unauthorized", True),
        ("drop", "unavailable", False),
        ("what?", "unavailable", False),
    ],
)
def test_only_a_refusal_proves_that_nothing_was_sent(smtp, reply, cause, certain):
    smtp.replies = [reply]
    failure = sending(smtp.url).failure()

    assert (failure.cause, failure.certain) == (cause, certain)


def test_a_server_that_is_down_was_sent_nothing(closed_port):
    failure = sending(f"smtp://127.0.0.1:{closed_port}").failure()

    assert (failure.cause, failure.certain) == ("unavailable", True)


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_starttls_checks_the_certificate_before_the_password_is_sent(certificate, monkeypatch):
    context, passwords = serving(certificate), []

    def authenticator(server, session, envelope, mechanism, given):
        passwords.append(given.password.decode())
        return AuthResult(success=passwords[-1] == "contraseña", handled=False)

    with SmtpServer(tls_context=context, authenticator=authenticator, auth_required=True) as smtp:
        address, user = smtp.url.replace("smtp:", "smtp+starttls:"), {"username": "desk"}
        untrusted = sending(address, user, {"password": "contraseña"}).failure()
        assert (untrusted.cause, untrusted.certain, passwords) == ("unauthorized", True, [])

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert sending(address, user, {"password": "wrong"}).failure().cause == "unauthorized"
        assert sending(address).failure().cause == "unauthorized"
        sending(address, user, {"password": "contraseña"}).perform()
    assert len(smtp.received) == 1


def test_smtps_and_encrypted_imap_check_the_certificate(provider, certificate, monkeypatch):
    starttls = provider.dovecot.url.replace("imap:", "imap+starttls:")
    looks = [looking(provider, files_sent_mail=True, imap_address=url) for url in (starttls, provider.dovecot.tls_url)]
    monkeypatch.setattr(SmtpServer, "implicit_tls", serving(certificate))
    with SmtpServer() as smtp:
        call = sending(smtp.url.replace("smtp:", "smtps:"), to=[f"customer-{n}@example.com" for n in range(9)])
        assert call.failure().cause == "unauthorized"
        for look in looks:
            with pytest.raises(NotApplied, match="cannot be used safely"):
                look.find()

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        call.perform()
        assert [look.find() for look in looks] == [Absent(), Absent()]
    [mail] = smtp.received
    assert [address.addr_spec for address in mail.message["To"].addresses] == mail.recipients == call.arguments["to"]


def test_starttls_is_not_given_up_when_the_server_lacks_it(smtp):
    assert sending(smtp.url.replace("smtp:", "smtp+starttls:")).failure().certain
    assert smtp.received == []
    assert not server("smtp://mail.example.com", "smtp").private


def test_a_lost_answer_is_settled_by_the_folder_of_sent_mail(provider):
    provider.replies = ["drop"]
    call = looking(provider)

    assert not call.failure().certain
    assert call.find() == Found({"message_id": f"<{call.key}@example.com>", "recipients": MESSAGE["to"]})


def test_a_message_is_found_though_the_server_gave_it_another_id(provider):
    provider.rewrite = lambda raw: raw.replace(b"Message-ID: <", b"Message-ID: <other@example.net>\r\nX-Was: <")
    call = looking(provider)
    call.perform()

    assert isinstance(call.find(), Found)


def test_not_finding_it_proves_nothing_unless_the_server_files_all_sent_mail(provider):
    looking(provider).perform()

    assert isinstance(sending(provider.url).find(), CannotTell)
    assert isinstance(looking(provider).find(), CannotTell)
    assert looking(provider, files_sent_mail=True).find() == Absent()
    assert looking(provider, files_sent_mail=True, sent_folder="Éléments envoyés & co").find() == Absent()


def test_a_look_up_that_fails_is_never_taken_for_absence(provider, closed_port):
    trusting = provider.settings | {"files_sent_mail": True}
    for call, cause in [
        (looking(provider, files_sent_mail=True, sent_folder='No "such" folder'), "bug"),
        (looking(provider, files_sent_mail=True, imap_address=f"imap://127.0.0.1:{closed_port}"), "unavailable"),
        (sending(provider.url, trusting, {"password": "wrong"}), "unauthorized"),
    ]:
        with pytest.raises(NotApplied) as raised:
            call.find()
        assert raised.value.cause == cause


def test_the_test_button_reaches_both_servers_and_sends_nothing(provider):
    said = email.KIND.test(looking(provider).connection("outbox"))

    assert "Sent can be searched" in said
    assert provider.received == []
