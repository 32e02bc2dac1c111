"""Addresses, and the message that goes on the wire."""

import email.policy
import email.utils
import re
from collections.abc import Sequence
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage

import idna

from governance.connectors.email.imap import KEY_HEADER
from governance.connectors.toolkits import opened
from rienda import Artifact, NotApplied

MOST_ATTACHED_BYTES = 50 * 2**20
# Seven bits, so that any server can carry it. "%" and "!" are left out of addresses: some servers route by them.
_POLICY = email.policy.SMTP.clone(cte_type="7bit", refold_source="none")
_LOCAL = re.compile(r"[A-Za-z0-9#$&'+/=^_`{|}~-]+(\.[A-Za-z0-9#$&'+/=^_`{|}~-]+)*")
_MEDIA_TYPE = re.compile(r"(?!multipart/|message/)([\w.+-]+)/([\w.+-]+)", re.ASCII | re.IGNORECASE)


def plain_address(text: str) -> str:
    """One address with nothing around it, so that what the reviewer reads is where it goes. Raises ValueError."""
    local, _, domain = text.strip().rpartition("@")
    try:
        spelt = idna.encode(domain, uts46=True).decode()
    except idna.IDNAError:
        spelt = ""
    if not _LOCAL.fullmatch(local) or len(local) > 64 or not spelt or spelt.endswith("."):
        raise ValueError("Give one plain address, such as name@example.com, with only ASCII before the @")
    return f"{local}@{spelt}"


def one_line(text: str) -> str:
    if text and text.splitlines() != [text]:
        raise ValueError("This must be a single line")
    # A mail program would decode it, and the recipient would read something that the reviewer did not.
    if re.search(r"=\?[^?]*\?[bBqQ]\?", text):
        raise ValueError("Write plain text, not an encoded word such as =?utf-8?q?...")
    return text


def message_id(key: str, sender: str) -> str:
    return f"<{key}@{sender.rpartition('@')[2]}>"


def compose(
    key: str,
    sender: Address,
    to: Sequence[str],
    cc: Sequence[str],
    subject: str,
    body: str,
    attachments: Sequence[Artifact],
    in_reply_to: str | None,
) -> bytes:
    if sum(item.size for item in attachments) > MOST_ATTACHED_BYTES:
        raise NotApplied("invalid_input", f"The attachments are over {MOST_ATTACHED_BYTES // 2**20} MB in all.")
    message = EmailMessage(_POLICY)
    try:
        # The policy's own folding drops spaces between encoded words and encodes long ids, so these are set as sent.
        message.set_raw("From", email.utils.formataddr((sender.display_name, sender.addr_spec)))
        message.set_raw("Subject", Header(subject, header_name="Subject").encode())
        message.set_raw("Message-ID", message_id(key, sender.addr_spec))
        for header in ("In-Reply-To", "References") if in_reply_to else ():
            message.set_raw(header, in_reply_to)
        message["To"] = list(to)
        if cc:
            message["Cc"] = list(cc)
        message["Date"] = email.utils.formatdate(usegmt=True)
        message[KEY_HEADER] = key
        message.set_content(body)
        for item in attachments:
            known = _MEDIA_TYPE.fullmatch(item.media_type.partition(";")[0].strip())
            main, sub = known.groups() if known else ("application", "octet-stream")
            with opened(item) as file:
                message.add_attachment(file.read(), main, sub, filename=one_line(item.name.rpartition("/")[2]))
        return message.as_bytes()
    except ValueError as error:
        raise NotApplied("invalid_input", f"This cannot be written as an email: {error}.") from None
