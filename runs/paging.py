"""Keyset paging on integer primary keys. A page costs the same however deep it is, and new rows never shift it."""

import re
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.db.models import QuerySet

from runs.refusals import Invalid

DEFAULT_SIZE = 50
LARGEST_SIZE = 1000
LARGEST_KEY = 2**63 - 1

Row = TypeVar("Row")


@dataclass(frozen=True)
class Page(Generic[Row]):
    items: list[Row]
    next: str | None


def paginate(
    rows: "QuerySet[Any, Row]", cursor: str | None = None, *, size: int = DEFAULT_SIZE, newest_first: bool = True
) -> Page[Row]:
    """The rows after `cursor`, in key order. Rows from `.values()` must include `id`."""
    if size < 1:
        raise Invalid("invalid_limit", "A page holds at least one item.", "limit")
    size = min(size, LARGEST_SIZE)
    if cursor:
        if not re.fullmatch("[0-9]{1,19}", cursor) or int(cursor) > LARGEST_KEY:
            raise Invalid("invalid_cursor", "That cursor did not come from this list.", "cursor")
        rows = rows.filter(pk__lt=int(cursor)) if newest_first else rows.filter(pk__gt=int(cursor))
    items = list(rows.order_by("-pk" if newest_first else "pk")[: size + 1])
    if len(items) <= size:
        return Page(items, None)
    last: Any = items[size - 1]
    return Page(items[:size], str(last["id"] if isinstance(last, dict) else last.pk))
