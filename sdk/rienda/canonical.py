"""Plain JSON that both databases store unchanged, and its one spelling for hashing.

RFC 8785 is not used because it refuses integers from 2^53, which real ids reach.
"""

import hashlib
import json
import math
import re
from typing import Any

from rienda.errors import UnfitValue

MAX_DEPTH = 100
MAX_INTEGER_BITS = 4096
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def text(value: Any) -> str:
    return _ENCODER.encode(value)


def digest(value: Any) -> str:
    return hashlib.sha256(text(value).encode()).hexdigest()


def storable(words: str) -> str:
    """The text with U+FFFD in place of each NUL and lone surrogate."""
    return _UNSTORABLE.sub("\ufffd", words)


def check(value: Any, where: str = "", depth: int = 0) -> None:
    """Raise `UnfitValue`, naming the place, unless the value is plain JSON that survives storage."""
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            what = "a NUL character" if found[0] == "\x00" else "a lone surrogate"
            raise UnfitValue(f"{_place(where)} contains {what}.")
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise UnfitValue(f"{_place(where)} is {json.dumps(value)}, not a finite number.")
    elif isinstance(value, int):
        if value.bit_length() > MAX_INTEGER_BITS:
            raise UnfitValue(f"{_place(where)} is an integer of more than {MAX_INTEGER_BITS} bits.")
    elif isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise UnfitValue(f"The nesting is deeper than {MAX_DEPTH} levels.")
        where = where[:200]  # Or a long key would be copied once for each value beneath it.
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and _UNSTORABLE.search(key):
                check(key, f"a key in {where}" if where else "A key")
            check(item, f"{where}.{key}" if where else str(key), depth + 1)
    elif value is not None:
        raise UnfitValue(f"{_place(where)} is a {type(value).__name__}, which JSON cannot hold.")


def parse(source: str | bytes) -> Any:
    """Read JSON from outside, refusing whatever would be lost or changed on the way in."""
    try:
        value = json.loads(source.decode("utf-8-sig") if isinstance(source, bytes) else source, object_pairs_hook=_once)
    except RecursionError:
        raise UnfitValue(f"The nesting is deeper than {MAX_DEPTH} levels.") from None
    except UnfitValue:
        raise
    except ValueError as error:
        raise UnfitValue(f"This is not valid JSON: {error}.") from None
    check(value)
    return value


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise UnfitValue(f"The key {storable(key)[:100]!r} is a duplicate.")
        found[key] = value
    return found


def _place(where: str) -> str:
    return where[:200] or "The value"
