"""Every error under the API's prefix, as `application/problem+json` with a stable `code`."""

import json
import logging
from http import HTTPStatus
from typing import Any, Literal

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, UnreadablePostError
from ninja.errors import HttpError, ValidationError
from pydantic import BaseModel, ConfigDict, Field

from rienda import canonical
from runs.refusals import Invalid, NotFound, Refusal

MEDIA_TYPE = "application/problem+json"
MAX_SHOWN = 10
log = logging.getLogger(__name__)


class Problem(BaseModel):
    """Why nothing was done. Programs go by `code`; `detail` is for people. Some codes bring more fields."""

    model_config = ConfigDict(extra="allow")

    status: int
    code: str
    title: str
    detail: str
    field: str | None = None
    advice: Literal["wait", "ask_again", "stop"] = Field(
        description="Send the same request later, send a corrected one, or give it up."
    )


def problem(status: int, code: str, detail: str, /, **extra: Any) -> HttpResponse:
    advice = "wait" if status == 429 or status >= 500 else "ask_again" if status in (400, 413, 422) else "stop"
    body = {"advice": advice} | extra
    body |= {"status": status, "code": code, "title": HTTPStatus(status).phrase, "detail": detail}
    response = HttpResponse(canonical.storable(json.dumps(body, ensure_ascii=False)), MEDIA_TYPE, status)
    if status == 401:
        response["WWW-Authenticate"] = "Bearer"
    if "retry_after" in extra:
        response["Retry-After"] = extra["retry_after"]
    return response


def present(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, HttpError) and isinstance(error.__cause__, Refusal):
        error = error.__cause__  # django-ninja wraps whatever a parser raises.
    elif isinstance(error, ValidationError):
        error = _invalid(error.errors)
    elif isinstance(error, Http404):
        error = NotFound("route")
    if isinstance(error, Refusal):
        named = {"field": error.field[:200]} if error.field else {}
        return problem(error.status, error.code, str(error), **error.extra | named)
    if isinstance(error, RequestDataTooBig):
        return problem(
            413, "body_too_large", f"A body may have at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."
        )
    if isinstance(error, SuspiciousOperation | UnreadablePostError | HttpError):
        return problem(400, "bad_request", f"The request cannot be read: {str(error)[:200]}")
    log.error("%s %r failed.", request.method, request.path, exc_info=error)
    if isinstance(error, OperationalError | InterfaceError):
        detail = "The database did not answer. The change may or may not have been made: look before you repeat it."
        return problem(503, "database_unavailable", detail, retry_after=1)
    return problem(500, "internal_error", "Something went wrong in Rienda. The server's log has the details.")


def _invalid(errors: list[dict[str, Any]]) -> Refusal:
    if any(each["loc"][0] == "path" for each in errors):
        return NotFound("object")
    # A misspelt field is also a missing one, and its spelling is the cause.
    shown = sorted(errors, key=lambda each: each["type"] != "extra_forbidden")[:MAX_SHOWN]
    places = [_place(each["loc"]) for each in shown]
    sentences = [f"{place or 'The body'}: {_what(each)}." for place, each in zip(places, shown, strict=True)]
    return Invalid("invalid_input", " ".join(sentences), places[0])


def _place(location: tuple[Any, ...]) -> str:
    """Without the source, and for a body without the name of the view's parameter."""
    return ".".join(str(part)[:100] for part in location[2 if location[0] == "body" else 1 :])[:200]


def _what(error: dict[str, Any]) -> str:
    known = {"extra_forbidden": "unknown field", "missing": "is required", "model_type": "should be a JSON object"}
    return known.get(error["type"]) or str(error["msg"]).removeprefix("Value error, ").removeprefix("Input ")[:300]
