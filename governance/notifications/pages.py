"""A person's choices, and for admins of everything the destinations, escalation and the delivery log."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Max, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from governance.notifications import actions, kinds
from governance.notifications.audience import preference_of
from governance.notifications.forms import DestinationForm, EscalationForm, LogFilter, PreferenceForm
from governance.notifications.models import EMAIL, Delivery, Destination, Escalation
from governance.notifications.wording import label_of
from runs import access
from runs.actors import person
from runs.models import Agent
from runs.pages.frame import PageRequest, act, page, polled, posted
from runs.paging import paginate

LATEST = 10


@page("GET", "POST")
def preferences(request: PageRequest) -> HttpResponse:
    user, chosen = request.user, preference_of(request.user)
    initial = {
        "kinds": [kind for kind in kinds.CHOICES if kind not in chosen.declined],
        "by_email": chosen.by_email,
        "muted": chosen.muted_agents,
    }
    form = PreferenceForm(user, posted(request), initial=initial)

    def show() -> HttpResponse:
        visible = Q(message__run=None) | Q(message__run__in=access.runs(user))
        own = Delivery.objects.filter(Q(user=user) | Q(destination__person=user), visible).exclude(state="skipped")
        context = {
            "form": form,
            "sends_mail": settings.RIENDA_SENDS_MAIL,
            "destinations": Destination.objects.filter(person=user, enabled=True).order_by("name"),
        }
        return _with_log(request, "preferences", _latest(own), context)

    def save() -> None:
        actions.choose(actor=person(user), **form.cleaned_data)

    if not form.is_bound:
        return show()
    return act(request, save, to="/notifications", done="Saved.", form=form, show=show)


@page("POST")
def test_email(request: PageRequest) -> HttpResponse:
    actor = person(request.user)
    return act(request, lambda: actions.send_test_email(actor=actor), to="/notifications", done="A test is queued.")


@page
def destinations(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    tried = Delivery.objects.filter(attempts__gt=0).exclude(state__in=["skipped", "sending"])
    latest = Delivery.objects.filter(pk__in=tried.values("lane").annotate(last=Max("pk")).values("last"))
    by_lane = {delivery.lane: delivery for delivery in latest}
    names = dict(Agent.objects.values_list("pk", "name"))
    rows = [
        {"it": one, "last": by_lane.get(one.lane), "agents": [names[pk] for pk in one.agents if pk in names]}
        for one in Destination.objects.select_related("person").order_by("name")
    ]
    context = {"rows": rows, "sends_mail": settings.RIENDA_SENDS_MAIL, "last_mail": by_lane.get(EMAIL)}
    return render(request, "notifications/destinations.html", context)


@page("GET", "POST")
def new_destination(request: PageRequest, channel: str) -> HttpResponse:
    access.require(request.user, None, "admin")
    form = DestinationForm(channel, posted(request))

    def show() -> HttpResponse:
        return render(request, "notifications/new.html", {"form": form, "channel": channel})

    def add() -> tuple[Destination, str]:
        return actions.add_destination(actor=person(request.user), channel=channel, **form.cleaned_data)

    return _revealing(request, add, form=form, show=show) if form.is_bound else show()


@page("GET", "POST")
def destination(request: PageRequest, id: int) -> HttpResponse:
    found = _destination(request, id)
    form = DestinationForm(found.channel, posted(request), existing=found)

    def show() -> HttpResponse:
        return _with_log(request, "destination", _latest(found.deliveries.all()), {"form": form, "destination": found})

    def change() -> None:
        actions.change_destination(id, actor=person(request.user), **form.cleaned_data)

    if not form.is_bound:
        return show()
    return act(request, change, to=found.get_absolute_url(), done="Saved.", form=form, show=show)


@page("POST")
def test_destination(request: PageRequest, id: int) -> HttpResponse:
    actor, back = person(request.user), f"/destinations/{id}"
    return act(request, lambda: actions.send_test(id, actor=actor), to=back, done="A test is queued.")


@page("POST")
def replace_secret(request: PageRequest, id: int) -> HttpResponse:
    found = _destination(request, id)
    return _revealing(request, lambda: (found, actions.replace_secret(id, actor=person(request.user))))


@page("POST")
def remove_destination(request: PageRequest, id: int) -> HttpResponse:
    actor = person(request.user)
    return act(request, lambda: actions.remove_destination(id, actor=actor), to="/destinations", done="Removed.")


@page
def log(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    form = LogFilter(request.GET)
    form.is_valid()
    lookups = {"to": "to__icontains", "state": "state", "run": "message__run"}
    found = Delivery.objects.filter(**{lookups[name]: value for name, value in form.cleaned_data.items() if value})
    shown = paginate(found.select_related("message"), request.GET.get("cursor"))
    return _with_log(request, "log", shown.items, {"form": form, "page": shown})


@page("POST")
def retry(request: PageRequest, id: int) -> HttpResponse:
    actor = person(request.user)
    return act(request, lambda: actions.retry_delivery(id, actor=actor), to="/destinations/log", done="Queued again.")


@page("GET", "POST")
def escalation(request: PageRequest) -> HttpResponse:
    access.require(request.user, None, "admin")
    form = EscalationForm(posted(request))

    def show() -> HttpResponse:
        rules = list(Escalation.objects.select_related("agent", "group").order_by("pk"))
        others = list(Agent.objects.exclude(pk__in=[rule.agent_id for rule in rules if rule.agent_id]).order_by("name"))
        rows = [{"it": rule, "powerless": _powerless(rule, [rule.agent] if rule.agent else others)} for rule in rules]
        return render(request, "notifications/escalation.html", {"form": form, "rows": rows})

    def save() -> None:
        actions.set_escalation(actor=person(request.user), **form.cleaned_data)

    if not form.is_bound:
        return show()
    return act(request, save, to="/destinations/escalation", done="Saved.", form=form, show=show)


@page("POST")
def remove_escalation(request: PageRequest, id: int) -> HttpResponse:
    actor, back = person(request.user), "/destinations/escalation"
    return act(request, lambda: actions.remove_escalation(id, actor=actor), to=back, done="Removed.")


def _destination(request: PageRequest, id: int) -> Destination:
    access.require(request.user, None, "admin")
    return access.one(Destination.objects.all(), pk=id)


def _powerless(rule: Escalation, agents: list[Agent]) -> list[str]:
    """The agents whose requests no member of the group could decide."""
    return [agent.name for agent in agents if not access.holders(agent, "reviewer").filter(groups=rule.group).exists()]


def _latest(deliveries: QuerySet[Delivery]) -> list[Delivery]:
    return list(deliveries.select_related("message").order_by("-pk")[:LATEST])


def _with_log(request: PageRequest, name: str, deliveries: list[Delivery], context: dict[str, Any]) -> HttpResponse:
    version = [(delivery.pk, delivery.state, delivery.attempts) for delivery in deliveries]
    labelled = [(delivery, label_of(delivery.message)) for delivery in deliveries]
    return polled(request, f"notifications/{name}.html", context | {"deliveries": labelled}, version=version, every=2)


def _revealing(request: PageRequest, action: Callable[[], tuple[Destination, str]], **options: Any) -> HttpResponse:
    """Act, and show a new signing secret in the reply itself. Across a redirect it would have to be stored."""
    context: dict[str, Any] = {}

    def acting() -> str:
        context["destination"], context["secret"] = action()
        return str(context["destination"].get_absolute_url())

    response = act(request, acting, to=str, **options)
    if context.get("secret"):
        return render(request, "notifications/secret.html", context)
    if context:
        messages.success(request, "Added. Send a test to see that it arrives.")
    return response
