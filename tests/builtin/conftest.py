"""The `desk` fixture: a built-in agent with the shop's tools and a scripted model, worked in this process."""

import pytest

from governance.builtin import providers
from governance.builtin.actions import define_agent
from governance.connectors.actions import save_connection
from runs.actions import steps
from runs.actors import operator
from tests.support.model_server import ModelServer
from tests.support.shop import Shop


class Desk:
    KEY = "sk-planted-0123456789abcdef"

    def __init__(self, world, model):
        self.world, self.model, self.shop = world, model, Shop()
        world.add(self.shop.agent)
        self.connect()
        self.define()
        world.cast_on("clerk")
        world.set_policy(self.agent, complete_unverified=True)

    def connect(self, **settings):
        settings = {"model": "small"} | settings
        save_connection("brain", "model", self.model.url, settings, {"api_key": self.KEY}, actor=operator())

    def define(self, *more_tools, **config):
        tools = ["agent/refunds/get_order", "agent/refunds/refund", *more_tools]
        config = {"instructions": "Refund fairly.", "connection": "brain", "tools": tools} | config
        self.agent = define_agent("clerk", config, actor=operator())

    def start(self, script, **contract):
        self.model.play(script)
        return self.world.start(self.agent, **{"objective": "Settle order 7."} | contract)

    def answer(self, run, text):
        steps.answer(run.pk, text, **self.world.by(self.world.owner))
        self.world.work()

    @property
    def last(self):
        """The latest request that the model got."""
        return self.model.requests[-1]


@pytest.fixture
def desk(world):
    with ModelServer() as model:
        yield Desk(world, model)


@pytest.fixture(autouse=True)
def fresh_model_clients():
    """A kept client could still be connected to an earlier test's server, if a port comes round again."""
    providers._client.cache_clear()
