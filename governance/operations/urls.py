from django.urls import path

from governance.operations import health

urlpatterns = [path("healthz", health.liveness, name="healthz")]
