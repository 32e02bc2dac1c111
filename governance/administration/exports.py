"""Events as CSV or JSON Lines, oldest first, a batch at a time so that a log of any length takes little memory."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Max, QuerySet

from runs.models import Event

BATCH = 1000
COLUMNS = ("id", "at", "kind", "actor", "agent", "run", "tool", "number", "data", "hash")


def as_json_lines(events: QuerySet[Event]) -> Iterator[str]:
    for batch in _batches(events):
        # ASCII, since some readers end a line at U+2028 or U+0085.
        yield "".join(json.dumps(row) + "\n" for row in batch)


def as_csv(events: QuerySet[Event]) -> Iterator[str]:
    # Without the byte order mark Excel does not read UTF-8.
    yield "\ufeff" + _lines([COLUMNS])
    for batch in _batches(events):
        yield _lines([_cell(row[column]) for column in COLUMNS] for row in batch)


def _batches(events: QuerySet[Event]) -> Iterator[list[dict[str, Any]]]:
    """Stops at the last event that there was at the start, so the download ends however busy the deployment is."""
    last = Event.objects.aggregate(last=Max("pk"))["last"] or 0
    rows, after = events.filter(pk__lte=last).select_related("agent").order_by("pk"), 0
    while batch := list(rows.filter(pk__gt=after)[:BATCH]):
        yield [_row(event) for event in batch]
        after = batch[-1].pk


def _row(event: Event) -> dict[str, Any]:
    about = {"agent": event.agent.name if event.agent else None, "tool": event.tool or None, "hash": event.hash}
    return {"id": event.pk} | event.content() | about


def _cell(value: Any) -> str:
    """Text that no spreadsheet will take for a formula."""
    if isinstance(value, dict):
        # Where the list separator is a semicolon, one would begin a new cell. The escape is the same JSON.
        return json.dumps(value, ensure_ascii=False).replace(";", "\\u003b")
    return ";".join(map(_inert, ("" if value is None else str(value)).split(";")))


def _inert(text: str) -> str:
    opens = unicodedata.normalize("NFKC", text).lstrip()[:1]
    return f"'{text}" if opens in ("=", "+", "-", "@") or text[:1].isspace() else text


def _lines(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
