from django.urls import path

from approvals.pages import approval_page, inbox_page

urlpatterns = [
    path("", inbox_page.inbox_page),
    path("approvals/<int:id>", approval_page.approval_page),
    path("approvals/<int:id>/approve", approval_page.approve),
    path("approvals/<int:id>/deny", approval_page.deny),
    path("approvals/<int:id>/withdraw", approval_page.withdraw),
]
