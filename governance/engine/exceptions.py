"""A step's exception as data, so that a replay raises what the first call did."""

from contextlib import suppress
from typing import Any

from rienda import Denied, StepFailed, ToolFailed, values
from rienda.failures import describe
from runs import payloads, secrets


def store(error: Exception) -> dict[str, Any]:
    arguments: Any = error.args
    with suppress(Exception):
        # An OSError's file name, for one, is not among its `args`.
        recipe = error.__reduce__()
        arguments = recipe[1] if recipe[0] is type(error) else arguments
    attributes = {name: value for name, value in vars(error).items() if not name.startswith("__")}
    parts = {"made_with": list(arguments), "args": list(error.args), "attributes": attributes}
    return {
        "class": values.class_path(type(error)),
        "message": payloads.sentence(describe(error)),
        "parts": secrets.scrub(values.salvage(parts)[0]),
    }


def rebuild(stored: dict[str, Any]) -> Exception:
    """From the `error` of a failed step or read, or of an effect."""
    if "class" not in stored:
        return (
            Denied(stored["message"]) if stored["cause"] == "denied" else ToolFailed(stored["cause"], stored["message"])
        )
    kind = values.find_class(stored["class"]) or _local_class(stored["class"])
    if kind is None or not issubclass(kind, Exception):
        return StepFailed(stored["message"])
    parts = values.decode(stored["parts"])
    for make in (lambda: kind(*parts["made_with"]), lambda: kind.__new__(kind)):
        with suppress(Exception):
            error: Exception = make()
            error.args = tuple(parts["args"])
            vars(error).update(parts["attributes"])
            str(error)
            return error
    # Some classes, such as pydantic's, cannot be made from outside. Their nearest built-in ancestor can.
    ancestor = next(
        base for base in kind.__mro__ if base.__module__ == "builtins" and not base.__name__.startswith("Unicode")
    )
    return (
        StepFailed(stored["message"])
        if ancestor in (Exception, BaseExceptionGroup, ExceptionGroup)
        else ancestor(stored["message"])
    )


def _local_class(path: str) -> type | None:
    """The latest class of that name that was defined inside a function."""
    found, pending = None, [Exception]
    while "<locals>" in path and pending:
        kind = pending.pop(0)
        found = kind if values.class_path(kind) == path else found
        pending += kind.__subclasses__()
    return found
