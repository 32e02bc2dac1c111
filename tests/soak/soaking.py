"""One soak from start to finish, and its report."""

import time
from collections import Counter
from dataclasses import dataclass

from tests.soak import verdict
from tests.soak.client import Client
from tests.soak.faults import Faults
from tests.soak.people import People
from tests.soak.stack import Stack
from tests.soak.targets import Targets

SHOWN = 5


@dataclass(frozen=True)
class Report:
    findings: dict[str, list[str]]
    # Under each heading, how often each thing happened.
    counts: dict[str, Counter]
    disk: str
    seconds: float

    @property
    def passed(self):
        return not any(self.findings.values())

    def __str__(self):
        lines = [f"The artifact disk was {self.disk}."]
        for heading, counts in self.counts.items():
            lines += [heading, *(f"{count:>8,}  {name}" for name, count in sorted(counts.items()))]
        lines.append("Verdict")
        for kind, found in self.findings.items():
            lines += [f"{len(found):>8,}  {kind}", *(f"{'':12}{each}" for each in found[:SHOWN])]
        return "\n".join([*lines, f"{'Passed' if self.passed else 'FAILED'} in {self.seconds:.0f} s."])


def soak(plan, folder, *, broken=(), template=None, tell=lambda payments, faults: None):
    """`folder` gets the home and each process's log. `broken` names guards for the agent's file to disable."""
    began = time.monotonic()
    with Targets(plan) as targets:
        environment = {"SOAK_TARGETS_PORT": str(targets.server_address[1]), "SOAK_BREAK": ",".join(broken)}
        with Stack(plan.form, folder, template=template, **environment) as stack:
            stack.start()
            with Faults(plan, stack, targets) as faults, Client(stack.url, stack.tokens) as client:
                people = People(plan, client, targets, faults)
                people.work(tell)
            targets.drain()
            ledger, record = targets.ledger, people.record
            findings = verdict.judge(plan, ledger, record, stack.home / "artifacts")
    payments = [payment for made in ledger.payments.values() for payment in made]
    events = Counter(event["kind"] for receipt in record.receipts.values() for event in receipt["events"])
    logged = sum(log.read_text().count("Traceback (most recent call last)") for log in folder.glob("*.log"))
    counts = {
        "Payments": Counter(payment.request.tool.removesuffix("_reviewed") for payment in payments),
        "Runs": Counter(receipt["state"] for receipt in record.receipts.values()),
        "Faults": faults.done,
        "People": record.actions,
        "Events": Counter({kind: events[kind] for kind in ("run.recovered", "effect.uncertain", "effect.late_reply")}),
        "Also": stack.exits
        + Counter({f"API requests with {what}": count for what, count in client.failures.items()})
        + Counter({"requests dropped for outliving settle": ledger.too_old, "tracebacks in the logs": logged}),
    }
    return Report(findings, counts, stack.disk.name, time.monotonic() - began)
