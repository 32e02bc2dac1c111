"""django-allauth's forms in Rienda's words."""

from typing import Any

from allauth.account import forms
from django.contrib.auth.models import User

NEW_PASSWORD = {"password1": "New password", "password2": "New password again"}


class Worded:
    labels: dict[str, str] = {}
    fields: dict[str, Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name, field in self.fields.items():
            field.label = self.labels.get(name, field.label)
            field.help_text = "At least 8 characters, and not a common password." if name == "password1" else ""
            field.widget.attrs.pop("placeholder", None)
        next(iter(self.fields.values())).widget.attrs.update(autofocus=True, autocapitalize="none")


class SignIn(Worded, forms.LoginForm):
    labels = {"login": "Name"}


class ConfirmPassword(Worded, forms.ReauthenticateForm):
    pass


class ChangePassword(Worded, forms.ChangePasswordForm):
    labels = {"oldpassword": "Current password"} | NEW_PASSWORD


class ChoosePassword(Worded, forms.ResetPasswordKeyForm):
    labels = NEW_PASSWORD


class AskForReset(Worded, forms.ResetPasswordForm):
    def clean_email(self) -> str:
        email: str = self.cleaned_data["email"]
        # A password would let someone in whom the identity provider has turned away.
        self.users = list(User.objects.filter(email__iexact=email, is_active=True, provider=None))
        return email
