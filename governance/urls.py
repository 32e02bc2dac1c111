from django.urls import include, path

urlpatterns = [
    path("", include("governance.operations.urls")),
    path("", include("governance.frame")),
    path("", include("governance.api.urls")),
    # Before the pages of an agent, whose name would match "new" or "external".
    path("", include("governance.builtin.urls")),
    path("", include("governance.external.urls")),
    path("", include("governance.accounts.urls")),
    path("", include("governance.steering.urls")),
    path("", include("governance.administration.urls")),
    path("", include("governance.notifications.urls")),
    path("", include("governance.connectors.urls")),
    path("", include("approvals.pages.urls")),
]
