"""The kinds of outside system that a connection can reach."""

import importlib
import importlib.util
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import pydantic

from rienda import Call, Connection, NotApplied, RiendaError, Tool


class Settings(pydantic.BaseModel):
    """The base of each kind's settings. A field's `title` and `description` label it in the connection's form."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)


def _no_tools(connection: Connection, catalog: dict[str, Any]) -> list[Tool]:
    return []


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    label: str
    summary: str = ""
    address_label: str = "Address"
    address_help: str = ""
    # Gives the address as it is stored, or raises ValueError with a sentence for the admin.
    check_address: Callable[[str], str] = str.strip
    settings: type[pydantic.BaseModel] = Settings
    # Each secret's name and label. The form requires none of them; `test` says when one is missing.
    secrets: Mapping[str, str] = field(default_factory=dict)
    # Whether an admin may add secrets under other names, such as a program's environment variables.
    other_secrets: bool = False
    # Says in a sentence what it reached, changing nothing there, or raises `NotApplied` with the cause.
    test: Callable[[Connection], str]
    # The same for what the catalog holds, after `test` has passed.
    test_catalog: Callable[[Connection, dict[str, Any]], str] = lambda connection, catalog: ""
    # Gets no secrets and uses no network. The tools find the connection by its name when they are called.
    tools: Callable[[Connection, dict[str, Any]], list[Tool]] = _no_tools


class _Kinds(Mapping[str, Kind]):
    """Imports the module that holds a `KIND` only when that kind is asked for."""

    def __init__(self, modules: dict[str, str]) -> None:
        self._modules = modules

    def __getitem__(self, name: str) -> Kind:
        kind: Kind = importlib.import_module(self._modules[name]).KIND
        return kind

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __len__(self) -> int:
        return len(self._modules)


KINDS: Mapping[str, Kind] = _Kinds(
    {
        "model": "governance.builtin.kind",
        "files": "governance.connectors.files",
        "email": "governance.connectors.email",
        "http": "governance.connectors.http",
        "forge": "governance.connectors.forge",
        "mcp": "governance.connectors.mcp",
        "custom": "governance.connectors.custom",
    }
)


def configured(call: Call, name: str, kind: Kind) -> tuple[Connection, Any]:
    """The connection that a tool was made for, and its settings. Python code names it, so it may be of any kind."""
    try:
        connection = call.connection(name)
        kind.check_address(connection.address)
        return connection, kind.settings.model_validate(dict(connection.settings))
    except RiendaError as error:
        raise NotApplied("unauthorized", str(error)) from None
    except ValueError as error:
        raise NotApplied("bug", f"Connection {name} cannot be used as one of the kind {kind.name}: {error}") from None


def extra(module: str, name: str) -> ModuleType:
    """A library that only the extra `name` installs."""
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        raise NotApplied("bug", f"This needs Rienda's {name} extra. Install it with: pip install 'rienda[{name}]'")
    return importlib.import_module(module)
