"""Keeping connections' secrets out of whatever is stored, shown or logged."""

import base64
import html
import json
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

MARK = "[secret]"
# A shorter secret would match ordinary words and numbers, and mangle results.
SHORTEST = 6

_lock = threading.Lock()
_spellings: frozenset[str] = frozenset()
_pattern: re.Pattern[str] | None = None


def remember(secrets: Iterable[str]) -> None:
    """From now on this process redacts these, also as a target would echo them: escaped, or in base64."""
    global _spellings, _pattern
    # A pasted token often ends with a line break, which is left off when it is sent.
    sent = {form for secret in secrets for form in (secret, secret.strip())}
    found = {spelling for secret in sent if len(secret) >= SHORTEST for spelling in _spell(secret)}
    with _lock:
        if not found <= _spellings:
            _spellings |= found
            _pattern = re.compile("|".join(re.escape(item) for item in sorted(_spellings, key=len, reverse=True)))


def forget() -> None:
    global _spellings, _pattern
    with _lock:
        _spellings, _pattern = frozenset(), None


def redact(text: str) -> str:
    return _pattern.sub(MARK, text) if _pattern else text


def redact_error(text: str) -> str:
    """pydantic's errors quote both ends of a long input, and part of a secret there would match nothing."""
    return redact(re.sub(r"input_value=[^\n]{0,60}\.\.\.[^\n]{0,60}, (?=input_type=)", "", text))


def scrub(value: Any) -> Any:
    """JSON, plain or as `rienda.values` stores it, without secrets."""
    if _pattern is None:
        return value
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, list):
        return [scrub(item) for item in value]
    if isinstance(value, dict):
        if value.get("$type") == "bytes" and isinstance(value.get("value"), str):
            cleaned = b"".join(scrub_stream([base64.b64decode(value["value"])]))
            return value | {"value": base64.b64encode(cleaned).decode()}
        return {redact(key): scrub(item) for key, item in value.items()}
    return value


def scrub_stream(chunks: Iterable[bytes]) -> Iterator[bytes]:
    spellings = [item.encode() for item in sorted(_spellings, key=len, reverse=True)]
    # The tail of each chunk is held back, in case a secret lies across two.
    overlap = max(map(len, spellings), default=0)
    held = b""
    for chunk in chunks:
        data = held + chunk
        for spelling in spellings:
            data = data.replace(spelling, MARK.encode())
        cut = max(0, len(data) - overlap)
        held = data[cut:]
        yield data[:cut]
    yield held


def _spell(secret: str) -> set[str]:
    found = {secret, quote(secret), quote(secret, safe=""), quote_plus(secret), repr(secret.encode())[2:-1]}
    found |= {quoted[1:-1] for quoted in (repr(secret), json.dumps(secret), json.dumps(secret, ensure_ascii=False))}
    found.add(html.escape(secret))
    # Inside a longer base64 text, such as "user:password", it can begin at any of three offsets.
    data = secret.encode()
    for offset in range(3):
        whole = data[offset : offset + (len(data) - offset) // 3 * 3]
        if len(whole) >= SHORTEST:
            found |= {base64.b64encode(whole).decode(), base64.urlsafe_b64encode(whole).decode()}
    return found
