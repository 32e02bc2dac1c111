"""The short forms of the soak, and that it fails when a guard is broken."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.soak.plan import FORMS, Plan
from tests.soak.soaking import soak

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize(("name", "database"), [("short", "postgresql"), ("short-embedded", "sqlite")])
def test_the_short_soak_passes(name, database, request, tmp_path):
    form = FORMS[name]
    report = soak(Plan(form, 1), tmp_path, template=request.getfixturevalue(f"{database}_template"))
    assert report.passed, str(report)
    assert report.counts["Payments"].total() >= form.effects
    assert report.counts["Faults"] == Counter(form.faults)


def test_it_fails_when_look_ups_and_leases_are_ignored(sqlite_template, tmp_path):
    plan = Plan(replace(FORMS["short-embedded"], effects=1, orders_per_run=4, faults={}, halts=0), 1)
    (job,) = plan.jobs
    job.stop = "revoke_then_approve"
    scripted = [("searchable", "lose_reply")] * 3 + [("deduplicating_reviewed", "")]
    job.orders = [
        replace(order, tool=tool, trouble=trouble, denied=False)
        for order, (tool, trouble) in zip(job.orders, scripted, strict=True)
    ]
    report = soak(plan, tmp_path, broken=["reconciliation", "leases"], template=sqlite_template)
    assert not report.passed
    assert any("times by searchable" in each for each in report.findings["duplicated"]), str(report)
    assert any("after a revoke" in each for each in report.findings["without authority"]), str(report)


def test_a_seed_gives_one_plan_and_the_full_one_is_as_large_as_the_docs_say():
    form = FORMS["full"]
    plan = Plan(form, 1)
    assert plan.orders == Plan(form, 1).orders != Plan(form, 2).orders
    assert sum(job.promised for job in plan.jobs) >= 10_000
    assert sum(count for kind, count in form.faults.items() if kind.startswith("kill")) >= 200
