from django.urls import URLPattern, URLResolver, path

from governance.connectors.pages import connections, imports, operations

urlpatterns: list[URLPattern | URLResolver] = [
    path("connections", connections.connection_list),
    path("connections/new", connections.add),
    path("connections/<slug:name>", connections.detail),
    path("connections/<slug:name>/edit", connections.edit),
    path("connections/<slug:name>/test", connections.test),
    path("connections/<slug:name>/delete", connections.delete),
    path("connections/<slug:name>/operations", operations.edit),
    path("connections/<slug:name>/operations/<slug:operation>", operations.edit),
    path("connections/<slug:name>/operations/<slug:operation>/delete", operations.delete),
    path("connections/<slug:name>/import", imports.import_tools),
    path("connections/<slug:name>/tools", imports.set_risks),
    path("connections/<slug:name>/tools/<str:verb>", imports.tool),
]
