import socket
from decimal import Decimal

import pytest

import rienda
from governance.notifications import actions, kinds, outbox, sending
from tests.notifications.receivers import Receiver
from tests.support.services import PATIENCE
from tests.support.smtp_server import SmtpServer


@pytest.fixture
def smtp(settings):
    with SmtpServer() as server:
        settings.RIENDA_SENDS_MAIL = True
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT, settings.EMAIL_TIMEOUT = server.host, server.port, PATIENCE
        yield server


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server


@pytest.fixture
def closed():
    """A loopback address that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


class Post:
    """The notification duties, run by hand, and an agent that asks for one refund."""

    def __init__(self, world):
        self.world, self.refunded = world, []

        @rienda.tool(resource="order:{order}", amount="amount")
        def refund(call: rienda.Call, order: str, amount: Decimal) -> dict:
            self.refunded.append(order)
            return {}

        @rienda.agent(tools=[refund])
        def refunds(run: rienda.Run) -> dict:
            return run.call("refund", refund, order="8812", amount=Decimal("420.00"))

        self.agent = refunds

    def ask(self, **policy):
        """A new run's request for approval."""
        self.world.add(self.agent, **policy)
        (approval,) = self.world.pending(self.world.start(self.agent, objective="Refund the late order"))
        return approval

    def destination(self, address, channel="webhook", name="Receiver", kinds=tuple(kinds.CHOICES), **options):
        """The destination and its secret."""
        root = self.world.by(self.world.root)
        if channel == "chat":
            # Apprise waits only four seconds by default.
            address += f"?cto={PATIENCE}&rto={PATIENCE}"
        return actions.add_destination(channel=channel, name=name, address=address, kinds=kinds, **root, **options)

    def deliver(self, after=0):
        self.world.skip(after)
        outbox.take_up()
        self.join(sending.send_due())

    def join(self, threads):
        for thread in threads:
            thread.join(PATIENCE)
            assert not thread.is_alive()


@pytest.fixture
def post(world, settings, monkeypatch):
    settings.RIENDA_URL = "https://rienda.example.com"
    monkeypatch.setattr(sending, "_lanes", {})
    return Post(world)


@pytest.fixture
def told(smtp):
    """The sorted names of those who got a mail with this label."""
    return lambda label: sorted(
        mail.recipients[0].partition("@")[0] for mail in smtp.received if mail.subject.startswith(f"[Rienda] {label}:")
    )
