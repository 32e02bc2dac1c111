"""What the answer to a look-up request proves."""

from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from governance.connectors import placeholders
from governance.connectors.http.operations import Lookup
from governance.connectors.web import Reply, failure
from rienda import Absent, CannotTell, Differs, Finding, Found

MISSING: Any = object()


def judge(lookup: Lookup, reply: Reply, key: str, sent: Mapping[str, Any]) -> Finding:
    if reply.status == 404:
        return Absent() if lookup.absent_on == "404" else CannotTell("The look-up answered 404, which proves nothing.")
    if not 200 <= reply.status < 300:
        raise failure(reply, changes=False)
    found = field(reply.body, lookup.found_in) if reply.is_json else MISSING
    if found == [] and lookup.absent_on == "an empty list":
        return Absent()
    if not found or not isinstance(found, dict | list):
        return CannotTell(f"The look-up gave no record, which proves nothing. It answered {reply.said()}")
    # A service that ignores a filter answers with other records. An address that is made of the key needs no echo.
    addressed = isinstance(found, dict) and placeholders.KEY in placeholders.named(lookup.path.partition("?")[0])
    records = [item for item in (found if isinstance(found, list) else [found]) if addressed or _holds(item, key)]
    if not records:
        return CannotTell("The look-up gave records that do not hold the key, so it may not be filtering by it.")
    if isinstance(found, dict) and _wraps(found, sent):
        return CannotTell("The look-up's answer looks like a wrapper. Name the field that holds the record or list.")
    if len(records) > 1:
        return Differs(records)
    record = records[0]
    if isinstance(record, dict) and any(_differs(record.get(name), value) for name, value in sent.items()):
        return Differs(record)
    return Found({"status": reply.status, "body": record})


def field(value: Any, path: str) -> Any:
    for name in filter(None, path.split(".")):
        value = value.get(name, MISSING) if isinstance(value, dict) else MISSING
    return value


def _holds(value: Any, key: str) -> bool:
    if isinstance(value, dict | list):
        return any(_holds(item, key) for item in (value.values() if isinstance(value, dict) else value))
    return bool(value == key)


def _wraps(record: dict[str, Any], sent: Mapping[str, Any]) -> bool:
    """Such as {"query": KEY, "data": []} or {"found": false}: an empty part, and nothing of what was sent."""
    empty = any(value is None or value is False or value in ([], {}) for value in record.values())
    return empty and "id" not in record and not record.keys() & sent.keys()


def _differs(found: Any, sent: Any) -> bool:
    """Only plain values are compared, since services expand an id into an object and add defaults."""
    if found is None or isinstance(found, dict | list) or isinstance(sent, dict | list):
        return False
    spellings = placeholders.spelt(found), placeholders.spelt(sent)
    try:
        return spellings[0] != spellings[1] and Decimal(spellings[0]) != Decimal(spellings[1])
    except InvalidOperation:
        return True
