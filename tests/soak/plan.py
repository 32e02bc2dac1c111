"""What a soak will do, all of it drawn from the seed. When each thing happens depends on the machine."""

import random
from dataclasses import dataclass, field
from functools import cached_property

CLAIM_SECONDS = 2
TIMEOUT_SECONDS = 2
SETTLE_SECONDS = 5
# Of a freeze, and of a request that a target holds up: longer than a claim or a timeout, and under `settle`.
LONGEST_DELAY_SECONDS = 3.5

TARGETS = ("searchable", "deduplicating", "blind")
TOOLS = [f"{target}{review}" for target in TARGETS for review in ("", "_reviewed")]
# What a target does with an order's first request. See `Targets._pay`.
TROUBLES = ("lose_reply", "lose_request", "hang_up_and_pay_later", "slow", "busy", "invalid", "large")
STOPS = ("revoke", "revoke_then_approve", "pause", "cancel")


@dataclass(frozen=True)
class Form:
    effects: int
    faults: dict[str, int]
    embedded: bool = False
    workers: int = 3
    halts: int = 30
    live_runs: int = 40
    orders_per_run: int = 30
    # Shares of the orders, and of the runs.
    reviewed: float = 0.04
    troubled: float = 0.03
    stopped: float = 0.3
    mounts: bool = True


def _short(faults, **more):
    small = {"workers": 2, "halts": 2, "orders_per_run": 4, "mounts": False}
    eventful = {"reviewed": 0.2, "troubled": 0.3, "stopped": 0.5}
    return Form(40, faults, **small | eventful | more)


_OUTAGES = ("restart_postgresql", "crash_postgresql", "flush_redis", "stop_redis", "freeze_redis", "fill_disk")
FORMS = {
    "full": Form(
        10_000, {"kill_worker": 90, "kill_after_effect": 90, "kill_web": 25, "freeze": 30} | dict.fromkeys(_OUTAGES, 4)
    ),
    "embedded": Form(2000, {"kill_web": 15, "kill_after_effect": 15, "freeze": 5, "fill_disk": 3}, True, halts=8),
    "short": _short(dict.fromkeys(("kill_worker", "kill_after_effect", "kill_web", "freeze", *_OUTAGES), 1)),
    "short-embedded": _short(dict.fromkeys(("kill_web", "kill_after_effect", "freeze", "fill_disk"), 1), embedded=True),
}


@dataclass(frozen=True)
class Order:
    name: str
    tool: str
    account: int
    amount: str
    trouble: str
    denied: bool

    @property
    def arguments(self):
        return {"order": self.name, "account": self.account, "amount": self.amount}

    @property
    def reviewed(self):
        return self.tool.endswith("_reviewed")

    @property
    def outcome(self):
        """What must become of it, unless its run is cancelled."""
        return "denied" if self.denied else "failed" if self.trouble == "invalid" else "succeeded"


@dataclass(eq=False)
class Job:
    """One run. Its `stop` comes once `stop_after` of its orders are over."""

    key: str
    orders: list[Order]
    side_by_side: bool
    stop: str
    stop_after: int

    @property
    def promised(self):
        return 0 if self.stop == "cancel" else sum(order.outcome == "succeeded" for order in self.orders)


@dataclass
class Plan:
    form: Form
    seed: int
    jobs: list[Job] = field(default_factory=list)

    def __post_init__(self):
        form, dice = self.form, self.dice("jobs")
        troubles = _dealt(dice, [(target, trouble) for target in TARGETS for trouble in TROUBLES])
        stops = _dealt(dice, STOPS)

        def order(name):
            target, trouble = next(troubles) if dice.random() < form.troubled else (dice.choice(TARGETS), "")
            reviewed = dice.random() < form.reviewed
            # Accounts are shared, so that runs meet on a resource and one changes what another's reviewer saw.
            account, amount = dice.randrange(2000), f"{dice.randint(1, 500)}.{dice.randint(1, 9)}"
            tool = f"{target}_reviewed" if reviewed else target
            return Order(name, tool, account, amount, trouble, reviewed and dice.random() < 0.2)

        promised = 0
        while promised < form.effects:
            key, size = f"job{len(self.jobs)}", form.orders_per_run
            orders = [order(f"{key}-{number}") for number in range(size)]
            stop = next(stops) if dice.random() < form.stopped else ""
            self.jobs.append(Job(key, orders, dice.random() < 0.3, stop, dice.randrange(size // 2)))
            promised += self.jobs[-1].promised

    @cached_property
    def orders(self):
        return {order.name: order for job in self.jobs for order in job.orders}

    def dice(self, purpose):
        return random.Random(f"{self.seed} {purpose}")

    def spread(self, things):
        """Pairs each with a number of payments. The last run starts after them all, so they are due before it."""
        due = sum(job.promised for job in self.jobs[:-1]) * 0.95
        return [(due * (place + 1) / (len(things) + 1), thing) for place, thing in enumerate(things)]


def _dealt(dice, cards):
    """Each comes once before any comes twice, so that a short soak meets them too."""
    while True:
        yield from dice.sample(cards, len(cards))
