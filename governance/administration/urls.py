from django.urls import path, re_path

from governance.administration import agents, audit, groups, people, policy, rules, sharing, tokens, workers
from governance.administration.agent_frame import RESERVED

urlpatterns = [
    path("people", people.index),
    path("people/new", people.new),
    path("people/<int:id>", people.detail),
    path("people/<int:id>/link", people.link),
    path("people/<int:id>/<slug:verb>", people.change),
    path("groups", groups.index),
    path("groups/<int:id>", groups.detail),
    path("groups/<int:id>/members", groups.add_member),
    path("groups/<int:id>/members/<int:user_id>/remove", groups.remove_member),
    path("groups/<int:id>/delete", groups.delete),
    path("tokens", tokens.own),
    path("tokens/all", tokens.everyone),
    path("tokens/<int:id>/revoke", tokens.revoke),
    path("agents", agents.index),
    re_path(rf"^agents/(?!(?:{'|'.join(RESERVED)})$)(?P<name>[^/]+)/?$", agents.detail),
    path("agents/<name>/policy", policy.editor),
    path("agents/<name>/policy.toml", policy.download),
    path("agents/<name>/access", sharing.of_agent),
    path("agents/<name>/tokens", tokens.of_agent),
    path("runs/<int:id>/access", sharing.of_run),
    path("audit", audit.log),
    path("audit.csv", audit.export, {"extension": "csv"}),
    path("audit.jsonl", audit.export, {"extension": "jsonl"}),
    path("workers", workers.index),
    path("rules", rules.index),
]
