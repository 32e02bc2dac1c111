"""Where Rienda departs from django-allauth's defaults for local accounts."""

import logging
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.shortcuts import render

from governance.accounts import links
from governance.accounts.actions import people
from runs import keys
from runs.refusals import Refusal

logger = logging.getLogger(__name__)


class AccountAdapter(DefaultAccountAdapter):
    error_messages = DefaultAccountAdapter.error_messages | {
        "username_password_mismatch": "That name and password do not match.",
        "too_many_login_attempts": "Too many attempts have failed. Try again in five minutes.",
        "enter_current_password": "That is not your current password.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def is_ajax(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: User) -> None:
        people.note_sign_in(user)
        super().login(request, user)

    def set_password(self, user: User, password: str) -> None:
        try:
            people.choose_password(user, password)
        except Refusal as refusal:
            page = render(self.request, "account/refused.html", {"cause": str(refusal)}, status=refusal.status)
            raise ImmediateHttpResponse(page) from None

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return "/accounts/"

    def get_reset_password_from_key_url(self, key: str) -> str:
        return links.address(key)

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        try:
            super().send_mail(template_prefix, email, context)
        except OSError as error:
            # An error page would tell a stranger that the address has an account.
            logger.error("A password reset could not be mailed: %s", error)

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """The default includes the Host header, so each spelling of the host would get its own five attempts."""
        return str(User.normalize_username(credentials.get("username") or credentials.get("email") or "")).casefold()


class SecondFactorAdapter(DefaultMFAAdapter):
    def encrypt(self, text: str) -> str:
        return keys.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return keys.decrypt(encrypted_text)

    def get_totp_label(self, user: User) -> str:
        return user.username
