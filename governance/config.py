"""The RIENDA_* environment variables, read and checked once. A field `claim_seconds` is RIENDA_CLAIM_SECONDS."""

import difflib
import ipaddress
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from django.core.exceptions import ImproperlyConfigured
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from governance import addresses

PREFIX = "RIENDA_"
# Read by the SDK's client, which may share a shell with a server.
CLIENT_VARIABLES = {"RIENDA_TOKEN"}


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


CommaList = Annotated[list[str], BeforeValidator(_split)]
Folder = Annotated[Path, BeforeValidator(lambda text: os.path.abspath(os.path.expanduser(text)))]
Seconds = Annotated[float, Field(gt=0, le=3600)]
Threads = Annotated[int, Field(ge=1, le=1000)]


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    home: Folder = Field(default_factory=lambda: Path.home() / ".rienda")
    keys: Folder | None = None
    agents: CommaList = []
    database_url: str | None = None
    redis_url: str | None = None
    currency: str = "USD"
    retention_days: Annotated[int, Field(ge=1, le=36500)] | None = None
    metrics_token: str | None = Field(default=None, min_length=16)

    claim_seconds: Seconds = 10.0
    sweep_seconds: Seconds = 0.5
    concurrency: Threads = 32
    web_threads: Threads = 16
    requests_per_minute: Annotated[int, Field(ge=1, le=10**9)] = 12_000

    url: str | None = None
    allowed_hosts: CommaList = []
    trusted_proxies: CommaList = ["127.0.0.1", "::1"]
    secret_key: str | None = Field(default=None, min_length=50)
    debug: bool = False

    log_format: Literal["text", "json"] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    smtp_url: str | None = None
    mail_from: str = "rienda@localhost"

    s3_bucket: str | None = None
    s3_endpoint_url: str | None = None
    s3_region: str | None = None
    s3_access_key: str | None = None
    s3_secret_key: str | None = None
    s3_prefix: str = ""

    oidc_issuer: str | None = None
    oidc_client_id: str | None = None
    oidc_client_secret: str | None = None
    oidc_name: str = "Single sign-on"
    oidc_groups_claim: str = "groups"
    oidc_scopes: CommaList = []
    oidc_hours: Annotated[float, Field(gt=0, le=24 * 90)] = 12.0

    @field_validator("database_url", "redis_url", "smtp_url", "s3_endpoint_url", "oidc_issuer")
    @classmethod
    def _is_usable_address(cls, url: str, info: ValidationInfo) -> str:
        parsers = {"database_url": addresses.database, "redis_url": addresses.redis, "smtp_url": addresses.smtp}
        parsers.get(info.field_name or "", addresses.web)(url)
        return url

    @field_validator("url")
    @classmethod
    def _is_origin(cls, url: str) -> str:
        return addresses.origin(url)

    @field_validator("currency")
    @classmethod
    def _is_currency_code(cls, code: str) -> str:
        if not (len(code) == 3 and code.isascii() and code.isalpha()):
            raise ValueError("should be a three-letter code such as USD")
        return code.upper()

    @field_validator("trusted_proxies")
    @classmethod
    def _are_networks(cls, proxies: list[str]) -> list[str]:
        return [proxy if proxy == "*" else str(ipaddress.ip_network(proxy)) for proxy in proxies]

    @model_validator(mode="after")
    def _groups_are_whole(self) -> Self:
        needs = {
            "oidc_issuer": "oidc_client_id",
            "oidc_client_id": "oidc_issuer",
            "oidc_client_secret": "oidc_issuer",
            "s3_endpoint_url": "s3_bucket",
            "s3_access_key": "s3_secret_key",
            "s3_secret_key": "s3_access_key",
        }
        for given, needed in needs.items():
            if getattr(self, given) and not getattr(self, needed):
                raise ValueError(f"{variable(needed)}: is needed when {variable(given)} is set")
        return self


def variable(field: str) -> str:
    return PREFIX + field.upper()


def unknown_variables(environ: Mapping[str, str]) -> list[str]:
    known = {variable(field) for field in Config.model_fields} | CLIENT_VARIABLES
    return sorted(name for name in environ if name.startswith(PREFIX) and name not in known)


def read(environ: Mapping[str, str]) -> Config:
    """Name every bad or misspelt variable at once, never quoting a value: it may be a secret. Empty means unset."""
    problems = [
        f"{name}: is not a setting; did you mean {variable(meant)}?"
        for name in unknown_variables(environ)
        for meant in difflib.get_close_matches(name.removeprefix(PREFIX).lower(), Config.model_fields, 1, 0.8)
    ]
    given = {field: text for field in Config.model_fields if (text := environ.get(variable(field), "").strip())}
    try:
        config = Config.model_validate(given)
    except ValidationError as invalid:
        for error in invalid.errors():
            message = error["msg"].removeprefix("Value error, ").removeprefix("Input ").removeprefix("String ")
            problems.append(f"{variable(str(error['loc'][0]))}: {message}" if error["loc"] else message)
    if problems:
        raise ImproperlyConfigured("\n".join(problems))
    return config


@cache
def current() -> Config:
    return read(os.environ)
