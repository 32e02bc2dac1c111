"""Refund returned orders, each once its parcel is back.

Connection: `shop`, an HTTP API with the secret `token`. refunds.toml is a policy for this agent.
"""

from decimal import Decimal
from itertools import count
from typing import Annotated, Any

import httpx
from pydantic import BaseModel, Field

from rienda import Absent, Call, Denied, Differs, Finding, Found, NotApplied, Run, ToolFailed, agent, tool
from rienda.failures import cause_of_status

# The number goes into a URL and a resource name, so nothing else may pass for one.
OrderNumber = Annotated[str, Field(pattern=r"^[0-9]{1,12}$")]
Amount = Annotated[Decimal, Field(gt=0, decimal_places=2)]

# The shop is on this machine, so the environment's proxies do not apply.
http = httpx.Client(timeout=20, trust_env=False)


class Order(BaseModel):
    item: str
    paid: Decimal
    refunded: Decimal
    parcel: str


def shop(call: Call, method: str, path: str, **options: Any) -> Any:
    """Raises `NotApplied` only where it is certain. After a 5xx or a lost reply, nobody knows what the shop did."""
    connection = call.connection("shop")
    headers = {"Authorization": f"Bearer {connection.secrets['token']}"}
    try:
        reply = http.request(method, connection.address + path, headers=headers, **options)
    except httpx.ConnectError as error:
        raise NotApplied("unavailable", f"The shop cannot be reached: {error}") from error
    if reply.is_client_error:
        raise NotApplied(cause_of_status(reply.status_code), reply.json()["error"])
    return reply.raise_for_status().json()


@tool(risk="read", resource="order:{order}", connections=["shop"])
def get_order(call: Call, order: OrderNumber) -> Order:
    """What was paid and refunded for an order, and where its parcel is."""
    return Order(**shop(call, "GET", f"/orders/{order}"))


@tool(
    risk="high",
    resource="order:{order}",
    amount="amount",
    currency="USD",
    connections=["shop"],
    timeout=30,
    settle=1,  # How long a request can be on its way. Across a network, keep the default of 30.
    example={"id": "refund-1", "order": "1001", "amount": "24.00"},
)
def refund(call: Call, order: OrderNumber, amount: Amount) -> Any:
    """Send money back to the customer. It cannot be taken back."""
    return shop(call, "POST", "/refunds", json={"order": order, "amount": str(amount), "reference": call.key})


@refund.reconcile
def find_refund(call: Call, amount: Decimal) -> Finding:
    made = shop(call, "GET", "/refunds", params={"reference": call.key})
    if not made:
        return Absent()
    return Found(made[0]) if [Decimal(item["amount"]) for item in made] == [amount] else Differs(made)


@refund.observe
def order_state(call: Call, order: str) -> Order:
    """If someone else refunds the order while the reviewer thinks, the approval is void."""
    state: Order = get_order(call, order)
    return state


@refund.check
def within_what_was_paid(call: Call, order: str, amount: Decimal) -> str | None:
    left = owed(get_order(call, order))
    return f"Only {left} of order {order} is left to refund." if amount > left else None


@refund.describe
def refund_headline(order: str, amount: Decimal) -> str:
    return f"Refund {amount} USD on order {order}"


@agent(tools=[get_order, refund], version="1")
def refunds(run: Run, orders: list[OrderNumber]) -> dict[str, Any]:
    """Refunds returned orders, each once its parcel is back."""
    refunded, skipped = [], {}
    for order in dict.fromkeys(orders):
        try:
            facts = wait_for_parcel(run, order)
            if not owed(facts):
                skipped[order] = "It was already refunded."
                continue
            why = f"The parcel ({facts.item}) is back in the warehouse."
            run.call(f"refund:{order}", refund.options(why=why), order=order, amount=owed(facts))
        except (Denied, ToolFailed) as refusal:
            # Nothing happened to this order, and that is no reason to keep the other customers waiting.
            skipped[order] = str(refusal)
            continue
        refunded.append(order)
        run.checkpoint(f"done:{order}", f"Refunded order {order}", evidence=[f"refund:{order}"])
    return {"refunded": refunded, "skipped": skipped}


@refunds.verify
def nothing_is_owed(run: Run, result: dict[str, Any]) -> bool | str:
    for order in result["refunded"]:
        facts = run.call(f"verify:{order}", get_order, order=order)
        if facts.refunded != facts.paid:
            return f"Order {order} cost {facts.paid}, but the shop has refunded {facts.refunded}."
    return True


def wait_for_parcel(run: Run, order: str) -> Order:
    """This loop has no limit of its own. Rienda stops it when its checkpoints bring nothing new."""
    looks = count(1)
    while True:
        # A name returns its stored outcome, so each fresh look needs a name of its own.
        look = f"read:{order}:{next(looks)}"
        facts: Order = run.call(look, get_order, order=order)
        if facts.parcel == "received":
            return facts
        blocker = f"The parcel of order {order} is {facts.parcel}"
        run.checkpoint(
            f"{look}:waiting", f"Looked for the parcel of order {order}", evidence=[look], blockers=[blocker]
        )
        run.sleep(f"{look}:pause", seconds=2)


def owed(order: Order) -> Decimal:
    return order.paid - order.refunded
