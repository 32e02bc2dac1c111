"""A person's own security page, and what Rienda adds to django-allauth's views."""

from collections.abc import Callable
from typing import Any

from allauth.account import views as account
from allauth.mfa.models import Authenticator
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from runs import actors
from runs.changes import changing_deployment
from runs.pages.frame import PageRequest, page
from runs.refusals import Forbidden

View = Callable[..., HttpResponse]


class SignIn(account.LoginView):
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        provider = settings.RIENDA_OIDC["name"] if settings.RIENDA_OIDC["issuer"] else ""
        return {**super().get_context_data(**kwargs), "provider": provider}


class AskForReset(account.PasswordResetView):
    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return {**super().get_context_data(**kwargs), "sends_mail": settings.RIENDA_SENDS_MAIL}


@page
def security(request: PageRequest) -> HttpResponse:
    second_factor = Authenticator.objects.filter(user=request.user, type=Authenticator.Type.TOTP).first()
    return render(request, "account/security.html", {"second_factor": second_factor})


def local(view: View, event: str = "") -> Any:
    """Make one of allauth's views a page for people who have a password. `event` records a change of second factor."""

    @page("GET", "POST")
    def serve(request: PageRequest) -> HttpResponse:
        if not request.user.has_usable_password():
            raise Forbidden("no_password", "This is for accounts that sign in with a password, and yours does not.")
        if not event or request.method != "POST":
            return view(request)
        with changing_deployment(actors.person(request.user)) as record:
            before = _factors(request)
            response = view(request)
            if _factors(request) != before:
                record.record(event, person=request.user.username)
        return response

    return serve


def _factors(request: HttpRequest) -> list[tuple[int, Any]]:
    return list(Authenticator.objects.filter(user=request.user).order_by("pk").values_list("pk", "created_at"))
