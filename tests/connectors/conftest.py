import imaplib
import socket
import uuid

import pytest

from governance.connectors.mcp import sessions
from rienda.loop import resolve
from runs import secrets
from tests.connectors.certificates import self_signed
from tests.connectors.systems import Dovecot, Gitea
from tests.connectors.web_servers import Shop
from tests.support.services import service_folder
from tests.support.smtp_server import SmtpServer


@pytest.fixture(autouse=True)
def _nothing_left_over():
    yield
    resolve(sessions.end_all())
    secrets.forget()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls") / "server.pem")


@pytest.fixture(scope="session")
def dovecot(certificate):
    with service_folder() as folder, Dovecot(folder, certificate) as server:
        yield server


@pytest.fixture(scope="session")
def gitea():
    with service_folder() as folder, Gitea(folder) as server:
        yield server


@pytest.fixture
def shop():
    with Shop() as server:
        yield server


@pytest.fixture
def closed_port():
    """Held for the whole test, so that nobody else can listen there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


class FilingSmtpServer(SmtpServer):
    """Like a provider that files what it accepts in the sender's folder of sent mail."""

    def __init__(self, dovecot):
        super().__init__()
        self.dovecot, self.user = dovecot, uuid.uuid4().hex
        self.rewrite = lambda raw: raw

    async def handle_DATA(self, server, session, envelope):
        if not self.replies or self.replies[0] == "drop":
            with imaplib.IMAP4("127.0.0.1", self.dovecot.port) as client:
                client.authenticate("PLAIN", lambda _: f"\0{self.user}\0{self.dovecot.PASSWORD}".encode())
                assert client.append("Sent", None, None, self.rewrite(envelope.content))[0] == "OK"
        return await super().handle_DATA(server, session, envelope)

    @property
    def settings(self):
        return {"sender": "desk@example.com", "imap_address": self.dovecot.url, "imap_username": self.user}


@pytest.fixture
def provider(dovecot):
    with FilingSmtpServer(dovecot) as server:
        yield server
