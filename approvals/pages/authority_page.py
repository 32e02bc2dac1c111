"""Everything that may act right now, what is in flight, and the halts that hold."""

import re
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.db.models import Count, F, Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.http import HttpResponse

from approvals import halts, leasing
from approvals.models import Lease, Scope
from approvals.pages import flight
from approvals.pages.filters import AgentFilters
from runs import access, clock
from runs.models import Run
from runs.pages.frame import PageRequest, page, polled
from runs.paging import DEFAULT_SIZE, LARGEST_KEY, Page
from runs.refusals import Invalid

SHOW = [("", "Live and lapsed"), ("live", "Live"), ("lapsed", "Lapsed"), ("over", "Revoked or ended")]
WITHIN = [("", "Any time"), ("900", "Within 15 min"), ("3600", "Within 1 h"), ("86400", "Within a day")]


class AuthorityFilters(AgentFilters):
    run = forms.IntegerField(required=False, min_value=1, max_value=LARGEST_KEY)
    expires = forms.TypedChoiceField(required=False, choices=WITHIN, coerce=int, empty_value=None)
    show = forms.ChoiceField(required=False, choices=SHOW)


@page
def authority_page(request: PageRequest) -> HttpResponse:
    user, form, now = request.user, AuthorityFilters(request.GET), clock.now()
    chosen = form.chosen()
    runs = access.runs(user)
    run = access.one(runs.select_related("agent"), pk=chosen["run"]) if chosen["run"] else None
    runs = runs.filter(pk=run.pk) if run else runs
    runs = runs.filter(agent__name=chosen["agent"]) if chosen["agent"] else runs
    tool = {"tool": chosen["tool"]} if chosen["tool"] else {}

    # A run's own page lists what was revoked too, since that is usually why it waits.
    wanted = _wanted(runs, chosen, now, everything=run is not None)
    leases = Lease.objects.filter(wanted)
    if tool:
        leases = leasing.for_tool(leases, chosen["tool"])
    scopes = Scope.objects.filter(wanted, **tool)
    if chosen["show"] == "live":
        leases = leases.filter(Q(max_uses=None) | Q(uses__lt=F("max_uses")))
    elif not chosen["show"] and run is None:
        # A lapsed lease can come back. A lapsed scope cannot.
        scopes = scopes.filter(expires_at__gt=now)

    shown: dict[str, Any] = {
        "leases": _page(request, "cursor", leases.select_related("issuer"), Cast("tools", TextField()), now),
        "scopes": _page(request, "scopes", scopes, "tool", now),
        "agents": list(
            leases.values(name=F("run__agent__name"))
            .annotate(leases=Count("pk"), runs=Count("run_id", distinct=True))
            .order_by("name")
        ),
        "flying": flight.listed(run__in=runs, **tool),
        "halts": halts.holding_for(user),
    }
    _mark_barred(shown["leases"].items)
    listed = [*shown["leases"].items, *shown["scopes"].items]
    version = (
        [(row.pk, row.shown_as, row.uses, row.expires_at) for row in listed],
        [(effect.pk, effect.state) for effect in shown["flying"]],
        [halt.pk for halt in shown["halts"]],
        shown["agents"],
        run and run.state,
    )

    def context() -> dict[str, Any]:
        form.offer(user)
        ids = {row.run_id for row in listed} | ({run.pk} if run else set())
        return (
            shown | _powers(user, ids) | {"form": form, "run": run, "chosen": chosen, "filtered": any(chosen.values())}
        )

    return polled(request, "approvals/authority.html", context, version=version, every=2)


def _wanted(runs: QuerySet[Run], chosen: dict[str, Any], now: datetime, *, everything: bool) -> Q:
    held = Q(ended_at=None, run__in=runs.filter(finished_at=None).exclude(state="cancelling"))
    wanted = {
        "": Q(run__in=runs) if everything else held,
        "live": held & Q(expires_at__gt=now),
        "lapsed": held & Q(expires_at__lte=now),
        "over": Q(run__in=runs, ended_at__isnull=False),
    }[chosen["show"]]
    if chosen["expires"]:
        wanted &= Q(expires_at__gt=now, expires_at__lte=now + timedelta(seconds=chosen["expires"]))
    return wanted


def _page(request: PageRequest, name: str, rows: QuerySet[Any], tool: str | Cast, now: datetime) -> Page[Any]:
    """By agent, tool and expiry. Renewals reorder that, so a place in it is a plain offset."""
    cursor = request.GET.get(name) or "0"
    if not re.fullmatch("[0-9]{1,9}", cursor):
        raise Invalid("invalid_cursor", "That cursor did not come from this list.", name)
    start = int(cursor)
    about = {"agent_name": F("run__agent__name"), "run_state": F("run__state")}
    ordered = rows.annotate(**about).order_by("agent_name", tool, "expires_at", "pk")
    found = list(ordered[start : start + DEFAULT_SIZE + 1])
    for row in found:
        row.shown_as = "ended" if row.run_state == "cancelling" and not row.ended_at else row.standing(now)
    return Page(found[:DEFAULT_SIZE], str(start + DEFAULT_SIZE) if len(found) > DEFAULT_SIZE else None)


def _mark_barred(leases: list[Any]) -> None:
    """A lease for several tools stays live when a revoke has barred only some of them."""
    revoked = list(Lease.objects.filter(run__in={lease.run_id for lease in leases}, revoked_position__isnull=False))
    for lease in leases:
        others = [other for other in revoked if other.run_id == lease.run_id]
        lease.barred = leasing.barred_tools(lease, others)


def _powers(user: User, run_ids: set[int]) -> dict[str, Any]:
    def among(*roles: str) -> set[int]:
        return set(access.runs(user, *roles).filter(pk__in=run_ids).values_list("pk", flat=True))

    return {
        "admin_of_runs": among("admin"),
        "may_withdraw": among("admin", "reviewer"),
        "admin_of_agents": set(access.agents(user, "admin").values_list("name", flat=True)),
    }
