"""Handing a message to an SMTP server.

A server takes on a message only when it accepts the end of its data (RFC 5321, 4.1.1.4 and 4.2.5). So a refusal, or any
failure before the data, means that nothing was sent. Silence after the data means nothing either way.
"""

import base64
import smtplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from governance.connectors.email.servers import SECONDS, Server
from rienda import NotApplied
from rienda.errors import Cause


@contextmanager
def session(server: Server, username: str, password: str | None) -> Iterator[smtplib.SMTP]:
    if username and password is None:
        raise NotApplied("unauthorized", "The connection has a user name but no password.")
    if username and not server.private:
        raise NotApplied("unauthorized", "A password is never sent unencrypted. Use smtps:// or smtp+starttls://.")
    # The default name costs a DNS look-up.
    me = socket.gethostname()
    with _before_the_data(server):
        client = (
            smtplib.SMTP_SSL(server.host, server.port, me, timeout=SECONDS, context=ssl.create_default_context())
            if server.tls
            else smtplib.SMTP(server.host, server.port, me, timeout=SECONDS)
        )
    try:
        with _before_the_data(server):
            if server.starttls:
                client.starttls(context=ssl.create_default_context())
            client.ehlo_or_helo_if_needed()
            if username:
                _log_in(client, username, password or "")
        yield client
        # A failed goodbye takes nothing back.
        with suppress(OSError):
            client.putcmd("QUIT")
    finally:
        client.close()


def send(client: smtplib.SMTP, server: Server, sender: str, recipients: list[str], message: bytes) -> None:
    """To every recipient or to none: a message that went to some could be neither retried nor called sent."""
    with _before_the_data(server):
        _expect(*client.mail(sender, [f"SIZE={len(message)}"] if client.has_extn("size") else []), "the sender")
        for recipient in recipients:
            _expect(*client.rcpt(recipient), recipient)
    try:
        code, reply = client.data(message)
    except smtplib.SMTPResponseException as error:
        # smtplib also raises this, with a code of its own, for an answer that is too long to read.
        if not isinstance(error, smtplib.SMTPDataError):
            raise
        raise _refusal(error.smtp_code, error.smtp_error, "the message") from None
    if 400 <= code < 600:
        raise _refusal(code, reply, "the message")
    if not 200 <= code < 300:
        raise ConnectionError(f"The mail server's answer to the message made no sense: {_text(reply)}")


def _log_in(client: smtplib.SMTP, username: str, password: str) -> None:
    if (username + password).isascii():
        client.login(username, password)
        return
    # smtplib can only send ASCII, and PLAIN is defined on UTF-8 (RFC 4616).
    code, reply = client.docmd("AUTH", "PLAIN " + base64.b64encode(f"\0{username}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _expect(code: int, reply: bytes, what: str) -> None:
    if not 200 <= code < 300:
        raise _refusal(code, reply, what)


def _refusal(code: int, reply: bytes | str, what: str) -> NotApplied:
    text = _text(reply)
    cause: Cause = "invalid_input"
    if not 500 <= code < 600:
        cause = "unavailable"
    # 5.7 is the class of security and policy (RFC 3463). The agent chooses neither the sender nor the sign-in.
    elif code in (530, 534, 535, 538) or text.startswith("5.7.") or what in ("the connection", "the sender"):
        cause = "invalid_input" if code == 552 else "unauthorized"
    return NotApplied(cause, f"The mail server refused {what}, so nothing was sent: {code} {text}")


def _text(reply: bytes | str) -> str:
    return reply if isinstance(reply, str) else reply.decode(errors="replace")


@contextmanager
def _before_the_data(server: Server) -> Iterator[None]:
    where = f"{server.host}:{server.port}"
    try:
        yield
    except smtplib.SMTPResponseException as error:
        raise _refusal(error.smtp_code, error.smtp_error, "the connection") from None
    except (smtplib.SMTPNotSupportedError, ssl.SSLCertVerificationError) as error:
        raise NotApplied("unauthorized", f"The mail server at {where} cannot be used safely: {error}") from None
    except (OSError, UnicodeError) as error:
        cause: Cause = "timeout" if isinstance(error, TimeoutError) else "unavailable"
        raise NotApplied(cause, f"The mail server at {where} cannot be reached: {error}") from None
