"""Which lease covers an effect, and which tools a revoke has barred."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal

from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Cast, StrIndex

from approvals.models import Lease
from approvals.policy import Policy
from runs import resources, rows
from runs.access import Holders
from runs.models import Effect, Run


@dataclass(frozen=True)
class Cover:
    """`status` is "live"; "renewable", by itself; "lapsed", until a person renews it; or "none"."""

    status: Literal["live", "renewable", "lapsed", "none"]
    lease: Lease | None = None
    why: str = ""
    counted: bool = False


def barred_since(leases: list[Lease], tool: str) -> int:
    """The event that last revoked a lease for the tool. No lease from before it serves for that tool."""
    return max((lease.revoked_position or 0 for lease in leases if tool in lease.tools), default=0)


def barred_tools(lease: Lease, leases: list[Lease]) -> list[str]:
    """Those of its tools that a later revoke has barred. `leases` are its run's."""
    return [tool for tool in lease.tools if lease.position < barred_since(leases, tool)]


def for_tool(leases: QuerySet[Lease], tool: str) -> QuerySet[Lease]:
    # SQLite's LIKE would ignore case.
    place = StrIndex(Cast("tools", TextField()), Value(json.dumps(tool, ensure_ascii=False)))
    return leases.alias(place=place).filter(place__gt=0)


def cover(run: Run, effect: Effect, risk: str, policy: Policy, now: datetime, holders: Holders) -> Cover:
    """It queries the run's leases and the effect's uses, unless they were prefetched."""
    prefetched = "leases" in getattr(run, "_prefetched_objects_cache", ())
    held = run.leases.all() if prefetched else rows.select(Lease, "run_id = %s", run.pk)
    leases = sorted((lease for lease in held if effect.tool in lease.tools), key=lambda lease: -lease.pk)
    if not leases:
        return Cover("none", why=f"The run has no lease for {effect.tool}.")
    bar = barred_since(leases, effect.tool)
    counted = {use.lease_id for use in effect.uses.all()} if effect.attempt else set()
    found = []
    for lease in leases:
        used = lease.pk in counted
        if lease.position < bar:
            found.append(Cover("none", lease, f"The lease for {effect.tool} was revoked. An admin can issue another."))
        elif why := _unfit(lease, effect, policy, holders, used):
            found.append(Cover("none", lease, why))
        elif lease.expires_at > now and (lease.renewer_id is None or holders.has(lease.renewer_id, lease.renewer_role)):
            found.append(Cover("live", lease, counted=used))
        elif lease.expires_at <= now and risk == "low" and _renews_itself(lease, run, effect.tool, policy, now):
            found.append(Cover("renewable", lease, counted=used))
        else:
            found.append(Cover("lapsed", lease, f"The lease for {effect.tool} has lapsed.", used))
    return min(found, key=lambda each: (("live", "renewable", "lapsed", "none").index(each.status), not each.counted))


def ceiling(lease: Lease, tool: str, policy: Policy) -> datetime:
    return lease.vouched_at + timedelta(seconds=policy.lease_terms(tool).ceiling_seconds)


def _renews_itself(lease: Lease, run: Run, tool: str, policy: Policy, now: datetime) -> bool:
    return run.progress_count > lease.progress_count and now < ceiling(lease, tool, policy)


def _unfit(lease: Lease, effect: Effect, policy: Policy, holders: Holders, counted: bool) -> str | None:
    name = f"The lease for {effect.tool}"
    if lease.ended_at is not None:
        return f"{name} has ended. {lease.ended_why}"
    if not holders.has(lease.issuer_id, lease.issuer_role):
        return f"{name} was issued by someone who no longer holds the {lease.issuer_role} role."
    if not resources.covered(lease.resources, effect.resources):
        return f"{name} does not cover {', '.join(effect.resources[:3]) or 'an effect that names no resource'}."
    if counted:
        return None
    uses: list[int | None] = [lease.max_uses]
    amounts: list[tuple[Decimal | None, str]] = [(lease.max_amount, lease.currency)]
    if lease.issuer_role == "owner":
        # It follows from the policy, so a policy that has tightened since binds it too.
        terms = policy.lease_terms(effect.tool)
        uses.append(terms.max_uses)
        amounts.append((terms.max_amount, terms.currency.upper() or lease.currency))
    for most in uses:
        if most is not None and lease.uses >= most:
            return f"{name} allows {most} uses, and all are spent."
    for total, currency in amounts:
        if total is None:
            continue
        if effect.amount is None:
            return f"{name} limits the amount, and this effect has none that can be counted."
        # What it has used is counted in its own currency, even if the policy has named another since.
        for needed in ([currency] if currency else []) + ([lease.currency] if lease.currency or lease.uses else []):
            if needed != effect.currency:
                return f"{name} is in {needed or 'no currency'}, not {effect.currency or 'no currency'}."
        if lease.amount_used + effect.amount > total:
            left = max(total - lease.amount_used, Decimal(0))
            return f"{name} has {left:f} of {total:f} left, less than this effect's amount."
    return None
