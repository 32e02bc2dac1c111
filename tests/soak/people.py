"""An owner, a reviewer and an admin, who take turns and use only the HTTP API and the targets' books."""

import re
import time
from collections import deque

from tests.soak.client import PATIENCE_SECONDS
from tests.soak.plan import SETTLE_SECONDS, TOOLS
from tests.soak.record import Record, Stop

WHY = {"reason": "The soak's dice said so."}


class People:
    def __init__(self, plan, client, targets, faults):
        self.plan, self.client, self.targets, self.faults = plan, client, targets, faults
        self.record = Record(client.ask("admin", "/keys")["current"])
        self._dice = plan.dice("people")
        self._to_start = deque(plan.jobs)
        self._halts = deque(plan.spread([self._dice.choice([None, *TOOLS]) for _ in range(plan.form.halts)]))
        self._live = {}
        self._stopped, self._denied = set(), set()
        # Stops that are in force, each with the time at which to end it: by run, or under None the halt.
        self._holding = {}
        self._doubted_since = {}
        self._in_doubt = []

    def work(self, tell):
        """Until every run has its receipt and no effect is in doubt, or nothing has moved for too long."""
        progress, moved, looked = None, 0, 0
        while self._to_start or self._live or self._in_doubt:
            began = time.monotonic()
            if progress != (progress := (self.targets.ledger.paid, len(self.record.receipts))):
                moved = began
            elif began - moved > PATIENCE_SECONDS:
                return self._give_up()
            for duty in (self._start_runs, self._review, self._stop_runs, self._halt, self._collect_receipts):
                self.faults.begin_due()
                duty()
            if began - looked > 1.5 or not self._live:
                looked = began
                tell(self.targets.ledger.paid, self.faults.done.total())
                self._resolve()
                self._unblock()
            time.sleep(max(began + 0.4 - time.monotonic(), 0))

    def _start_runs(self):
        while self._to_start and len(self._live) < self.plan.form.live_runs:
            if len(self._to_start) == 1 and (self._halts or not self.faults.over):
                return
            job = self._to_start.popleft()
            orders = [{"tool": order.tool, "arguments": order.arguments} for order in job.orders]
            body = {"agent": "payer", "objective": "Pay these orders", "key": job.key}
            run = self.client.ask(
                "owner", "/runs", body | {"input": {"orders": orders, "side_by_side": job.side_by_side}}
            )
            self._live[run["id"]] = job

    def _review(self):
        for approval in self.client.items("reviewer", "/approvals?state=pending"):
            self.faults.begin_due()
            order, job = self.plan.orders[approval["name"]], self._live[approval["run"]]
            if job.stop == "revoke_then_approve" and job not in self._stopped:
                self._stop(approval["run"], "revoke")
            if order.denied:
                verb, body = "deny", WHY
                self._denied.add(order.name)
            else:
                verb, body = "approve", {"review_digest": approval["review_digest"]}
                self.record.consents.setdefault(order.name, (time.monotonic(), approval["arguments"]))
            if self.client.ask("reviewer", f"/approvals/{approval['id']}/{verb}", body, unless=[409]):
                self.record.votes.setdefault(job.key, []).append((approval["id"], not order.denied))
                self.record.actions[verb] += 1

    def _stop_runs(self):
        for run, job in self._live.items():
            due = job.stop in ("revoke", "pause", "cancel") and self._orders_over(job) >= job.stop_after
            if due and job not in self._stopped:
                self._stop(run, job.stop)
            elif job.stop == "pause" and self._release(run):
                self.client.ask("owner", f"/runs/{run}/resume", WHY, unless=[409])

    def _stop(self, run, verb):
        job = self._live[run]
        self._stopped.add(job)
        if verb == "cancel":
            self.record.cancels_sent.add(job.key)
        # Refused if the run has ended, or if an earlier try went through and its answer was lost.
        reply = self.client.ask("admin" if verb == "revoke" else "owner", f"/runs/{run}/{verb}", WHY, unless=[409])
        self._hold(run, reply, verb, job=job.key)

    def _halt(self):
        if self._release(None):
            # A try whose answer was lost may have placed one too.
            for halt in self.client.items("admin", "/halts?state=holding"):
                self.client.ask("admin", f"/halts/{halt['id']}/lift", WHY, unless=[409])
        if None not in self._holding and self._halts and self._halts[0][0] <= self.targets.ledger.paid:
            _, tool = self._halts.popleft()
            self._hold(None, self.client.ask("admin", "/halts", WHY | {"tool": tool}), "halt", tool=tool)

    def _hold(self, run, reply, kind, **covered):
        stop = Stop(kind, {each["key"]: each["attempt"] for each in reply["in_flight"]} if reply else {}, **covered)
        self._holding[run] = stop, stop.since + self._dice.uniform(0.2, 1.5)
        if reply:
            self.record.stops.append(stop)
            self.record.actions[kind] += 1

    def _release(self, run):
        """Whether it is time to end its stop, which the caller then does."""
        if run not in self._holding or self._holding[run][1] > time.monotonic():
            return False
        self._holding.pop(run)[0].until = time.monotonic()
        return True

    def _resolve(self):
        self._in_doubt = self.client.items("owner", "/effects?state=uncertain")
        for effect in self._in_doubt:
            if not effect["reason"] or "resolve" not in effect["reason"]["actions"]:
                continue
            since = self._doubted_since.setdefault((effect["id"], effect["attempt"]), time.monotonic())
            # The clock is read before the books: no entry means "not paid" only if no request could still land.
            settled = time.monotonic() - since > SETTLE_SECONDS
            if payment := self.targets.paid_for(effect["name"]):
                finding = {"outcome": "applied", "result": {"id": payment.id}}
            elif settled:
                finding = {"outcome": "not_applied"}
            else:
                continue
            body = finding | {"attempt": effect["attempt"]}
            if self.client.ask("owner", f"/effects/{effect['id']}/resolve", body, unless=[409]):
                self.record.actions[f"resolve ({effect['tool'].removesuffix('_reviewed')})"] += 1

    def _unblock(self):
        """Only by what a run's reason offers, and never a run that just waits: that would hide a lost wake-up."""
        for run in self.client.items("admin", "/runs?state=waiting&reason=lease"):
            if "issue" in run["reason"]["actions"] and self._release(run["id"]):
                self.client.ask("admin", f"/runs/{run['id']}/leases", WHY | {"tools": TOOLS}, unless=[409])
        for run in self.client.items("owner", "/runs?state=blocked"):
            reason = run["reason"]
            if "resume" in reason["actions"] and self.client.ask(
                "owner", f"/runs/{run['id']}/resume", WHY, unless=[409]
            ):
                gist = re.sub(r"job\d+-\d+|tally:\d+", "…", reason["detail"])[:100]
                self.record.actions[f"resume ({reason['code']}: {gist})"] += 1

    def _collect_receipts(self):
        """Of the runs that should be ending, and of one other, which may have ended too soon."""
        other = self._dice.choice([None, *self._live])
        for run, job in list(self._live.items()):
            due = run == other or job.key in self.record.cancels_sent or self._orders_over(job) == len(job.orders)
            if due and (receipt := self.client.ask("owner", f"/runs/{run}/receipt", unless=[404])):
                self.record.receipts[job.key] = receipt
                del self._live[run]

    def _orders_over(self, job):
        ledger = self.targets.ledger
        endings = (ledger.payments, ledger.refused, self._denied)
        return sum(any(order.name in ending for ending in endings) for order in job.orders)

    def _give_up(self):
        stuck = self.record.stuck
        for run in [self.client.ask("owner", f"/runs/{run}") for run in self._live]:
            stuck.append(f"Run {run['id']} ({run['key']}) is {run['state']}: {run['reason']}")
        stuck += [f"The effect {each['name']} is uncertain: {each['reason']}" for each in self._in_doubt]
        stuck += [f"{job.key} was never started." for job in self._to_start]
