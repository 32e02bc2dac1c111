from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import ValidationError
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from runs import clock, typed
from tests.support.properties import seeded

MADRID = ZoneInfo("Europe/Madrid")
NOW = datetime(2031, 3, 4, 23, 30, tzinfo=UTC)  # Already the 5th in Madrid.


def moment(text, **options):
    return typed.parse_moment(text, now=NOW, zone=MADRID, **options)


def day(text):
    return typed.parse_date(text, today=NOW.date())


@pytest.mark.parametrize("text", ["1234.5", "1234,50", "1,234.50", "1.234,50", " 1\u202f234,5 ", "1’234.50", "+1234.5"])
def test_an_amount_as_people_write_it(text):
    assert typed.parse_amount(text) == Decimal("1234.5")


@pytest.mark.parametrize("text", ["90m", "1h30m", "1 h 30 min", "1,5 hours", "1.5H", "1 hour and 30 minutes", "5400s"])
def test_a_duration_as_people_write_it(text):
    assert typed.parse_duration(text) == timedelta(minutes=90)


@pytest.mark.parametrize(
    "text", ["2031-12-25", "25.12.2031", "25/12/2031", "12/25/2031", "Dec 25, 2031", "25 december 2031"]
)
def test_a_date_as_people_write_it(text):
    assert day(text) == date(2031, 12, 25)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("tomorrow 9am", "2031-03-06T08:00Z"),
        ("17:00", "2031-03-05T16:00Z"),
        ("today at 12 am", "2031-03-04T23:00Z"),
        ("4 March 2031, 5:30 PM", "2031-03-04T16:30Z"),
        ("2031-07-01 09:00", "2031-07-01T07:00Z"),
        ("2031-07-01T09:00:00Z", "2031-07-01T09:00Z"),
        ("2031-10-26 02:30+01:00", "2031-10-26T01:30Z"),
        ("in 2h", "2031-03-05T01:30Z"),
        ("3d ago", "2031-03-01T23:30Z"),
    ],
)
def test_a_moment_is_read_in_the_readers_zone(text, meant):
    assert moment(text) == datetime.fromisoformat(meant)


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (typed.parse_amount, "1,234", "two ways"),
        (typed.parse_amount, "1.234", "two ways"),
        (typed.parse_amount, "$5", "without a currency"),
        (typed.parse_amount, "-5", "negative"),
        (typed.parse_amount, "NaN", "not a number"),
        (typed.parse_amount, "1e9", "not a number"),
        (typed.parse_amount, "1,23,4", "not a number"),
        (typed.parse_amount, "9" * 500, "at most 80"),
        (typed.parse_duration, "30", "no unit"),
        (typed.parse_duration, "1 month", "vary in length"),
        (typed.parse_duration, "9" * 60 + "d", "ten years"),
        (day, "3/4/2031", "4 March 2031 or 3 April 2031"),
        (day, "2031-02-30", "not a date"),
        (moment, "2031-03-04", "Add a time of day"),
        (moment, "25:00", "not a time of day"),
        (moment, "2031-03-30 02:30", "skip 02:30"),
        (moment, "2031-10-26 02:30", "happens twice"),
    ],
)
def test_what_is_unclear_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(ValidationError, match=cause):
        read(text)


def test_a_bare_date_is_accepted_where_the_field_says_what_it_means():
    assert moment("2031-07-01", day_at=time.min) == datetime(2031, 6, 30, 22, tzinfo=UTC)


def test_a_moment_is_read_in_the_zone_that_the_form_named(monkeypatch):
    monkeypatch.setattr(clock, "frozen", NOW)
    field = typed.MomentField()
    sent = field.widget.value_from_datadict({"at": "2031-07-01 9:00", "at__zone": "Europe/Madrid"}, {}, "at")
    with timezone.override("Asia/Tokyo"):
        assert field.clean(sent) == datetime(2031, 7, 1, 7, tzinfo=UTC)


@seeded
@given(
    st.decimals(0, 10**12, places=3),
    st.timedeltas(timedelta(0), timedelta(days=3000)).map(
        lambda it: timedelta(milliseconds=it // timedelta(0, 0, 1000))
    ),
    st.integers(0, 10**9).map(lambda seconds: NOW + timedelta(seconds=seconds)),
)
@example(Decimal("1.234"), timedelta(seconds=1.234), datetime(2031, 10, 26, 1, 30, tzinfo=UTC))
def test_what_a_form_writes_it_reads_back(amount, length, at):
    assert typed.parse_amount(typed.write_number(amount)) == amount
    assert typed.parse_duration(typed.write_duration(length)) == length
    with timezone.override(MADRID):
        assert moment(typed.write_moment(at)) == at
