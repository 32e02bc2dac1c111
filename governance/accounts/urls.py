"""Only the part of django-allauth that Rienda uses: there is no sign-up, and nobody changes their own address."""

from allauth.account import views as account
from allauth.mfa.base import views as mfa
from allauth.mfa.recovery_codes import views as codes
from allauth.mfa.totp import views as totp
from django.urls import include, path, re_path

from governance.accounts import single_sign_on, views
from governance.accounts.views import local

_accounts = [
    path("", views.security, name="mfa_index"),
    path("login/", views.SignIn.as_view(), name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("reauthenticate/", local(account.reauthenticate), name="account_reauthenticate"),
    path("password/change/", local(account.password_change), name="account_change_password"),
    path("password/reset/", views.AskForReset.as_view(), name="account_reset_password"),
    path("password/reset/done/", account.password_reset_done, name="account_reset_password_done"),
    path("password/reset/key/done/", account.password_reset_from_key_done, name="account_reset_password_from_key_done"),
    re_path(
        r"^password/reset/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>.+)/$",
        account.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("2fa/authenticate/", mfa.authenticate, name="mfa_authenticate"),
    path("2fa/reauthenticate/", local(mfa.reauthenticate), name="mfa_reauthenticate"),
    path("2fa/activate/", local(totp.activate_totp, "second_factor.added"), name="mfa_activate_totp"),
    path("2fa/deactivate/", local(totp.deactivate_totp, "second_factor.removed"), name="mfa_deactivate_totp"),
    path("2fa/codes/", local(codes.view_recovery_codes), name="mfa_view_recovery_codes"),
    path(
        "2fa/codes/new/",
        local(codes.generate_recovery_codes, "recovery_codes.replaced"),
        name="mfa_generate_recovery_codes",
    ),
    path("oidc/<provider_id>/login/", single_sign_on.step, {"name": "login"}, name="openid_connect_login"),
    path("oidc/<provider_id>/login/callback/", single_sign_on.step, {"name": "callback"}, "openid_connect_callback"),
]
urlpatterns = [path("accounts/", include(_accounts))]
