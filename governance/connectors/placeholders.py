"""Templates such as "/orders/{order}", which admins write and arguments fill."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

# The effect's key. No parameter may be called this in an operation; in an imported tool, a parameter wins.
KEY = "key"
_PLACE = re.compile(r"\{([^{}\s\"]+)\}")


def named(template: str) -> list[str]:
    return _PLACE.findall(template)


def require_known(template: str, known: Collection[str]) -> None:
    for name in named(template):
        if name not in known:
            choices = ", ".join(f"{{{item}}}" for item in known) or "none"
            raise ValueError(f"{{{name}}} is not a value that every call has. These are: {choices}")


def spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fill(template: str, values: Mapping[str, Any], escape: Callable[[str], str] = str) -> str:
    """In one pass, so that braces in a value stay text."""
    return _PLACE.sub(lambda place: escape(spelt(values[place[1]])), template)


def fill_value(template: Any, values: Mapping[str, Any]) -> Any:
    """For JSON: a text that is nothing but one placeholder becomes that value, of whatever type."""
    if not isinstance(template, str):
        return template
    whole = _PLACE.fullmatch(template)
    return values[whole[1]] if whole else fill(template, values)
