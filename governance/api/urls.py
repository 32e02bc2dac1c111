from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import URLPattern, include, path, re_path
from django.views.decorators.csrf import csrf_exempt

from governance.api import problems
from governance.api.root import api

# Each declares its routes on `api` as it is imported. The docs list them in this order.
MODULES = [
    "governance.api.routes.runs",
    "governance.api.routes.approvals",
    "governance.api.routes.effects",
    "governance.api.routes.leases",
    "governance.api.routes.halts",
    "governance.api.routes.record",
    "governance.api.routes.agents",
    "governance.api.routes.tokens",
    "governance.connectors.routes",
    "governance.external.routes",
]


@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponseBase:
    hint = "Leave out the last slash." if request.path.endswith("/") else "The routes are listed at /api/v1/docs."
    return problems.problem(404, "not_found", f"There is no such route. {hint}")


def _guarded(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """What django-ninja would answer in another form, or not at all."""

    @csrf_exempt
    @wraps(view)
    def guard(request: HttpRequest, **parameters: Any) -> HttpResponseBase:
        if "\x00" in request.path:
            return unknown(request)
        if request.method in ("POST", "PATCH") and request.META.get("CONTENT_LENGTH") in (None, "", "0"):
            request._body = b"{}"  # An absent body is one with no fields.
        response = view(request, **parameters)
        if response.status_code == 405:
            allowed = ", ".join(sorted(response["Allow"].split(", ")))
            response = problems.problem(405, "method_not_allowed", f"This route takes only {allowed}.")
            response["Allow"] = allowed
        response["Cache-Control"] = "no-store"
        return response

    return guard


def _routes() -> list[URLPattern]:
    for module in MODULES:
        import_module(module)
    own = [each for each in api.urls[0] if isinstance(each, URLPattern) and each.name != "api-root"]
    return [
        path("", csrf_exempt(lambda request: redirect("api:openapi-view")), name="api-root"),
        *(URLPattern(each.pattern, _guarded(each.callback), name=each.name) for each in own),
    ]


urlpatterns = [path("api/v1/", include((_routes(), "api"))), re_path(r"^api/v1/", unknown, name="api-unknown")]
