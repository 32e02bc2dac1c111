"""Turns the URLs in the configuration into settings. Each raises ValueError without quoting the URL's password."""

from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

SMTP_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}


def _parts(url: str, *schemes: str, needs_host: bool = True) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ValueError("has a malformed host or port; percent-encode any / # ? in a password") from None
    if parts.scheme not in schemes:
        raise ValueError("should start with " + " or ".join(f"{scheme}://" for scheme in schemes))
    if needs_host and not parts.hostname:
        raise ValueError("should name a host")
    return parts


def sqlite(path: Path) -> dict[str, Any]:
    return {
        "ENGINE": "governance.sqlite",
        "NAME": str(path),
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction that reads and then writes fails at once instead of waiting its turn.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def database(url: str) -> dict[str, Any]:
    parts = _parts(url, "postgresql", "postgres", "sqlite", needs_host=False)
    name = unquote(parts.path.removeprefix("/"))
    if not name:
        raise ValueError("should end with the database's name, as in postgresql://user:password@host/rienda")
    if parts.scheme == "sqlite":
        return sqlite(Path(name).absolute())
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": name,
        "USER": unquote(parts.username or ""),
        "PASSWORD": unquote(parts.password or ""),
        "HOST": unquote(parts.hostname or ""),
        "PORT": parts.port or "",
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {
            "connect_timeout": 10,
            "application_name": "rienda",
            "prepare_threshold": 5,
            **dict(parse_qsl(parts.query)),
        },
    }


def redis(url: str) -> SplitResult:
    parts = _parts(url, "redis", "rediss")
    if parts.path.strip("/") and not parts.path.strip("/").isdecimal():
        raise ValueError("should end with a database number, as in redis://host:6379/0")
    return parts


def smtp(url: str) -> dict[str, Any]:
    parts = _parts(url, *SMTP_PORTS)
    return {
        "EMAIL_HOST": parts.hostname,
        "EMAIL_PORT": parts.port or SMTP_PORTS[parts.scheme],
        "EMAIL_HOST_USER": unquote(parts.username or ""),
        "EMAIL_HOST_PASSWORD": unquote(parts.password or ""),
        "EMAIL_USE_TLS": parts.scheme == "smtp+starttls",
        "EMAIL_USE_SSL": parts.scheme == "smtps",
    }


def web(url: str) -> SplitResult:
    return _parts(url, "https", "http")


def origin(url: str) -> str:
    parts = web(url)
    if parts.path.strip("/") or parts.query or parts.fragment or parts.username:
        raise ValueError("should be a scheme and a host with no path, as in https://rienda.example.com")
    return f"{parts.scheme}://{parts.netloc.lower()}"


def host(name: str) -> str:
    """A host as it is written in a URL or a Host header."""
    return f"[{name}]" if ":" in name else name
