from django.urls import path

from governance.notifications import pages

urlpatterns = [
    path("notifications", pages.preferences),
    path("notifications/test", pages.test_email),
    path("destinations", pages.destinations),
    path("destinations/new/chat", pages.new_destination, {"channel": "chat"}),
    path("destinations/new/webhook", pages.new_destination, {"channel": "webhook"}),
    path("destinations/<int:id>", pages.destination),
    path("destinations/<int:id>/test", pages.test_destination),
    path("destinations/<int:id>/secret", pages.replace_secret),
    path("destinations/<int:id>/remove", pages.remove_destination),
    path("destinations/log", pages.log),
    path("destinations/log/<int:id>/retry", pages.retry),
    path("destinations/escalation", pages.escalation),
    path("destinations/escalation/<int:id>/remove", pages.remove_escalation),
]
