"""A seeded walk through everything that people and an agent can do to a run, judged after every move.

1. No effect starts without a live run, its contract, today's policy, a lease and, where asked for, an approval.
2. What the reviewer saw is what the tool receives.
4. Once a revoke, pause, cancel or halt is acknowledged, no effect that it covers starts.
7. A finished run holds no authority, has one receipt, and never runs again.

The first three are `Model.admit`, which the target asks at each arrival. WALK_RUNS=200 walks further.
"""

import os
import random
from collections import Counter
from contextlib import suppress
from decimal import Decimal

import pytest

from approvals import cards
from approvals.actions import contracts, decisions, ending, halts, leases, resuming
from approvals.models import Approval
from governance.accounts.actions import roles
from governance.engine import boundaries
from runs import clock, intents, seals
from runs.actions import pausing, steps
from runs.models import Receipt
from runs.refusals import Refusal
from tests.authority.desk import Desk, scope
from tests.authority.model import Model, Scope

RUNS, MOVES = int(os.environ.get("WALK_RUNS", 8)), 45
UPSETS = ("deny", "withdraw", "amend", "revoke", "halt", "pause", "policy", "lose_role", "replace", "restate", "time")
WEIGHTS = {"propose": 16, "approve": 22, "work": 4, "mend": 18, "interrupt": 3} | dict.fromkeys(UPSETS, 1)


class Walk:
    """Each move tells the model only after its action has returned, so a refused one changes nothing."""

    def __init__(self, world, seed, tally):
        self.world, self.random, self.tally = world, random.Random(seed), tally
        self.model, self.faults, self.trail = Model(), [], []
        self.root = world.by(world.root)
        self.desk = desk = Desk(world)
        desk.arriving = self.arrive
        desk.agent = desk.with_tools(desk.agent.function, desk.tools["tag"], name=f"clerk{seed}")
        self.run = desk.open(self.document(1, set()))
        self.plan = desk.plan.setdefault(self.run.pk, {})

    def document(self, quorum, denied):
        tools = {tool: {"max_uses": Model.USES, "deny": tool in denied} for tool in ("refund", "tag")}
        clocks = {"lease_seconds": Model.LEASE, "lease_ceiling_seconds": Model.CEILING, "use_seconds": Model.USE}
        return {"quorum": quorum, "decide_seconds": 200, "tools": tools} | clocks

    def arrive(self, tool, key, arguments):
        name = next(name for name in self.plan if intents.key(self.run, name) == key)
        order = arguments.get("order") or arguments["on"].removeprefix("order:")
        try:
            self.tally[self.model.admit(tool, name, order, arguments, self.desk.status.get(order, "paid"))] += 1
        except AssertionError as fault:
            self.faults.append(f"{name} {arguments}: {fault}")

    def make(self, move):
        self.trail.append(move)
        with suppress(Refusal):
            getattr(self, move)()
        assert not self.faults, (self.faults, self.trail)

    def pick(self, rows):
        return self.random.choice(rows) if (rows := list(rows)) else None

    def terms(self):
        return {"order": self.random.choice("ab") + str(self.random.randrange(6)), "amount": self.pick((5, 20, 60))}

    def propose(self):
        name = str(len(self.plan))
        if self.random.random() < 0.25:
            self.desk.ask(name, "tag", on=f"order:{self.terms()['order']}")
        else:
            self.desk.ask(name, **self.terms())

    def replace(self):
        if effect := self.pick(self.run.effects.filter(tool="refund", state="proposed").order_by("pk")):
            self.desk.ask(effect.name, **self.terms())

    def restate(self):
        """The target changes under the open requests."""
        for effect in self.run.effects.filter(tool="refund", state="proposed"):
            self.desk.status[effect.arguments["order"]] = f"changed {len(self.trail)}"

    def approve(self):
        if not (approval := self.pick(self.world.pending(self.run))):
            return
        model, card, person = self.model, approval.card, self.pick(("reviewer", "second_reviewer"))
        renewing = cards.renews(approval, clock.now())
        digest, chance = cards.review_digest(approval, renewing), self.random.random()
        edit = card["arguments"] | {"amount": str(self.random.randrange(1, 5))} if chance < 0.2 else None
        terms = scope(count=3, total_amount="90", seconds=80, arguments={"order": "any", "amount": {"at_most": "20"}})
        if self.random.random() < 0.15:  # Something happens while the reviewer reads.
            self.make(self.pick(("replace", "amend", "time", "revoke", "approve")))
        done = decisions.approve(
            approval.pk,
            review_digest=digest,
            arguments=edit,
            scope=terms if chance > 0.6 else None,
            **self.world.by(getattr(self.world, person)),
        )
        assert person in model.reviewers and not model.ended
        seen = edit or card["arguments"]
        if model.vote(approval.pk, approval.effect.name, seen, card["observed"]["status"], person):
            self.tally["edit"] += bool(edit)
            if renewing:
                model.renew("refund", person)
            if chance > 0.6:
                left = 90 - Decimal(seen["amount"])
                model.scopes[done.pk] = Scope(model.consents[done.pk], 2, left, Decimal(20), model.now + 80)
        if self.random.random() < 0.5:  # Something happens between the decision and the start.
            self.make(self.pick((*UPSETS, "halt", "pause", "pause", "restate", "replace", "time")))
        if self.random.random() < 0.8:
            self.work()

    def deny(self):
        if approval := self.pick(self.world.pending(self.run)):
            decisions.deny(approval.pk, reason="No", **self.root)
            self.model.consents.pop(approval.pk, None)

    def withdraw(self):
        if granted := self.pick(self.run.scopes.filter(ended_at=None).order_by("pk")):
            decisions.withdraw_scope(granted.pk, **self.root)
            del self.model.scopes[granted.approval_id]
        if approval := self.pick(self.run.approvals.filter(state="approved").order_by("pk")):
            decisions.withdraw(approval.pk, **self.root)
            del self.model.consents[approval.pk]
            self.model.scopes.pop(approval.pk, None)

    def amend(self, orders=None):
        orders = orders or self.pick(("*", "a"))
        self.run.refresh_from_db()
        fields = {"objective": str(len(self.trail)) + orders, "resources": [f"order:{orders.strip('*')}*"]}
        contracts.amend(self.run.pk, self.run.revision, fields, **self.root)
        self.model.orders, self.model.consents, self.model.scopes = orders, {}, {}

    def revoke(self):
        tool = self.pick(("refund", "refund", "tag"))
        leases.revoke(self.desk.lease(tool).pk, **self.root)
        self.model.leases[tool] = []

    def halt(self):
        tool = self.pick(("", "refund", "tag"))
        self.model.halts[halts.halt(agent=self.desk.row, tool=tool, reason="Stop", **self.root)[0].pk] = tool

    def pause(self):
        pausing.pause(self.run.pk, **self.root)
        self.model.stopped = True

    def policy(self, quorum=None, denied=None):
        quorum, denied = (
            quorum or self.pick((1, 2)),
            self.pick((set(), set(), {"refund"})) if denied is None else denied,
        )
        self.world.set_policy(self.desk.agent, **self.document(quorum, denied))
        self.model.quorum, self.model.denied = quorum, denied

    def lose_role(self):
        roles.remove(self.world.reviewer, "reviewer", self.desk.row, **self.root)
        self.model.lose_role("reviewer")

    def mend(self):
        """Take away one obstacle, so that the walk does not stay where nothing can start."""
        model = self.model
        if model.halts:
            halts.lift(halt := min(model.halts), **self.root)
            del model.halts[halt]
        elif model.stopped or self.world.state(self.run) == "blocked: approval_expired":
            resuming.resume(self.run.pk, **self.root)
            model.stopped = False
        elif tool := next((tool for tool, held in model.leases.items() if not held), None):
            leases.issue(self.run.pk, {"tools": [tool], "max_uses": Model.USES, "resources": ["*"]}, **self.root)
            model.leases[tool].append(model.new_lease())
        elif model.denied:
            self.policy(model.quorum, set())
        elif "reviewer" not in model.reviewers:
            roles.grant(self.world.reviewer, "reviewer", self.desk.row, **self.root)
            model.reviewers.add("reviewer")
        elif self.run.reason_code == "tool_out_of_scope":
            self.amend("*")
        elif self.run.reason_code == "lease":
            leases.renew(self.desk.lease(tool := self.pick(("refund", "tag"))).pk, **self.root)
            model.renew(tool)

    def time(self):
        self.world.skip(seconds := self.pick((20, 40, 60, 100)))
        self.model.now += seconds

    def work(self):
        self.world.work()

    def interrupt(self):
        """A stop arrives in the middle of a pass, at the last moment before a start."""

        def watcher(kind, run_id, name):
            if kind == "before_call":
                boundaries.watcher = None
                self.make(self.pick(("revoke", "halt", "pause", "amend", "withdraw", "lose_role")))

        boundaries.watcher = watcher
        try:
            self.propose()
        finally:
            boundaries.watcher = None

    def end(self):
        """By cancelling, or by letting the agent return."""
        if self.random.random() < 0.5:
            self.plan.clear()
            self.desk.ask("last", "get_order", order="a1")
            with suppress(Refusal):
                steps.answer(self.run.pk, "No", **self.root)
                self.work()
        if self.world.state(self.run) != "completed":
            ending.cancel(self.run.pk, **self.root)
        self.model.ended = True
        self.final = self.run.events.count(), Receipt.objects.get(run=self.run).sealed

    def check_it_is_over(self):
        run = self.run
        assert (run.events.count(), Receipt.objects.get(run=run).sealed) == self.final
        assert self.world.state(run) in ("completed", "cancelled") and run.wake_at is None
        assert not run.leases.filter(ended_at=None).exists() and not run.scopes.filter(ended_at=None).exists()
        assert not Approval.objects.filter(run=run, state__in=["pending", "approved"]).exists()


@pytest.mark.sqlite
def test_the_promises_hold_after_every_move(world):
    tally = Counter()
    for seed in range(RUNS):
        walk = Walk(world, seed, tally)
        for move in walk.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=MOVES):
            walk.make(move)
            assert walk.run.effects.filter(attempt__gt=0).count() == len(walk.model.arrived), walk.trail
        walk.end()
        for move in WEIGHTS:
            walk.make(move)
            walk.check_it_is_over()
        seals.verify(walk.run.receipt.document())
    print(tally)
    assert all(tally[kind] for kind in ("lease", "approval", "scope", "edit")), f"The walk is too short: {tally}"
