"""Judging a soak from the targets' ledger and its own record. What Rienda says of itself is only ever checked."""

import hashlib
import json
from collections import defaultdict

from runs import seals

KINDS = ("duplicated", "lost", "without authority", "stuck", "untrue receipts")


def judge(plan, ledger, record, artifacts):
    """What went wrong, in words, under each of KINDS."""
    requests = defaultdict(list)
    for request in ledger.requests:
        requests[request.order].append(request)
    found = {kind: [] for kind in KINDS}
    found["stuck"] += record.stuck
    for job in plan.jobs:
        receipt = record.receipts.get(job.key)
        stops = [stop for stop in record.stops if stop.job in (None, job.key)]
        for order in job.orders:
            payments = ledger.payments.get(order.name, [])
            if len(payments) > 1:
                found["duplicated"].append(f"{order.name} was paid {len(payments)} times by {order.tool}.")
            if receipt and not payments and order.outcome == "succeeded" and job.key not in record.cancels_sent:
                found["lost"].append(f"{order.name} was never paid.")
            for request in requests[order.name]:
                found["without authority"] += _unauthorised(job, order, request, stops, record)
        if receipt:
            untruths = [*_about_run(job, receipt, ledger, record, stops), *_about_artifacts(receipt, artifacts)]
            for order in job.orders:
                payments = ledger.payments.get(order.name, [])
                untruths += _about_order(order, receipt, payments, requests[order.name], artifacts)
            found["untrue receipts"] += [f"The receipt of {job.key} {untruth}." for untruth in untruths]
    return found


def _unauthorised(job, order, request, stops, record):
    what = f"Attempt {request.attempt} of {order.name}"
    if (request.tool, request.arguments) != (order.tool, order.arguments):
        yield f"{what} is not what was asked for."
    for stop in stops:
        if stop.forbids(request, job.key):
            yield f"{what} started {request.started - stop.since:.3f} s after a {stop.kind} was acknowledged."
    sent, shown = record.consents.get(order.name, (None, None))
    if order.reviewed and (shown != request.arguments or sent > request.started):
        yield f"{what} started with no approval of its arguments."


def _about_run(job, receipt, ledger, record, stops):
    try:
        seals.verify(receipt, record.public_key)
    except seals.BrokenSeal as error:
        yield f"does not verify: {error}"
    acknowledged = {stop.kind for stop in stops}
    may_be_cancelled, must_be = job.key in record.cancels_sent, "cancel" in acknowledged
    if not (may_be_cancelled if receipt["state"] == "cancelled" else receipt["state"] == "completed" and not must_be):
        yield f"says that it is {receipt['state']}"
    if receipt["state"] == "completed":
        paid = {order.name: ledger.payments.get(order.name) for order in job.orders}
        true = {order.name: paid[order.name][0].id if paid[order.name] else order.outcome for order in job.orders}
        if receipt["result"] != true:
            yield "has a result that the ledger contradicts"
    if {effect["name"] for effect in receipt["effects"]} - {order.name for order in job.orders}:
        yield "has an effect that nobody asked for"
    votes = {(each["id"], vote["approves"]) for each in receipt["approvals"] for vote in each["votes"]}
    for approval, _ in set(record.votes.get(job.key, ())) - votes:
        yield f"lacks the acknowledged decision on approval {approval}"
    events = {event["kind"] for event in receipt["events"]}
    for kind, event in (("revoke", "lease.revoked"), ("pause", "run.paused")):
        if kind in acknowledged and event not in events:
            yield f"lacks the acknowledged {kind}"


def _about_order(order, receipt, payments, requests, artifacts):
    effect = next((each for each in receipt["effects"] if each["name"] == order.name), None)
    cancelled = receipt["state"] == "cancelled"
    if effect is None:
        if requests or not cancelled:
            yield f"leaves out {order.name}"
        return
    state, outcomes = effect["state"], {attempt["number"]: attempt["outcome"] for attempt in effect["attempts"]}
    unknown = cancelled and effect["id"] in receipt["unknown"]
    expected = state == order.outcome or (cancelled and state == "withdrawn")
    if not unknown and not (expected and (state == "succeeded") == bool(payments)):
        yield f"says that {order.name} is {state}, and it was paid {len(payments)} times"
    if state == "succeeded" and any(_payment_named(effect, artifacts) != payment.id for payment in payments):
        yield f"names another payment for {order.name}"
    if any(outcomes.get(payment.request.attempt) == "not_applied" for payment in payments):
        yield f"says that the attempt which paid {order.name} did not apply"
    for request in requests:
        if request.attempt not in outcomes or (request.key, request.arguments) != (effect["key"], effect["arguments"]):
            yield f"does not show attempt {request.attempt} of {order.name} as the target received it"


def _payment_named(effect, artifacts):
    """A large result is an artifact, which the receipt names by its hash."""
    if "sha256" in (effect["result"] or {}):
        return json.loads(_content(effect["result"]["sha256"], artifacts) or "{}").get("id")
    return effect["ids"].get("id")


def _about_artifacts(receipt, artifacts):
    for sha256 in {event["data"]["sha256"] for event in receipt["events"] if event["kind"] == "artifact.kept"}:
        if _content(sha256, artifacts) is None:
            yield f"names the artifact {sha256}, which is missing or damaged"


def _content(sha256, artifacts):
    path = artifacts / sha256[:2] / sha256
    content = path.read_bytes() if path.exists() else b""
    return content if hashlib.sha256(content).hexdigest() == sha256 else None
