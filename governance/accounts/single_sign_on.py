"""Signing in through the OpenID Connect provider. django-allauth speaks the protocol; `vouching` decides the rest."""

import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from governance.accounts import claims
from governance.accounts.actions import vouching
from runs.refusals import Refusal

logger = logging.getLogger(__name__)


class ProviderAdapter(DefaultSocialAccountAdapter):
    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        said = sociallogin.account.extra_data
        try:
            found = claims.read(said.get("id_token", {}), said.get("userinfo", {}))
            sociallogin.user = vouching.sign_in(found, sociallogin.token.token_secret)
        except Refusal as refusal:
            raise ImmediateHttpResponse(_refused(request, str(refusal), 403)) from None
        # Never "connect", which would tie the identity to whoever is signed in.
        sociallogin.state["process"] = "login"

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        cause = details.get("exception") or request.GET.get("error") or "its state is unknown or was used already"
        logger.warning("A single sign-on did not finish: %r", cause)
        raise ImmediateHttpResponse(_refused(request, "The sign-in was cancelled, refused or took too long.", 401))


def step(request: HttpRequest, provider_id: str, name: str) -> HttpResponse:
    if not settings.RIENDA_OIDC["issuer"]:
        raise Http404
    # Imported here, since they slow the start of every process and most deployments never use them.
    import requests
    from allauth.socialaccount.providers.openid_connect import views

    try:
        response: HttpResponse = getattr(views, name)(request, provider_id)
    except requests.RequestException as error:
        logger.error("The identity provider cannot be reached: %s", error)
        return _refused(request, "The identity provider is not answering. Try again in a moment.", 503)
    return response


def _refused(request: HttpRequest, cause: str, status: int) -> HttpResponse:
    return render(request, "account/refused.html", {"cause": cause}, status=status)
