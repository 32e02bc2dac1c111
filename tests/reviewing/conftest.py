from typing import Any

import pytest
from django.test import Client

from rienda import agent, tool
from tests.support.shop import Shop


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def visit(world):
    """A client that is signed in as this person."""

    def signed_in(user):
        client = Client()
        client.force_login(user)
        return client

    return signed_in


@pytest.fixture
def ask(world, shop):
    """Starts a run that refunds these orders, and gives its first request."""

    def asked(*orders, **contract):
        return world.pending(world.start(shop.agent, {"orders": list(orders)}, **contract))[0]

    return asked


@pytest.fixture
def propose(world):
    """Gives the request for one call of a tool that takes anything. `sent` holds what the tool has received."""

    def proposed(payload, why="", observed=None):
        @tool(resource="thing:{name}")
        def send(call, name: str, payload: dict[str, Any]) -> None:
            proposed.sent.append(payload)

        send.observe(lambda: proposed.observed)

        @agent(tools=[send])
        def sender(run) -> None:
            run.call("send", send.options(why=why), name="one", payload=payload)

        proposed.observed = observed
        return world.pending(world.start(sender))[0]

    proposed.sent = []
    return proposed
