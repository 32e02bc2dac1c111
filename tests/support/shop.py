"""A target that counts what it receives, with tools and an agent for it."""

from decimal import Decimal

from rienda import Absent, Call, Found, Run, agent, tool


class Shop:
    """Keyword arguments are options of the `refund` tool. `script` holds what its next calls do instead of working."""

    def __init__(self, *, look_up=True, **options):
        self.refunds = []
        self.calls = []
        self.script = []
        self.status = {}

        @tool(risk="read", resource="order:{order}")
        def get_order(call: Call, order: str) -> dict:
            return {"order": order, "total": Decimal("20.00"), "status": self.status.get(order, "paid")}

        @tool(**{"resource": "order:{order}", "amount": "amount", "currency": "EUR"} | options)
        def refund(call: Call, order: str, amount: Decimal, note: str = "") -> dict:
            self.calls.append((call.key, call.attempt))
            self.arriving("refund", call.key, {"order": order, "amount": str(amount), "note": note})
            scripted = self.script.pop(0) if self.script else None
            if isinstance(scripted, BaseException):
                raise scripted
            made = self.find(call.key) if options.get("idempotent") else None
            if made is None:
                made = {"id": f"re_{len(self.refunds) + 1}", "order": order, "amount": amount, "key": call.key}
                self.refunds.append(made)
            return scripted(call) if scripted else made

        @refund.observe
        def order_state(order: str) -> dict:
            return {"status": self.status.get(order, "paid")}

        if look_up:

            @refund.reconcile
            def find_refund(call: Call):
                return Found(made) if (made := self.find(call.key)) else Absent()

        @agent(tools=[get_order, refund])
        def refunds(run: Run, orders: list[str]) -> dict:
            for order in orders:
                facts = run.call(f"read:{order}", get_order, order=order)
                amount = run.step(f"price:{order}", lambda facts: facts["total"], facts)
                run.call(f"refund:{order}", refund, order=order, amount=amount)
                run.checkpoint(f"done:{order}", f"Refunded {order}", evidence=[f"refund:{order}"])
            return {"refunded": orders}

        refunds.verify(lambda run, result: True)
        self.get_order, self.refund, self.agent = get_order, refund, refunds

    def arriving(self, tool, key, arguments):
        """A test may replace this, to hear of each call as the target gets it."""

    def find(self, key):
        return next((made for made in self.refunds if made["key"] == key), None)

    @property
    def orders(self):
        return [made["order"] for made in self.refunds]

    def with_tools(self, function, *tools, **options):
        """A decorator: an agent that has the shop's tools, and a verifier that passes."""
        made = agent(function, tools=[self.get_order, self.refund, *tools], **options)
        made.verify(lambda run, result: True)
        return made


def lose_reply(call):
    """For `Shop.script`: the refund is made, and its reply never arrives."""
    raise ConnectionResetError("The connection was reset")
