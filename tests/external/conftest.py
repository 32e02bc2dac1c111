from decimal import Decimal

import pytest

from governance.external.actions import registering
from rienda import Client
from runs.models import Run
from tests.support.api import ok
from tests.support.shop import Shop

REFUND = {
    "name": "refund",
    "schema": {"type": "object", "properties": {"order": {"type": "string"}, "amount": {"type": "string"}}},
    "resource": "order:{order}",
    "amount": "amount",
    "currency": "EUR",
}
TOOLS = [
    REFUND,
    {"name": "note", "risk": "low"},
    {"name": "tag", "risk": "low", "reconcile": True},
    {"name": "ping", "risk": "low", "idempotent": 3600},
    {"name": "search", "risk": "read"},
]


class Wire:
    """One run of an external agent, and its requests as they go over the API."""

    def __init__(self, world, api, name="support", **contract):
        registering.register(name, "external", {"tools": TOOLS}, owner="owner", **world.by(world.root))
        self.agent = world.cast_on(name)
        self.http = api(self.agent)
        self.run = Run.objects.get(pk=ok(self.http.post("/runs", {"agent": name} | contract), 201)["id"])

    def to_run(self, verb, **body):
        return self.http.post(f"/runs/{self.run.pk}/{verb}", body)

    def propose(self, name="refund:1", tool="refund", **body):
        arguments = {"order": "1", "amount": "20.00"} if tool == "refund" else {}
        return self.to_run("effects", **{"name": name, "tool": tool, "arguments": arguments} | body)

    def to(self, effect, verb, **body):
        return self.http.post(f"/effects/{effect['id']}/{verb}", body)

    def poll(self, effect):
        return ok(self.http.get(f"/effects/{effect['id']}"))

    def started(self, tool, name="it", **body):
        return ok(self.to(ok(self.propose(name, tool), 201), "start", **body))


@pytest.fixture
def wire(world, api):
    return Wire(world, api)


@pytest.fixture
def another_wire(world, api):
    return lambda name="support", **contract: Wire(world, api, name, **contract)


@pytest.fixture
def connect(world, api, site):
    """Registers these tools as `support`, and gives the agent's client."""
    clients = []

    def connect(*tools, **options):
        with Client(site.url, api(world.root).secret) as admin:
            admin.register("support", tools, owner="owner")
        clients.append(Client(site.url, api(world.cast_on("support")).secret, **{"poll_seconds": 0.02} | options))
        return clients[-1]

    yield connect
    for client in clients:
        client.close()


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def twenty():
    return {"order": "1", "amount": Decimal("20.00")}
