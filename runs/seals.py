"""The hash chain of events and the signature on a receipt. Nothing here needs Django, a home or a database."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from rienda import canonical

FORMAT = "rienda-receipt-1"

# The digest of the whole content is what protects it. The marks of its parts only say where it changed, so they can
# be short.
_MARK_LENGTH = 8


class BrokenSeal(ValueError):
    def __init__(self, where: str, why: str) -> None:
        super().__init__(f"{where} {why}.")
        self.where = where


@dataclass(frozen=True)
class Verified:
    public_key: str
    events: int


def link(previous_hash: str, event: dict[str, Any]) -> str:
    """The hash of an event, which covers every event before it. The first event's `previous_hash` is ""."""
    return canonical.digest({**{key: event[key] for key in event if key != "hash"}, "hash": previous_hash})


def public_key_of(key: Ed25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def seal(body: dict[str, Any], key: Ed25519PrivateKey) -> dict[str, Any]:
    if taken := sorted(body.keys() & {"public_key", "signature", "events"}):
        raise ValueError(f"A receipt's body cannot have its own {', '.join(taken)}.")
    # Sign what a reader will parse, not the Python values that it was made from.
    content = json.loads(canonical.text({**body, "public_key": public_key_of(key)}))
    statement = _statement(content)
    return {**content, "signature": {**statement, "value": key.sign(canonical.text(statement).encode()).hex()}}


def read(data: bytes) -> Any:
    """Parse a receipt file, or raise ValueError.

    A receipt wraps stored values in levels of its own, so it may be nested deeper than `canonical.parse` allows.
    """

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # Of two values for one key a reader could believe the first, while the second is the one that is checked.
        for key, count in Counter(key for key, _ in pairs).most_common(1):
            if count > 1:
                raise ValueError(f"the key {json.dumps(key)} appears twice in one object")
        return dict(pairs)

    def finite(literal: str) -> float:
        if not math.isfinite(number := float(literal)):
            raise ValueError(f"{literal[:40]} is not a finite number")
        return number

    try:
        return json.loads(data, object_pairs_hook=unique, parse_float=finite, parse_constant=finite)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def verify(document: Any, public_key: str | None = None) -> Verified:
    """Check a downloaded receipt and its events, or raise BrokenSeal. With no key, the receipt's own is trusted."""
    if not isinstance(document, dict):
        raise BrokenSeal("The receipt", "is not a JSON object")
    key = document.get("public_key")
    if not isinstance(key, str) or not _is_hex(key, 32):
        raise BrokenSeal("public_key", "is missing or is not an Ed25519 key")
    if public_key is not None and public_key.strip().lower() != key:
        raise BrokenSeal("public_key", f"is {key}, which is not the key you trust")
    content = {name: value for name, value in document.items() if name not in ("signature", "events")}
    try:
        _check_signature(content, document.get("signature"), key)
    except (UnicodeError, RecursionError):
        raise BrokenSeal("The receipt", "holds a value that cannot have been signed") from None
    return Verified(key, _check_events(document.get("events"), content.get("chain")))


def _statement(content: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "digest": canonical.digest(content), "marks": _marks(content)}


def _marks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _marks(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_marks(inner) for inner in value]
    return canonical.digest(value)[:_MARK_LENGTH]


def _check_signature(content: dict[str, Any], signature: Any, key: str) -> None:
    if not isinstance(signature, dict):
        raise BrokenSeal("signature", "is missing or is not an object")
    value = signature.get("value")
    if not isinstance(value, str) or not _is_hex(value, 64):
        raise BrokenSeal("signature.value", "is missing or is not an Ed25519 signature")
    claimed, actual = {name: part for name, part in signature.items() if name != "value"}, _statement(content)
    if _signs(key, value, claimed):
        if claimed.get("format") != FORMAT:
            raise BrokenSeal("signature.format", "is one that this version of Rienda does not know")
        if claimed != actual:
            raise _difference(claimed.get("marks"), actual["marks"], "") or BrokenSeal("The receipt", "was changed")
        return
    if _signs(key, value, actual) and (difference := _difference(actual, claimed, "signature")):
        raise difference
    marks = claimed.get("marks")
    if isinstance(marks, dict) and marks.get("public_key") != actual["marks"]["public_key"]:
        raise BrokenSeal("public_key", "was changed")
    raise BrokenSeal("signature.value", "is not this key's signature of this receipt")


def _signs(key: str, signature: str, statement: dict[str, Any]) -> bool:
    try:
        public = Ed25519PublicKey.from_public_bytes(bytes.fromhex(key))
        public.verify(bytes.fromhex(signature), canonical.text(statement).encode())
    except InvalidSignature:
        return False
    return True


def _difference(signed: Any, found: Any, path: str) -> BrokenSeal | None:
    if signed == found:
        return None
    if isinstance(signed, list) and isinstance(found, list):
        at = next((i for i, pair in enumerate(zip(signed, found, strict=False)) if pair[0] != pair[1]), None)
        if at is not None and len(signed) == len(found):
            return _difference(signed[at], found[at], f"{path}[{at}]")
        at = min(len(signed), len(found)) if at is None else at
        return BrokenSeal(f"{path}[{at}]", "was removed" if len(found) < len(signed) else "was added")
    if isinstance(signed, dict) and isinstance(found, dict):
        for key in signed | found:
            # Whoever changed the file chose the key, and it is about to be printed on a terminal.
            plain = re.fullmatch(r"\w+", key, re.ASCII)
            inner = f"{path}.{key}".removeprefix(".") if plain else f"{path}[{json.dumps(key)}]"
            if key not in signed or key not in found:
                return BrokenSeal(inner, "was removed" if key in signed else "was added")
            if difference := _difference(signed[key], found[key], inner):
                return difference
    return BrokenSeal(path or "The receipt", "was changed")


def _check_events(events: Any, chain: Any) -> int:
    if not isinstance(chain, dict) or not isinstance(chain.get("events"), int):
        raise BrokenSeal("chain", "does not say how many events were signed")
    if not isinstance(events, list):
        raise BrokenSeal("events", "is missing or is not a list")
    head = ""
    for number, event in enumerate(events, 1):
        where = f"event {number}"
        if number > chain["events"]:
            raise BrokenSeal(where, f"was added: the signature covers {chain['events']} events")
        if not isinstance(event, dict):
            raise BrokenSeal(where, "is not an object")
        try:
            head = link(head, event)
        except (UnicodeError, RecursionError):
            raise BrokenSeal(where, "was changed") from None
        if event.get("hash") != head:
            raise BrokenSeal(where, "was changed" if event.get("number") == number else "is missing or out of order")
    if len(events) < chain["events"]:
        raise BrokenSeal(f"event {len(events) + 1}", f"is missing: the signature covers {chain['events']} events")
    if head != chain.get("head"):
        raise BrokenSeal("events", "do not end at chain.head: one was changed and the hashes were computed again")
    return len(events)


def _is_hex(text: str, size: int) -> bool:
    return bool(re.fullmatch(f"[0-9a-f]{{{2 * size}}}", text))
