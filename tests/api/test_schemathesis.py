"""schemathesis, seeded, over every route: no 5xx, and no reply that the schema does not describe.

FUZZ_EXAMPLES=100 FUZZ_SEED=2 searches further.
"""

import os
import random
from collections import Counter

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from hypothesis import Phase, given, seed, settings
from hypothesis.internal.conjecture import providers
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from approvals.actions import halts
from approvals.models import Approval, Halt, Lease, Scope
from runs.models import Agent, Artifact, Effect, Run
from tests.support.api import ok
from tests.support.properties import seeded
from tests.support.shop import Shop, lose_reply

EXAMPLES, SEED = int(os.environ.get("FUZZ_EXAMPLES", 4)), int(os.environ.get("FUZZ_SEED", 1))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
ROWS = {"runs": Run, "effects": Effect, "approvals": Approval, "leases": Lease, "scopes": Scope, "halts": Halt}
ROWS |= {"artifacts": Artifact}
ENDINGS = ("/cancel", "/fail", "/revoke", "/complete", "/give_up")


def furnish(world, api):
    """Runs that are finished, waiting and blocked, so that requests get past "not found"."""
    shop = Shop(look_up=False)

    @shop.with_tools
    def refunds(run, orders: list[str] = ("9",)):
        run.artifact("notes.txt", "Notes")
        return shop.agent.function(run, orders)

    world.approve(world.start(refunds, {"orders": ["1"]}), scope={"count": 1, "seconds": 60})
    shop.script = [lose_reply]
    world.approve(world.start(refunds, {"orders": ["2"]}))
    for order in "345":
        run = world.start(refunds, {"orders": [order]})
    halts.halt(agent=run.agent, tool="get_order", reason="For now", **world.by(world.root))

    tools = [{"name": "note", "schema": {"type": "object"}, "risk": "low"}]
    ok(api(world.root).put("/agents/outside", {"tools": tools}), 201)
    outside = api(Agent.objects.get(name="outside"))
    for number in range(3):
        run = ok(outside.post("/runs", {"agent": "outside"}), 201)
        effect = ok(outside.post(f"/runs/{run['id']}/effects", {"name": "first", "tool": "note"}), 201)
        if number:
            ok(outside.post(f"/effects/{effect['id']}/start"))
    return outside


def aim(case, agent, world, chance):
    """Most of the time, put what exists in place of the ids, names and digests that were made up."""
    subject, path = case.path.split("/")[3], case.path_parameters or {}
    if chance.random() < 0.15:
        return
    if "id" in path and subject in ROWS:
        rows = ROWS[subject].objects.filter(**{f"{'run__' * (subject not in ('runs', 'halts'))}agent__name": agent})
        path["id"] = chance.choice(rows.order_by("pk").values_list("pk", flat=True)[:6])
    if "name" in path:
        path["name"] = agent
    if isinstance(case.body, dict):
        known = {"agent": agent, "revision": 1, "attempt": 1, "tool": "note" if agent == "outside" else "refund"}
        known |= {"kind": "custom"}
        if subject == "approvals" and "review_digest" in case.body:
            known["review_digest"] = world.digest(Approval(pk=path["id"]))
        case.body |= {name: value for name, value in known.items() if name in case.body}


@pytest.mark.timeout(100 * EXAMPLES)
def test_no_request_gets_a_server_error_or_a_reply_outside_the_schema(world, api, db, monkeypatch):
    # Hypothesis would also try constants from whichever of our modules happen to be loaded.
    monkeypatch.setattr(providers, "_get_local_constants", providers.Constants)
    monkeypatch.setattr(providers, "CONSTANTS_CACHE", {})
    outside, root, chance, statuses = furnish(world, api), api(world.root), random.Random(SEED), Counter()
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", WSGIHandler())
    schema.config.generation.update(with_security_parameters=False)
    operations = [found.ok() for found in schema.get_all_operations()]
    # What ends things comes last, so that the rest still finds them alive.
    operations.sort(key=lambda each: ("/tokens/" in each.path, each.path.endswith(ENDINGS)))

    def fuzz(operation, mode):
        external = "External agents" in operation.tags
        usual, other = (outside, root) if external and operation.method.upper() != "PUT" else (root, outside)

        @seed(f"{SEED} {db.vendor} {operation.label}")
        @settings(seeded, derandomize=False, max_examples=EXAMPLES, phases=[Phase.generate])
        @given(operation.as_strategy(mode))
        def check(case):
            aim(case, "outside" if external else "refunds", world, chance)
            reply = case.call(headers={"Authorization": f"Bearer {(usual if chance.random() < 0.9 else other).secret}"})
            statuses[reply.status_code] += 1
            case.validate_response(reply, checks=CHECKS)

        check()

    for operation in operations:
        fuzz(operation, GenerationMode.POSITIVE)
        if operation.body:
            fuzz(operation, GenerationMode.NEGATIVE)
    world.work()
    print(len(operations), "operations:", statuses)
    assert statuses[200] > len(operations) and statuses[201] and statuses[409] and statuses[422], statuses
