"""Columns that give back exactly what was stored, on both databases."""

import json
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from django.db import models

from rienda.money import spelt

if TYPE_CHECKING:
    _Text = models.Field[Any, Any]
else:
    _Text = models.Field

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class JsonText(_Text):
    """JSON kept as text, since `jsonb` reorders keys and rewrites numbers. None is NULL."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else _ENCODER.encode(value)


class DecimalText(_Text):
    """A decimal kept as text, since SQLite's decimals are floats. Add these up in Python."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Decimal | None:
        return None if value is None else Decimal(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else spelt(Decimal(value))
