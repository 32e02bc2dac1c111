"""Declaring and removing the operations of an HTTP connection."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from governance.connectors.actions import changing_catalog
from governance.connectors.http.operations import Operation
from runs.actors import Actor
from runs.refusals import Conflict, Invalid, NotFound, shaped


def save_operation(
    connection: str, operation: Mapping[str, Any], *, actor: Actor, version: int | None = None, was: str | None = None
) -> str:
    """Add or replace an operation, and give its name. A form says what it `was` called: "" for a new one."""
    with changing_catalog(connection, "http", "connection.operation_saved", actor=actor, version=version) as change:
        catalog, event = change
        checked = shaped(Operation, operation)
        operations = catalog.setdefault("operations", {})
        if was is not None and was != checked.name:
            if checked.name in operations:
                raise Conflict("name_taken", f"An operation is already called {checked.name}.", "name")
            operations.pop(was, None)
        operations[checked.name] = checked.model_dump(mode="json")
        event.update(tool=f"{connection}_{checked.name}", operation=operations[checked.name])
    return checked.name


def save_operations(connection: str, operations: Mapping[str, Mapping[str, Any]], *, actor: Actor) -> None:
    """Add or replace several, by name: all of them or none."""
    with transaction.atomic():
        for name, operation in operations.items():
            try:
                save_operation(connection, {**operation, "name": name}, actor=actor)
            except Invalid as error:
                raise Invalid(error.code, f"{name}: {error}", error.field) from None


def delete_operation(connection: str, name: str, *, actor: Actor, version: int | None = None) -> None:
    with changing_catalog(connection, "http", "connection.operation_deleted", actor=actor, version=version) as change:
        catalog, event = change
        if catalog.get("operations", {}).pop(name, None) is None:
            raise NotFound("operation")
        event.update(tool=f"{connection}_{name}")
