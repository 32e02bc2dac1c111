"""Importing an MCP server's tools, and an admin's choices about each."""

from collections.abc import Mapping
from typing import Any

from governance.connectors.actions import changing_catalog, find, reach, require_kind
from governance.connectors.mcp import pins
from governance.connectors.mcp.calls import live_tools
from rienda.loop import resolve
from runs.actors import Actor
from runs.refusals import Invalid, NotFound, shaped


def import_tools(connection: str, *, actor: Actor) -> dict[str, Any]:
    """Pin what the server lists now. Gives the tools `added`, `changed`, `reworded`, `removed` and `skipped`."""
    row = find(connection, actor=actor)
    require_kind(row, "mcp")
    old = row.catalog.get("tools", {})
    new, skipped = pins.pinned(reach(row, lambda opened: resolve(live_tools(opened))), old)
    outcome = pins.differences(old, new) | {"skipped": sorted(skipped)}
    with changing_catalog(connection, "mcp", "connection.imported", actor=actor, version=row.version) as change:
        catalog, event = change
        catalog.update(tools=new, skipped=skipped)
        event.update(outcome)
    return outcome


def configure_tools(
    connection: str, choices: Mapping[str, Mapping[str, Any]], *, actor: Actor, version: int | None = None
) -> None:
    """Set `risk`, `resource`, `errors_change_nothing` or `lookup` for these tools. What is not named is kept."""
    with changing_catalog(connection, "mcp", "connection.tools_configured", actor=actor, version=version) as change:
        catalog, event = change
        tools = catalog.get("tools", {})
        changed = {}
        for verb, given in choices.items():
            if verb not in tools:
                raise NotFound(f"tool as {verb}")
            chosen = shaped(pins.Choices, tools[verb]["choices"] | dict(given)).model_dump(mode="json")
            if chosen != tools[verb]["choices"]:
                tools[verb]["choices"] = changed[verb] = chosen
        for verb, chosen in changed.items():
            if fault := pins.check(tools, verb, pins.Choices(**chosen)):
                raise Invalid("invalid_input", fault[1] if len(choices) == 1 else f"{verb}: {fault[1]}", fault[0])
        event.update(choices=changed)
