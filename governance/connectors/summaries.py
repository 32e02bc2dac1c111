"""Connections as the pages, the API and the command show them: never with a secret."""

from typing import Any

from governance.connectors.stored import tools_of
from runs.models import Connection


def connection(row: Connection) -> dict[str, Any]:
    return {
        "name": row.name,
        "kind": row.kind,
        "address": row.address,
        "settings": row.settings,
        "secrets": {name: {"env": held["env"]} if "env" in held else "saved" for name, held in row.secrets.items()},
        "version": row.version,
        "test": row.test_outcome and row.test_outcome | {"at": row.tested_at and row.tested_at.isoformat()},
    }


def whole(row: Connection) -> dict[str, Any]:
    return connection(row) | {"tools": tools(row), "catalog": row.catalog}


def tools(row: Connection) -> list[dict[str, Any]]:
    found = []
    for tool in tools_of(row):
        verb = tool.name.removeprefix(f"{row.name}_")
        shown = {"name": tool.name, "verb": verb, "description": tool.description, "risk": tool.risk}
        # Email has a look-up in any case, but without IMAP it can only say that it cannot tell.
        looks = "reconcile" in tool.hooks and (row.kind != "email" or bool(row.settings.get("imap_address")))
        recovery = (
            "Looked up" if looks else "Sent again with its key" if tool.handling.idempotent else "A person decides"
        )
        shown["after_a_crash"] = "Read again" if tool.risk == "read" else recovery
        if row.kind == "mcp":
            shown["server_says"] = server_says(row.catalog["tools"][verb])
        found.append(shown)
    return found


def server_says(pin: dict[str, Any]) -> str:
    hints = pin["annotations"]
    return "read-only" if hints.get("readOnlyHint") else "destructive" if hints.get("destructiveHint") else ""


def imported(outcome: dict[str, list[str]]) -> str:
    sentences = {
        "added": "Imported {count} as high risk.",
        "changed": "Changed, and so high risk again: {names}.",
        "reworded": "Described differently: {names}.",
        "removed": "Removed: {names}.",
        "skipped": "Left out as unusable: {names}.",
    }
    said = [
        sentence.format(count=f"{len(names)} {'tool' if len(names) == 1 else 'tools'}", names=", ".join(names)[:300])
        for what, sentence in sentences.items()
        if (names := outcome[what])
    ]
    return " ".join(said) or "Nothing has changed."
