"""Connections as tools receive them."""

import os
from functools import lru_cache
from typing import Any

import rienda
from rienda import canonical
from runs import keys, rows, secrets
from runs.models import Connection


class MissingConnection(rienda.RiendaError):
    """A connection, or the environment variable that holds one of its secrets, is not there."""


def opened(row: Connection) -> rienda.Connection:
    found, missing = _secrets(row)
    if missing:
        raise MissingConnection(f"Connection {row.name} needs {missing[0]}.")
    return rienda.Connection(row.name, row.address, row.settings, found)


def learn_secrets() -> None:
    """Make every connection's secrets known to this process's redaction."""
    Connections()


def holds_secret(value: Any) -> bool:
    learn_secrets()
    return bool(secrets.scrub(value) != value)


class Connections:
    """Every connection, read once: a tool's thread then needs no database, and every secret is known to redaction."""

    def __init__(self) -> None:
        self.rows = {row.name: row for row in rows.select(Connection, "TRUE")}
        for row in self.rows.values():
            _secrets(row)

    def get(self, name: str) -> rienda.Connection:
        if name not in self.rows:
            raise MissingConnection(f"There is no connection called {name}. An admin can add it.")
        return opened(self.rows[name])

    def destination(self, tool: rienda.Tool) -> dict[str, Any]:
        """Where the tool's calls go, as far as connections say. A tool that declares none may use any."""
        names = tool.handling.connections
        if not names:
            moves = {name: row.moves for name, row in self.rows.items() if row.moves}
            # A count alone would let a deletion cancel out a move. The names are not every reviewer's to see.
            which = canonical.digest(moves)[:12]
            return {"changes to connections": f"{sum(moves.values())} ({which})"} if moves else {}
        for name in names:
            self.get(name)
        return {
            name: row.address + (f" (change {row.moves})" if row.moves else "")
            for name, row in self.rows.items()
            if name in names
        }


def _secrets(row: Connection) -> tuple[dict[str, str], list[str]]:
    found, missing = {}, []
    for name, source in row.secrets.items():
        value = os.environ.get(source["env"]) if "env" in source else _unseal(source["sealed"])
        if value is not None:
            found[name] = value
        elif "env" in source:
            missing.append(f"the environment variable {source['env']}, which is not set here")
        else:
            missing.append(f"its secret {name}, which this host's key cannot decrypt")
    secrets.remember(found.values())
    return found, missing


def _unseal(sealed: str) -> str | None:
    try:
        return _decrypt(sealed)
    except Exception:
        return None


@lru_cache(maxsize=1024)
def _decrypt(sealed: str) -> str:
    return keys.decrypt(sealed)
