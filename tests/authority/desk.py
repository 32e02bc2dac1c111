"""An agent that proposes, side by side, whatever a test tells it to, and then stays alive."""

from decimal import Decimal

from approvals.actions import gate
from rienda import Denied, ToolFailed, tool
from runs import actors, clock
from runs.changes import changing_run, wake_runs
from runs.models import Effect
from tests.support.shop import Shop


class Desk(Shop):
    """Besides the shop's high-risk `refund` it has a low-risk `tag`, and `pay`, whose currency is an argument."""

    def __init__(self, world, **options):
        super().__init__(**options)
        self.world = world
        self.tags, self.payments = [], []
        self.plan, self.told = {}, {}

        @tool(risk="low", resource="{on}")
        def tag(call, on: str):
            self.tags.append(on)
            self.arriving("tag", call.key, {"on": on})

        @tool(resource="payee:{to}", amount="amount", currency="currency")
        def pay(call, to: str, amount: str, currency: str = "EUR"):
            self.payments.append((to, Decimal(amount), currency))

        self.tools = {"refund": self.refund, "tag": tag, "pay": pay, "get_order": self.get_order}

        def clerk(run):
            plan = self.plan.get(int(run.id), {})
            handles = {name: run.propose(name, self.tools[used], **given) for name, (used, given) in plan.items()}
            for name, handle in handles.items():
                try:
                    self.told[name] = handle.result()
                except (Denied, ToolFailed) as error:
                    self.told[name] = error
            run.ask("more", "Anything else?")

        self.agent = self.with_tools(clerk, tag, pay)

    def open(self, policy=None, **contract):
        self.row = self.world.add(self.agent, **policy or {})
        self.run = self.world.start(self.agent, **contract)
        return self.run

    def ask(self, name, tool="refund", *, work=True, **arguments):
        """Add a call to the latest run's plan, or change one. A refund is of 20 on the order `name` by default."""
        defaults = {"refund": {"order": name, "amount": 20}, "tag": {"on": f"order:{name}"}, "pay": {"to": name}}
        self.plan.setdefault(self.run.pk, {})[name] = (tool, defaults.get(tool, {}) | arguments)
        wake_runs([self.run.pk], clock.now())
        if work:
            self.world.work()

    def effect(self, name):
        return self.world.effect(self.run, name)

    def held_by(self, name):
        """Why the effect waits, or else its state."""
        effect = self.effect(name)
        return effect.reason_code or effect.state

    def card(self, name):
        """The latest request for the effect."""
        return self.effect(name).approvals.latest("pk")

    def approve(self, name, **options):
        return self.world.approve(self.card(name), **options)

    def lease(self, tool="refund"):
        return [lease for lease in self.run.leases.order_by("pk") if tool in lease.tools][-1]


def try_to_start(effect):
    """The very change in which a worker, or an external agent's request, starts an effect. Whether it did."""
    with changing_run(effect.run_id, actors.worker("rival"), gate=True) as change:
        fresh = Effect.objects.get(pk=effect.pk)
        return gate.advance(change, fresh, gate.Seen(fresh.observed)).attempt is not None


def scope(**terms):
    opened = {"resources": ["order:*"], "arguments": {"order": "any", "amount": "any"}}
    return {"count": 5, "total_amount": "200", "seconds": 3600} | opened | terms
