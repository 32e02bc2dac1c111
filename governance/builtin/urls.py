from django.urls import path

from governance.builtin import pages

urlpatterns = [
    path("agents/new", pages.new_agent),
    path("agents/<str:name>/edit", pages.edit_agent),
]
