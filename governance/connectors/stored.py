"""The tools of stored connections, and who uses them."""

from typing import Any

from django.db.models import QuerySet

import rienda
from governance.connectors.kinds import KINDS
from governance.connectors.toolkits import Toolkit
from runs.connections import MissingConnection
from runs.models import Agent, Connection, Definition, Run


def tools_of(row: Connection) -> list[rienda.Tool]:
    """Today's tools, each named `CONNECTION_VERB`. It uses no network and no secret."""
    return KINDS[row.kind].tools(rienda.Connection(row.name, row.address, row.settings), row.catalog)


def tools(name: str) -> Toolkit:
    """For a Python agent: the tools that the connection has now. This reads the database."""
    row = Connection.objects.filter(name=name).first()
    if row is None:
        raise MissingConnection(f"There is no connection called {name}. An admin can add it.")
    return Toolkit(name, tools_of(row))


def agents_using(name: str) -> list[Agent]:
    return [agent for agent in Agent.objects.select_related("definition").order_by("name") if _uses(agent.spec, name)]


def unfinished_runs_using(name: str) -> QuerySet[Run]:
    unfinished = Run.objects.filter(finished_at=None)
    definitions = Definition.objects.filter(pk__in=unfinished.values("definition_id"))
    return unfinished.filter(definition_id__in=[item.pk for item in definitions if _uses(item.spec, name)])


def _uses(spec: dict[str, Any], name: str) -> bool:
    declared = any(name in tool.get("connections", ()) for tool in spec.get("tools", {}).values())
    return declared or (spec.get("config") or {}).get("connection") == name
