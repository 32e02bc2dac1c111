"""Looking for a sent message over IMAP. The folder is only examined, so no flag changes."""

import base64
import imaplib
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from governance.connectors.email.servers import SECONDS, Server
from rienda import NotApplied

KEY_HEADER = "X-Rienda-Key"


@contextmanager
def examining(server: Server, username: str, password: str | None, folder: str) -> Iterator[imaplib.IMAP4]:
    """Every failure is raised as `NotApplied`, with its cause."""
    if not username or password is None:
        raise NotApplied("unauthorized", "The IMAP look-up needs a user name and a password.")
    if not server.private:
        raise NotApplied("unauthorized", "A password is never sent unencrypted. Use imaps:// or imap+starttls://.")
    client = None
    try:
        client = (
            imaplib.IMAP4_SSL(server.host, server.port, ssl_context=ssl.create_default_context(), timeout=SECONDS)
            if server.tls
            else imaplib.IMAP4(server.host, server.port, timeout=SECONDS)
        )
        if server.starttls:
            client.starttls(ssl.create_default_context())
        _log_in(client, username, password)
        status, said = client.select(_quoted(_utf7(folder)), readonly=True)
        if status != "OK":
            raise NotApplied("bug", f"The IMAP server cannot open the folder {folder}: {_text(said[0])}")
        yield client
    except (OSError, UnicodeError, imaplib.IMAP4.error) as error:
        where = f"The IMAP server at {server.host}:{server.port}"
        if isinstance(error, ssl.SSLCertVerificationError):
            raise NotApplied("unauthorized", f"{where} cannot be used safely: {error}") from None
        raise NotApplied("unavailable", f"{where} cannot be asked: {error}") from None
    finally:
        with suppress(OSError, imaplib.IMAP4.error):
            if client is not None:
                client.logout()


def holds(client: imaplib.IMAP4, key: str, message_id: str) -> bool:
    """By either header, since some servers give a message an id of their own."""
    criteria = ("OR", "HEADER", "Message-ID", _quoted(message_id), "HEADER", KEY_HEADER, _quoted(key))
    status, found = client.search(None, *criteria)
    if status != "OK" or found == [None]:
        raise NotApplied("unavailable", f"The IMAP server did not search: {_text(found[0])}")
    return any(part.split() for part in found)


def _log_in(client: imaplib.IMAP4, username: str, password: str) -> None:
    try:
        if "AUTH=PLAIN" in client.capabilities:
            client.authenticate("PLAIN", lambda _: f"\0{username}\0{password}".encode())
        elif (username + password).isprintable():
            client.login(_quoted(username), password)
        else:
            raise NotApplied("unauthorized", "The IMAP user name or password holds a line break.")
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as error:
        said = _text(error.args[0])
        # The response code for a passing fault (RFC 5530).
        cause = "unavailable" if "[UNAVAILABLE]" in said else "unauthorized"
        raise NotApplied(cause, f"The IMAP server refused the sign-in: {said}") from None  # type: ignore[arg-type]


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _utf7(folder: str) -> str:
    """A folder's name in IMAP's own encoding (RFC 3501, 5.1.3)."""

    def shifted(match: re.Match[str]) -> str:
        return "&" + base64.b64encode(match[0].encode("utf-16-be"), b"+,").decode().rstrip("=") + "-"

    return re.sub(r"[^ -~]+", shifted, folder.replace("&", "&-"))


def _text(said: object) -> str:
    return said.decode(errors="replace") if isinstance(said, bytes) else str(said)
