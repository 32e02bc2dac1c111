"""Settings for signing in. governance.settings imports them all."""

from typing import Any

from governance import config

_config = config.current()

SIGN_IN_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    *(["allauth.socialaccount.providers.openid_connect"] if _config.oidc_issuer else []),
]
SIGN_IN_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]

AUTHENTICATION_BACKENDS = [
    "governance.accounts.backends.SignInBackend",
    "guardian.backends.ObjectPermissionBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "/accounts/login/"
LOGIN_REDIRECT_URL = "/"

ACCOUNT_ADAPTER = "governance.accounts.adapters.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"username"}
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_SUBJECT_PREFIX = ""
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_FORMS = {
    "login": "governance.accounts.forms.SignIn",
    "reauthenticate": "governance.accounts.forms.ConfirmPassword",
    "change_password": "governance.accounts.forms.ChangePassword",
    "reset_password": "governance.accounts.forms.AskForReset",
    "reset_password_from_key": "governance.accounts.forms.ChoosePassword",
}
MFA_ADAPTER = "governance.accounts.adapters.SecondFactorAdapter"
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = "Rienda"
# A code typed just as it changes still works.
MFA_TOTP_TOLERANCE = 1
# Addresses come from admins, not from sign-up, so there is nobody for verification to keep out.
MFA_ALLOW_UNVERIFIED_EMAIL = True

_issuer = _config.oidc_issuer or ""
RIENDA_OIDC: dict[str, Any] = {
    "issuer": _issuer.partition("/.well-known/")[0].rstrip("/"),
    "discovery": _issuer if "/.well-known/" in _issuer else f"{_issuer.rstrip('/')}/.well-known/openid-configuration",
    "name": _config.oidc_name,
    "client_id": _config.oidc_client_id,
    "client_secret": _config.oidc_client_secret or "",
    "groups_claim": _config.oidc_groups_claim,
    "hours": _config.oidc_hours,
}
SOCIALACCOUNT_ADAPTER = "governance.accounts.single_sign_on.ProviderAdapter"
# A link, because browsers hold a form's redirects to the form-action policy and a provider may redirect anywhere.
# All that another site can do with it is sign a person in as themselves.
SOCIALACCOUNT_LOGIN_ON_GET = True
SOCIALACCOUNT_REQUESTS_TIMEOUT = 20
SOCIALACCOUNT_PROVIDERS: dict[str, Any] = {}
if _issuer:
    SOCIALACCOUNT_PROVIDERS["openid_connect"] = {
        "OAUTH_PKCE_ENABLED": True,
        "SCOPE": ["openid", "profile", "email", *_config.oidc_scopes],
        "APPS": [
            {
                "provider_id": "sso",
                "name": RIENDA_OIDC["name"],
                "client_id": RIENDA_OIDC["client_id"],
                "secret": RIENDA_OIDC["client_secret"],
                "settings": {"server_url": RIENDA_OIDC["discovery"]},
            }
        ],
    }
