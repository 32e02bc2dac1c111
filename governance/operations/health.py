"""Probes for load balancers and process supervisors."""

from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe


@require_safe
@never_cache
def liveness(request: HttpRequest) -> JsonResponse:
    """Touches no database: restarting the web process would not mend one."""
    return JsonResponse({"status": "ok"})
