"""Probes for load balancers and process supervisors."""

from django.db import Error, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from governance import schema


@require_safe
@never_cache
def liveness(request: HttpRequest) -> JsonResponse:
    """Touches no database: restarting the web process would not mend one."""
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def readiness(request: HttpRequest) -> JsonResponse:
    """Redis is left out: without it every request still works, and runs only wake later."""
    try:
        problem = "The database is behind this release." if schema.pending() else None
    except Error:
        connection.close()
        problem = "The database cannot be reached."
    return (
        JsonResponse({"status": "unavailable", "detail": problem}, status=503)
        if problem
        else JsonResponse({"status": "ok"})
    )
