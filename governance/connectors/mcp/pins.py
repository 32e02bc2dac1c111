"""An imported tool as the catalog keeps it: what the server said then, and what an admin has decided."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from governance.connectors import placeholders
from governance.connectors.kinds import Settings
from governance.connectors.mcp.calls import same_schema
from governance.connectors.placeholders import KEY
from rienda import DefinitionError, canonical
from rienda.parameters import Parameters
from rienda.tools import Risk
from runs import resources, secrets

Proof = Literal["nothing", "an unchanged answer", "the text is missing"]


class Lookup(Settings):
    """A read tool whose answer shows whether a write happened."""

    tool: str
    arguments: dict[str, Any] = {}
    shows: str = Field(min_length=1)
    missing_error: str = ""
    absent_on: Proof = "nothing"


class Choices(Settings):
    risk: Risk = "high"
    resource: str = ""
    errors_change_nothing: bool = False
    lookup: Lookup | None = None


def pinned(live: list[dict[str, Any]], old: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The pins for what a server lists, by verb, and why any tool was left out.

    A tool keeps the admin's choices only while its schema is the same.
    """
    pins: dict[str, Any] = {}
    skipped: dict[str, str] = {}
    verbs = {pin["name"]: verb for verb, pin in old.items()}
    for tool in secrets.scrub(live):
        name, schema = tool["name"], tool["inputSchema"]
        pin = {
            "name": name,
            "description": tool.get("description") or "",
            "schema": schema,
            "annotations": tool.get("annotations") or {},
        }
        try:
            Parameters(schema).check_schema()
            canonical.check(pin)
        except (DefinitionError, ValueError) as error:
            skipped[canonical.storable(name)] = str(error)[:500]
            continue
        verb = verbs.get(name) or _verb(name)
        if verb in pins:
            skipped[name] = "The server lists it twice."
            continue
        kept = verb in old and same_schema(old[verb]["schema"], schema)
        pins[verb] = pin | {"choices": old[verb]["choices"] if kept else Choices().model_dump()}
    for pin in pins.values():
        lookup = pin["choices"]["lookup"]
        if lookup and pins.get(lookup["tool"], {}).get("choices", {}).get("risk") != "read":
            pin["choices"] = pin["choices"] | {"lookup": None}
    return pins, skipped


def differences(old: dict[str, Any], new: dict[str, Any]) -> dict[str, list[str]]:
    both = sorted(old.keys() & new.keys())
    changed = [verb for verb in both if not same_schema(old[verb]["schema"], new[verb]["schema"])]
    return {
        "added": sorted(new.keys() - old.keys()),
        "changed": changed,
        "reworded": [verb for verb in both if verb not in changed and _prose(old[verb]) != _prose(new[verb])],
        "removed": sorted(old.keys() - new.keys()),
    }


def required(pin: Mapping[str, Any]) -> list[str]:
    return list(pin["schema"].get("required") or ())


def check(pins: dict[str, Any], verb: str, choices: Choices) -> tuple[str, str] | None:
    """The field at fault and why, if these choices cannot work."""
    always = required(pins[verb])
    users = [other for other, pin in pins.items() if (pin["choices"]["lookup"] or {}).get("tool") == verb]
    if users and choices.risk != "read":
        return "risk", f"It is the look-up of {', '.join(users)}, so it must stay a read."
    field = "resource"
    try:
        placeholders.require_known(choices.resource, always)
        if choices.resource:
            resources.normalise(placeholders.fill(choices.resource, dict.fromkeys(always, "x")))
        if (lookup := choices.lookup) is None:
            return None
        if choices.risk == "read":
            return "lookup.tool", "A read has no look-up."
        if lookup.tool == verb or pins.get(lookup.tool, {}).get("choices", {}).get("risk") != "read":
            return "lookup.tool", f"A look-up must be a tool whose risk is read, and {lookup.tool} is not."
        field = "lookup.shows"
        placeholders.require_known(lookup.shows, [*always, KEY])
        for name in required(pins[lookup.tool]):
            if name not in lookup.arguments:
                return f"lookup.arguments.{name}", f"{lookup.tool} needs the argument {name}."
        for name, template in lookup.arguments.items():
            field = f"lookup.arguments.{name}"
            placeholders.require_known(template if isinstance(template, str) else "", [*always, KEY])
    except ValueError as error:
        return field, f"{str(error).rstrip('.')}."
    return None


def _prose(pin: dict[str, Any]) -> list[Any]:
    return [pin["description"], pin["schema"], pin["annotations"]]


def _verb(name: str) -> str:
    """Within what a tool's name may hold, and different for different names."""
    if re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,58}", name):
        return name
    return f"{re.sub('[^A-Za-z0-9_-]', '_', name)[:50]}_{canonical.digest(name)[:8]}"
