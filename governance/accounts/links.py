"""Links with which a person chooses a password. One works once, for three days."""

from allauth.account.forms import default_token_generator
from allauth.account.utils import user_pk_to_url_str
from django.conf import settings
from django.contrib.auth.models import User


def for_person(user: User) -> str:
    return address(f"{user_pk_to_url_str(user)}-{default_token_generator.make_token(user)}")


def address(key: str) -> str:
    """From the settings, never from a request's Host header, which the person who asks for a reset chooses."""
    return f"{settings.RIENDA_URL}/accounts/password/reset/key/{key}/"
