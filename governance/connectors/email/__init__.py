"""Email: sent over SMTP under a Message-ID made from the key, and looked up over IMAP."""

import imaplib
from contextlib import AbstractContextManager
from email.headerregistry import Address
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from governance.connectors.email import imap, smtp
from governance.connectors.email.messages import compose, message_id, one_line, plain_address
from governance.connectors.email.servers import server
from governance.connectors.kinds import Kind, Settings, configured
from governance.connectors.toolkits import Toolkit
from rienda import Absent, Artifact, Call, CannotTell, Connection, Finding, Found

Mailbox = Annotated[str, AfterValidator(plain_address)]
Line = Annotated[str, AfterValidator(one_line), Field(max_length=900)]
Mailboxes = Annotated[
    list[Mailbox],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(max_length=100, description="Plain addresses, such as name@example.com"),
]
Reference = Annotated[str, Field(pattern=r"^<[!-;=?-~]{3,250}>$", description="The Message-ID of an earlier message")]


def _check_smtp(address: str) -> str:
    server(address, "smtp")
    return address.rstrip("/")


def _check_imap(address: str) -> str:
    if address:
        server(address, "imap")
    return address.rstrip("/")


class MailSettings(Settings):
    sender: Mailbox = Field(title="Sender's address", description="Every message comes from it.")
    sender_name: Line = Field("", title="Sender's name")
    username: Line = Field("", title="User name", description="Leave it empty if the server asks for no sign-in.")
    imap_address: Annotated[str, AfterValidator(_check_imap)] = Field(
        "",
        title="IMAP server",
        description="Such as imaps://imap.example.com. Without it, a person settles every interrupted send.",
    )
    imap_username: Line = Field("", title="IMAP user name", description="If it differs from the one above.")
    sent_folder: Line = Field("Sent", min_length=1, title="Folder of sent mail")
    files_sent_mail: bool = Field(
        False,
        title="The server files all sent mail in that folder",
        description="Only then is a message that is not there sent again. If you are wrong, it can go out twice.",
    )

    @model_validator(mode="after")
    def _can_look(self) -> Self:
        if self.files_sent_mail and not self.imap_address:
            raise ValueError("To rely on the folder of sent mail, name the IMAP server")
        return self


def tools(name: str, **options: Any) -> Toolkit:
    """One tool, `send`, to which options such as `risk` and `settle` apply."""
    kit = Toolkit(name, **options)

    def send(
        call: Call,
        to: Annotated[Mailboxes, Field(min_length=1)],
        subject: Line,
        body: str,
        cc: Mailboxes = [],  # noqa: B006
        bcc: Mailboxes = [],  # noqa: B006
        attachments: list[Artifact] = [],  # noqa: B006
        in_reply_to: Reference | None = None,
    ) -> dict[str, Any]:
        """Send a plain-text email. It goes to every recipient or to none."""
        connection, settings = configured(call, name, KIND)
        sender = Address(settings.sender_name, addr_spec=settings.sender)
        message = compose(call.key, sender, to, cc, subject, body, attachments, in_reply_to)
        host, recipients = server(connection.address, "smtp"), _recipients(to, cc, bcc)
        with smtp.session(host, settings.username, connection.secrets.get("password")) as client:
            smtp.send(client, host, settings.sender, recipients, message)
        return {"message_id": message_id(call.key, settings.sender), "recipients": recipients}

    def find(call: Call, to: list[str], cc: list[str], bcc: list[str]) -> Finding:
        connection, settings = configured(call, name, KIND)
        wanted = message_id(call.key, settings.sender)
        if not settings.imap_address:
            return CannotTell(f"SMTP cannot be asked what it sent. Look for {wanted} in the mail server's log.")
        with _sent_folder(connection, settings) as client:
            if imap.holds(client, call.key, wanted):
                return Found({"message_id": wanted, "recipients": _recipients(to, cc, bcc)})
        if settings.files_sent_mail:
            return Absent()
        return CannotTell(f"{wanted} is not in {settings.sent_folder}, but the server may not file all sent mail.")

    def headline(to: list[str], cc: list[str], bcc: list[str], subject: str) -> str:
        first, *others = _recipients(to, cc, bcc)
        return f"Email {first}{f' and {len(others)} more' if others else ''}: {subject}"

    kit.declare(
        send,
        resource=lambda to, cc, bcc: [f"mail:{address}" for address in _recipients(to, cc, bcc)],
        example={"message_id": "<example@example.com>", "recipients": ["name@example.com"]},
    )
    kit.send.describe(headline)
    # A mail server has no state to review, but the reviewer should see whom the message will come from.
    kit.send.observe(lambda call: {"from": configured(call, name, KIND)[1].sender})
    kit.send.reconcile(find)
    return kit


def _recipients(*groups: list[str]) -> list[str]:
    return list(dict.fromkeys(address for group in groups for address in group))


def _sent_folder(connection: Connection, settings: MailSettings) -> AbstractContextManager[imaplib.IMAP4]:
    password = connection.secrets.get("imap_password", connection.secrets.get("password"))
    username = settings.imap_username or settings.username
    return imap.examining(server(settings.imap_address, "imap"), username, password, settings.sent_folder)


def _test(connection: Connection) -> str:
    settings = MailSettings(**connection.settings)
    with smtp.session(server(connection.address, "smtp"), settings.username, connection.secrets.get("password")):
        said = f"The mail server {'accepted the sign-in' if settings.username else 'answered'}. Nothing was sent."
    if not settings.imap_address:
        return said
    with _sent_folder(connection, settings) as client:
        imap.holds(client, "rienda-test", "<rienda-test@example.com>")
    return f"{said} The folder {settings.sent_folder} can be searched."


KIND = Kind(
    name="email",
    label="Email",
    summary="Send mail with attachments over SMTP, and look it up over IMAP after a crash.",
    address_label="SMTP server",
    address_help="Such as smtp+starttls://smtp.example.com (port 587) or smtps://smtp.example.com (465).",
    check_address=_check_smtp,
    settings=MailSettings,
    secrets={"password": "Password", "imap_password": "IMAP password, if it differs"},
    test=_test,
    tools=lambda connection, catalog: list(tools(connection.name)),
)
