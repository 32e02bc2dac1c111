import pytest

from tests.support.api import ok
from tests.support.shop import Shop


@pytest.fixture
def shop(world):
    shop = Shop()
    shop.row = world.add(shop.agent)
    return shop


@pytest.fixture
def begin(world, api, shop):
    """Starts a run of the shop's agent through the API, lets it work, and gives its address."""

    def start(*orders, **contract):
        body = {"agent": "refunds", "objective": "Refund them", "input": {"orders": list(orders)}} | contract
        run = ok(api(world.owner).post("/runs", body), 201)
        world.work()
        return f"/runs/{run['id']}"

    return start
