from django.urls import path

from governance.external import pages
from governance.external.gateway.endpoint import endpoint

urlpatterns = [
    path("agents/external", pages.register),
    path("runs/<int:id>/mcp", endpoint),
]
