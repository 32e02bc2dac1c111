"""Python values as JSON that remembers their types, so that a replay returns what the first call did.

A value that JSON lacks is `{"$type": tag, "value": plain form}`. Reading imports nothing: a class is used only
if it is loaded already, and otherwise its plain data comes back.
"""

import base64
import dataclasses
import enum
import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from rienda import canonical
from rienda.artifacts import Artifact
from rienda.errors import UnfitValue

TAG = "$type"

_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "decimal": (Decimal, str, Decimal),
    "datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "timedelta": (timedelta, timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
    "uuid": (UUID, str, UUID),
    "path": (PurePath, str, Path),
    "bytes": (bytes, lambda data: base64.b64encode(data).decode(), base64.b64decode),
    "artifact": (Artifact, Artifact.model_dump, Artifact.model_validate),
}
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def encode(value: Any) -> Any:
    """The stored form. Raises `UnfitValue` for what would not come back equal."""
    return _Encoder(strict=True).encode(value, 0)


def salvage(value: Any) -> tuple[Any, bool]:
    """The stored form of a value that must be kept whatever it is, and whether it had to be altered."""
    encoder = _Encoder(strict=False)
    return encoder.encode(value, 0), encoder.altered


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return [decode(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if TAG not in stored:
        return {key: decode(item) for key, item in stored.items()}
    tag, value = stored[TAG], stored["value"]
    if tag in _SCALARS:
        scalar = _SCALARS[tag][2](value)
        return scalar.astimezone(ZoneInfo(stored["zone"])) if "zone" in stored else scalar
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](decode(value))
    if tag == "map":
        return {decode(key): decode(item) for key, item in value}
    return _rebuild(find_class(stored["class"]), decode(value))


def plain(stored: Any) -> Any:
    """A stored value without its types, for people and for the API."""
    if isinstance(stored, list):
        return [plain(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if TAG not in stored:
        return {key: plain(item) for key, item in stored.items()}
    if stored[TAG] == "map":
        return {str(plain(key)): plain(item) for key, item in stored["value"]}
    return plain(stored["value"])


def class_path(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def find_class(path: str) -> type | None:
    module, _, name = path.partition(":")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found if isinstance(found, type) else None


def _rebuild(kind: Any, data: Any) -> Any:
    if kind is None:
        return data
    if issubclass(kind, enum.Enum):
        return kind(data)
    if issubclass(kind, BaseModel):
        return kind.model_construct(**data)
    if issubclass(kind, tuple):
        return kind(**data)
    # The fields were validated when the original was made; running __post_init__ again could change them.
    instance = object.__new__(kind)
    for name, value in data.items():
        object.__setattr__(instance, name, value)
    return instance


class _Encoder:
    def __init__(self, *, strict: bool) -> None:
        self.strict, self.altered = strict, False
        self.open: set[int] = set()

    def encode(self, value: Any, depth: int) -> Any:
        try:
            if isinstance(value, enum.Enum):
                return self.instance(value, value.value, depth)
            if value is None or isinstance(value, str | int | float):
                canonical.check(value)
                return value
            if depth >= canonical.MAX_DEPTH or id(value) in self.open:
                raise UnfitValue(f"The nesting is deeper than {canonical.MAX_DEPTH} levels.")
            self.open.add(id(value))
            try:
                return self.compound(value, depth)
            finally:
                self.open.discard(id(value))
        except Exception:
            if self.strict:
                raise
            self.altered = True
            return canonical.storable(str(value)) if isinstance(value, str | float) else f"<{type(value).__name__}>"

    def compound(self, value: Any, depth: int) -> Any:
        if isinstance(value, list):
            return [self.encode(item, depth + 1) for item in value]
        if isinstance(value, Mapping):
            pairs = [[self.encode(key, depth + 1), self.encode(item, depth + 1)] for key, item in value.items()]
            if TAG not in value and all(isinstance(key, str) for key, _ in pairs):
                return dict(pairs)
            return {TAG: "map", "value": pairs}
        for tag, (kind, write, _) in _SCALARS.items():
            if isinstance(value, kind):
                zone = getattr(value.tzinfo, "key", None) if tag == "datetime" else None  # type: ignore[attr-defined]
                return {TAG: tag, "value": self.encode(write(value), 0)} | ({"zone": zone} if zone else {})
        if isinstance(value, BaseModel):
            return self.instance(value, dict(value), depth)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self.instance(value, {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, depth)
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return self.instance(value, value._asdict(), depth)
        for tag, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                items = [self.encode(item, depth + 1) for item in value]  # type: ignore[attr-defined]
                return {TAG: tag, "value": items if tag == "tuple" else sorted(items, key=canonical.text)}
        raise UnfitValue(
            f"A {type(value).__name__} cannot be stored. Use JSON types, decimals, dates, bytes, paths, enums, "
            "dataclasses, pydantic models or artifacts."
        )

    def instance(self, value: Any, data: Any, depth: int) -> Any:
        return {TAG: "object", "class": class_path(type(value)), "value": self.encode(data, depth)}
