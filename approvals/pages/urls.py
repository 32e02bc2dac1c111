from django.urls import path

from approvals.pages import approval_page, authority_page, halt_pages, inbox_page, lease_pages, request_list, variations

urlpatterns = [
    path("", inbox_page.inbox_page),
    path("approvals", request_list.request_list),
    path("approvals/<int:id>", approval_page.approval_page),
    path("approvals/<int:id>/approve", approval_page.approve),
    path("approvals/<int:id>/deny", approval_page.deny),
    path("approvals/<int:id>/withdraw", approval_page.withdraw),
    path("approvals/<int:id>/edit", variations.edit),
    path("approvals/<int:id>/scope", variations.scope),
    path("authority", authority_page.authority_page),
    path("authority/runs/<int:id>/issue", lease_pages.issue),
    path("authority/runs/<int:id>/revoke", lease_pages.revoke_run),
    path("authority/agents/<str:name>/revoke", lease_pages.revoke_agent),
    path("leases/<int:id>", lease_pages.lease_page),
    path("leases/<int:id>/renew", lease_pages.renew),
    path("leases/<int:id>/revoke", lease_pages.revoke),
    path("scopes/<int:id>/withdraw", lease_pages.withdraw_scope),
    path("halts", halt_pages.halt_list),
    path("halts/new", halt_pages.place),
    path("halts/<int:id>/lift", halt_pages.lift),
]
