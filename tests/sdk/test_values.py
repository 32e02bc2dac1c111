import enum
import json
import sys
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from rienda import Artifact, canonical, values
from rienda.errors import UnfitValue
from rienda.money import money, spelt
from tests.support.properties import seeded


class Speed(enum.StrEnum):
    FAST = "fast"


class Point(NamedTuple):
    x: int
    y: Decimal


@dataclass
class Counted:
    count: int

    def __post_init__(self):
        self.count += 1


class Order(BaseModel):
    number: int = Field(alias="orderNumber")
    parts: list[Counted]


def stored(value):
    return json.loads(canonical.text(values.encode(value)))


@pytest.mark.parametrize(
    "value",
    [
        [1, 1.0, True, None, "1", 2**64 + 1, -0.0],
        Decimal("0.10"),
        datetime(2031, 3, 4, 5, 6, 7, 8, tzinfo=UTC),
        datetime(2031, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Madrid")),
        (date(2031, 3, 4), time(9, 30), timedelta(days=400, microseconds=1)),
        [UUID(int=7), Path("a/b"), b"\x00\xff", {3}, frozenset("a")],
        {1: "a", (2, 3): "b", None: "c"},
        {"$type": "decimal", "value": "1"},
        [Speed.FAST, Point(1, Decimal(2)), Counted(1)],
        Order(orderNumber=7, parts=[Counted(1)]),
        Artifact(sha256="a" * 64, name="a.txt", size=1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_with_its_types(value):
    assert repr(values.decode(stored(value))) == repr(value)


@seeded
@given(
    st.recursive(
        st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.binary() | st.dates() | st.none(),
        lambda inner: (
            st.lists(inner) | st.tuples(inner) | st.dictionaries(st.sampled_from(["$type", "value", 1]), inner)
        ),
        max_leaves=8,
    )
)
def test_any_nesting_comes_back_equal(value):
    assert values.decode(stored(value)) == value


def test_reading_a_value_imports_nothing():
    assert "this" not in sys.modules
    assert values.decode({"$type": "object", "class": "this:Thing", "value": {"a": 1}}) == {"a": 1}
    assert "this" not in sys.modules


def test_people_see_a_value_without_its_types():
    assert values.plain(stored({"at": (Point(1, Decimal("2.50")),), 7: Speed.FAST})) == {
        "at": [{"x": 1, "y": "2.50"}],
        "7": "fast",
    }


def circle():
    outer = []
    outer.append(outer)
    return outer


@pytest.mark.parametrize(
    ("value", "cause", "kept"),
    [
        (object(), "cannot be stored", "<object>"),
        (float("nan"), "not a finite number", "nan"),
        ("a\x00", "NUL", "a\ufffd"),
        ("\ud800", "lone surrogate", "\ufffd"),
        (circle(), "nesting", ["<list>"]),
    ],
    ids=["object", "nan", "nul", "surrogate", "circle"],
)
def test_an_unfit_value_is_refused_or_salvaged_around(value, cause, kept):
    with pytest.raises(UnfitValue, match=cause):
        values.encode({"id": 7, "odd": value})
    assert values.salvage({"id": 7, "odd": value}) == ({"id": 7, "odd": kept}, True)
    assert values.salvage({"id": 7}) == ({"id": 7}, False)


def test_a_digest_ignores_key_order_and_nothing_else():
    assert canonical.text({"b": [1, 2**53 + 1], "a": "ñ"}) == '{"a":"ñ","b":[1,9007199254740993]}'
    assert len({canonical.digest(value) for value in (1, 1.0, True, "1", [1], "é", "e\u0301")}) == 7


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('{"a": 1, "a": 2}', "'a' is a duplicate"),
        ('{"a": [NaN]}', "a.0 is NaN"),
        ('{"a": 1e999}', "a is Infinity"),
        ('{"a\\u0000": 1}', "key contains a NUL"),
        ('"\\ud800"', "lone surrogate"),
        ("[" * 5000, "nesting"),
        ("9" * 2000, "more than 4096 bits"),
        (b'"\xff"', "not valid JSON"),
    ],
    ids=range(8),
)
def test_json_that_would_change_on_the_way_in_is_refused(source, cause):
    with pytest.raises(UnfitValue, match=cause):
        canonical.parse(source)


def test_json_saved_with_a_byte_order_mark_is_read():
    assert canonical.parse(b'\xef\xbb\xbf{"a": 1}\r\n') == {"a": 1}


@pytest.mark.parametrize(
    ("value", "meant"), [(0.1, "0.1"), ("420.00", "420.00"), ("1e3", "1000"), ("-0", "0"), ("1e-30", "0.0000000001")]
)
def test_money_is_exact_and_never_rounds_down(value, meant):
    assert spelt(money(value)) == meant


@pytest.mark.parametrize("value", [-1, "NaN", "sNaN", float("inf"), True, None, "1,5", "1e16", [1]], ids=repr)
def test_what_is_not_money_is_refused(value):
    with pytest.raises(ValueError, match=r"number|digits"):
        money(value)
