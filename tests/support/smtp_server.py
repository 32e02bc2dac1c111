"""A real SMTP server on a free loopback port, which keeps what it receives."""

import asyncio
import email
import email.policy
import threading
from dataclasses import dataclass

from aiosmtpd.smtp import SMTP


@dataclass(frozen=True)
class Mail:
    sender: str
    recipients: list[str]
    raw: bytes

    @property
    def message(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)

    @property
    def subject(self):
        return str(self.message["Subject"]).strip()

    @property
    def text(self):
        return self.part("plain")

    def part(self, subtype):
        return self.message.get_body((subtype,)).get_content().replace("\r\n", "\n")


class SmtpServer:
    """Use it in a `with` block. Keyword arguments go to aiosmtpd's `SMTP`, such as `tls_context` or `authenticator`.

    `received` lists the mail that it took. `replies` scripts its answers to the next messages: "451 Try later" refuses
    one, and "drop" keeps it but hangs up without an answer. `unknown` holds addresses that it refuses with 550.
    """

    host = "127.0.0.1"
    # An SSL context, for TLS from the first byte.
    implicit_tls = None

    def __init__(self, **options):
        self.received, self.replies, self.unknown = [], [], set()
        self._options = options

    def to(self, address):
        return [mail for mail in self.received if address in mail.recipients]

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        reply = self.replies.pop(0) if self.replies else "250 OK"
        if reply == "drop" or reply.startswith("2"):
            self.received.append(Mail(envelope.mail_from, list(envelope.rcpt_tos), envelope.content))
        if reply == "drop":
            server.transport.abort()
        return reply

    def __enter__(self):
        listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listening)), daemon=True)
        self._thread.start()
        assert listening.wait(60), "The SMTP server did not start"
        return self

    async def _serve(self, listening):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await self._loop.create_server(
            lambda: SMTP(self, hostname="localhost", **self._options), self.host, 0, ssl=self.implicit_tls
        )
        self.port = server.sockets[0].getsockname()[1]
        self.url = f"smtp://{self.host}:{self.port}"
        listening.set()
        await self._stopping.wait()
        server.close()

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join(60)
