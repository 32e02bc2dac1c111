"""Django's settings, derived from the environment. Importing them writes nothing to disk."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import SimpleLazyObject

from governance import addresses, config, home, logs
from governance.accounts.settings import *  # noqa: F403
from governance.accounts.settings import SIGN_IN_APPS, SIGN_IN_MIDDLEWARE

_config = config.current()
_package = Path(__file__).resolve().parent
# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_assets = _package if (_package / "templates").is_dir() else _package.parent

RIENDA_HOME = _config.home
RIENDA_KEYS = _config.keys or RIENDA_HOME / "keys"
RIENDA_AGENTS = _config.agents
RIENDA_REDIS_URL = _config.redis_url
RIENDA_EMBEDDED = _config.redis_url is None
RIENDA_CLAIM_SECONDS = _config.claim_seconds
RIENDA_SWEEP_SECONDS = _config.sweep_seconds
RIENDA_CONCURRENCY = _config.concurrency
RIENDA_REQUESTS_PER_MINUTE = _config.requests_per_minute
RIENDA_CURRENCY = _config.currency
RIENDA_URL = _config.url or "http://127.0.0.1:8000"
RIENDA_RETENTION_DAYS = _config.retention_days
RIENDA_METRICS_TOKEN = _config.metrics_token
RIENDA_NUDGES = True

DEBUG = _config.debug
SECRET_KEY = _config.secret_key or SimpleLazyObject(lambda: home.secret_key(RIENDA_HOME))
ROOT_URLCONF = "governance.urls"
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = logs.configuration(_config.log_format, _config.log_level)

INSTALLED_APPS = [
    "governance",
    "governance.accounts",
    "governance.builtin",
    "governance.connectors",
    "governance.external",
    "governance.notifications",
    "governance.steering",
    "approvals",
    "runs",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    *SIGN_IN_APPS,
    "django_htmx",
    "guardian",
    "ninja",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    *SIGN_IN_MIDDLEWARE,
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["runs.templatetags.ui"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "governance.frame.context",
            ],
        },
    }
]

# Storage

DATABASES = {
    "default": addresses.database(_config.database_url)
    if _config.database_url
    else addresses.sqlite(RIENDA_HOME / home.DATABASE_FILE)
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Sign-in throttling counts here, so every process must share it and it must outlive Redis.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "rienda_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
STORAGES: dict[str, Any] = {
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
    "artifacts": {"BACKEND": "runs.artifacts.FolderStorage", "OPTIONS": {"location": RIENDA_HOME / "artifacts"}},
}
if _config.s3_bucket:
    if not (find_spec("storages") and find_spec("boto3")):
        raise ImproperlyConfigured("RIENDA_S3_BUCKET: needs the s3 extra; in the checkout, run: pip install '.[s3]'")
    STORAGES["artifacts"] = {
        "BACKEND": "runs.buckets.BucketStorage",
        "OPTIONS": {
            "bucket_name": _config.s3_bucket,
            "endpoint_url": _config.s3_endpoint_url,
            "region_name": _config.s3_region,
            "access_key": _config.s3_access_key,
            "secret_key": _config.s3_secret_key,
            "location": _config.s3_prefix.strip("/"),
        },
    }

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

# Mail

DEFAULT_FROM_EMAIL = SERVER_EMAIL = _config.mail_from
EMAIL_TIMEOUT = 20
RIENDA_SENDS_MAIL = _config.smtp_url is not None
if _config.smtp_url:
    globals().update(addresses.smtp(_config.smtp_url))
else:
    EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"

# Security

ANONYMOUS_USER_NAME = None
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
_public = addresses.web(RIENDA_URL)
ALLOWED_HOSTS = [addresses.host(_public.hostname or ""), "localhost", "127.0.0.1", "[::1]", *_config.allowed_hosts]
CSRF_TRUSTED_ORIGINS = [_config.url] if _config.url else []
if _public.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_REDIRECT_EXEMPT = [r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}
