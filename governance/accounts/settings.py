"""Settings for signing in. governance.settings imports them all."""

from typing import Any

from governance import addresses, config

_config = config.current()

SIGN_IN_APPS = [
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    *(["allauth.socialaccount.providers.openid_connect"] if _config.oidc_issuer else []),
]
SIGN_IN_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]
# Browsers apply the form-action policy to the redirect that follows the sign-in form.
SIGN_IN_ORIGINS: list[str] = []

AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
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
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_ISSUER = "Rienda"

RIENDA_OIDC_HOURS = _config.oidc_hours
RIENDA_OIDC_GROUPS_CLAIM = _config.oidc_groups_claim
SOCIALACCOUNT_PROVIDERS: dict[str, Any] = {}
if _config.oidc_issuer:
    _issuer = addresses.web(_config.oidc_issuer)
    SIGN_IN_ORIGINS.append(f"{_issuer.scheme}://{_issuer.netloc}")
    SOCIALACCOUNT_PROVIDERS["openid_connect"] = {
        "OAUTH_PKCE_ENABLED": True,
        "APPS": [
            {
                "provider_id": "sso",
                "name": _config.oidc_name,
                "client_id": _config.oidc_client_id,
                "secret": _config.oidc_client_secret or "",
                "settings": {"server_url": _config.oidc_issuer},
            }
        ],
    }
