"""Amounts, dates and durations as people type them, and as we write them back.

A parser either returns the one thing the text can mean or raises `ValidationError` with the cause. It never guesses.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from runs import clock

LONGEST_TEXT = 80
LONGEST_DURATION = timedelta(days=3660)

_UNITS = {
    name: seconds
    for seconds, names in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w wk week weeks",
    }.items()
    for name in names.split()
}
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_TIME_OF_DAY = re.compile(
    r"(?:^|,? (?:at )?|(?<=\d)t)(?P<hour>\d\d?)(?=:| ?[ap]m)(?::(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<offset>z|utc|[+-]\d\d:?\d\d)?$"
)


def zone_named(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if re.fullmatch(r"[\w+/-]{1,64}", name, re.ASCII) else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def parse_number(text: str, *, whole: bool = False) -> Decimal:
    """Read "1.234,50", "1,234.50", "1 234,5" or "-3". Refuse "1,234", which differs by country, unless `whole`."""
    text = _tidy(text).replace("\u2212", "-").replace("\u2019", "'")
    sign, digits = ("-", text[1:]) if text.startswith("-") else ("", text.removeprefix("+"))
    if not whole and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits, re.ASCII):
        thousands, fraction = re.sub("[.,]", "", text), text.replace(",", ".")
        raise ValidationError(f"“{text}” can be read in two ways. Write {thousands} or {fraction}0.", "ambiguous")
    for point in (None,) if whole else (None, ".", ","):
        integer, _, fraction = digits.partition(point) if point else (digits, "", "")
        grouped = r"\d*|[1-9]\d{0,2}([ '.,])\d{3}(\1\d{3})*|[1-9]\d?(,\d\d)+,\d{3}"
        if re.fullmatch(grouped, integer, re.ASCII) and re.fullmatch("[0-9]*", fraction) and (integer or fraction):
            return Decimal(f"{sign}{re.sub('[^0-9]', '', integer) or 0}.{fraction}")
    wanted = "a whole number, such as 1200" if whole else "a number, such as 1234.50 or 1.234,50"
    raise ValidationError(f"“{text}” is not {wanted}.", "invalid")


def parse_amount(text: str) -> Decimal:
    """A number that is not negative. A currency sign is refused, since it may not be the currency that applies."""
    if re.search(r"[$€£¥₹]|\b[A-Z]{3}\b", text):
        raise ValidationError("Write the amount without a currency.", "invalid")
    amount = parse_number(text)
    if amount.is_signed():
        raise ValidationError("An amount cannot be negative.", "negative")
    return amount


def parse_duration(text: str) -> timedelta:
    """Read "2h", "1h 30m", "1,5 days" or "90 seconds"."""
    text = _tidy(text).lower()
    if re.fullmatch(r"[\d.,:]+", text):
        raise ValidationError(f"“{text}” has no unit. Write it like 90s, 45m, 2h or 3d.", "ambiguous")
    part = r"([0-9]+(?:[.,][0-9]+)?) ?([a-z]+)(?:,? (?:and )?)?"
    parts = re.findall(part, text) if re.fullmatch(f"(?:{part})+", text) else []
    if any(unit.startswith(("mo", "y")) for _, unit in parts):
        raise ValidationError("Months and years vary in length. Write it in days, such as 30d.", "ambiguous")
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValidationError(f"“{text}” is not a length of time, such as 45m, 2h or 1d 12h.", "invalid")
    seconds = sum(parse_number(number) * _UNITS[unit] for number, unit in parts)
    if seconds > LONGEST_DURATION.total_seconds():
        raise ValidationError("That is longer than ten years.", "too_long")
    return timedelta(seconds=float(seconds))


def parse_date(text: str, *, today: date) -> date:
    """Read "2031-03-04", "4 March 2031", "25.12.2031" or "tomorrow". Refuse "3/4/2031", which differs by country."""
    text = _tidy(text)
    if (days := {"yesterday": -1, "today": 0, "tomorrow": 1}.get(text.lower())) is not None:
        return today + timedelta(days=days)
    readings = set()
    for pattern in (*_DATE_FORMATS, "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"):
        with suppress(ValueError):
            readings.add(datetime.strptime(text.replace(",", ""), pattern).replace(tzinfo=UTC).date())
    if len(readings) > 1:
        choices = " or ".join(f"{day.day} {day:%B %Y}" for day in sorted(readings))
        raise ValidationError(f"“{text}” can be read in two ways. Write {choices}.", "ambiguous")
    if not readings:
        raise ValidationError(f"“{text}” is not a date, such as {today:%Y-%m-%d} or {today:%d %b %Y}.", "invalid")
    day = readings.pop()
    if not 1900 <= day.year <= 2999:
        raise ValidationError("The year must be between 1900 and 2999.", "invalid")
    return day


def parse_moment(text: str, *, now: datetime, zone: tzinfo, day_at: time | None = None) -> datetime:
    """Read "in 2h", "3d ago", "tomorrow 9am" or "2031-03-04 17:00", in `zone` unless the text gives an offset.

    A day with no time of day means `day_at`, and is refused without one.
    """
    text = _tidy(text).lower()
    if text == "now":
        return now
    if text.endswith(" ago"):
        return now.astimezone(UTC) - parse_duration(text.removesuffix(" ago"))
    if text.startswith(("in ", "+")) or re.match(rf"[0-9.,]+ ?({'|'.join(_UNITS)})(?![a-z])", text):
        return now.astimezone(UTC) + parse_duration(text.removeprefix("in ").removeprefix("+"))
    today = now.astimezone(zone).date()
    match = _TIME_OF_DAY.search(text)
    day = parse_date((text[: match.start()] or "today") if match else text, today=today)
    at = _time_of_day(match) if match else day_at
    if at is None:
        raise ValidationError(f"Add a time of day, such as {day:%Y-%m-%d} 17:00.", "ambiguous")
    if at.tzinfo:
        return datetime.combine(day, at).astimezone(UTC)
    first, second = (datetime.combine(day, at, zone).replace(fold=fold) for fold in (0, 1))
    if match and first.utcoffset() != second.utcoffset():
        if first.timestamp() > second.timestamp():
            raise ValidationError(f"The clocks in {zone} skip {at:%H:%M} on that day.", "invalid")
        choices = f"{first:%H:%M%z} or {second:%H:%M%z}"
        raise ValidationError(f"{at:%H:%M} happens twice in {zone} on that day. Write {choices}.", "ambiguous")
    return first.astimezone(UTC)


def _time_of_day(match: re.Match[str]) -> time:
    hour, offset = int(match["hour"]), (match["offset"] or "").replace("utc", "z").upper()
    with suppress(ValueError):
        if not match["half"] or 1 <= hour <= 12:
            hour = hour % 12 + 12 * (match["half"] == "pm") if match["half"] else hour
            return time.fromisoformat(f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}{offset}")
    raise ValidationError(f"“{match[0].strip(', t')}” is not a time of day.", "invalid")


def _tidy(text: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise ValidationError(f"Use at most {LONGEST_TEXT} characters.", "too_long")
    return " ".join(text.split())


def write_number(number: Decimal) -> str:
    """Text that `parse_number` reads back as the same number."""
    text = f"{number:f}"
    return f"{text}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text


def write_duration(length: timedelta) -> str:
    """Text that `parse_duration` reads back as the same length."""
    parts, rest = [], length
    for unit in "dhm":
        count, rest = divmod(rest, timedelta(seconds=_UNITS[unit]))
        parts += [f"{count}{unit}"] if count else []
    if rest or not parts:
        parts.append(f"{write_number(Decimal(str(rest.total_seconds()))).removesuffix('.0')}s")
    return " ".join(parts)


def write_moment(moment: datetime) -> str:
    """Text that `parse_moment` reads back, in the reader's zone, as the same second."""
    local = timezone.localtime(moment)
    repeated = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    return local.strftime("%Y-%m-%d %H:%M" + ":%S" * bool(local.second) + "%z" * repeated)


class AmountField(forms.Field):
    """Cleans to a `Decimal`, or None when empty."""

    widget = forms.TextInput(attrs={"inputmode": "decimal", "autocomplete": "off", "class": "short"})

    def prepare_value(self, value: Any) -> Any:
        return write_number(value) if isinstance(value, Decimal) else value

    def to_python(self, value: Any) -> Decimal | None:
        text = str(self.prepare_value(value) or "")
        return parse_amount(text) if text.strip() else None


class DurationField(forms.Field):
    """Cleans to a `timedelta`, or None when empty. The initial value may be a number of seconds."""

    widget = forms.TextInput(attrs={"autocomplete": "off", "class": "short", "placeholder": "45m, 2h, 3d"})

    def prepare_value(self, value: Any) -> Any:
        length = timedelta(seconds=value) if isinstance(value, int | float) else value
        return write_duration(length) if isinstance(length, timedelta) else length

    def to_python(self, value: Any) -> timedelta | None:
        text = str(self.prepare_value(value) or "")
        return parse_duration(text) if text.strip() else None


class ZonedText(str):
    """What was typed, with the zone that the form named beside the box."""

    zone: tzinfo | None = None


def zone_of(text: object) -> tzinfo:
    return getattr(text, "zone", None) or timezone.get_current_timezone()


class MomentInput(forms.TextInput):
    """Names its zone and sends it back, because the browser may report another between showing and sending."""

    def __init__(self) -> None:
        super().__init__({"autocomplete": "off", "placeholder": "tomorrow 9:00, in 2h"})

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        return format_html(
            '<span class="with-unit">{0}<span>{1}</span><input type="hidden" name="{2}__zone" value="{1}"></span>',
            super().render(name, value, attrs, renderer),
            zone_of(value),
            name,
        )

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> ZonedText | None:
        if data.get(name) is None:
            return None
        text = ZonedText(data[name])
        text.zone = zone_named(data.get(f"{name}__zone", ""))
        return text


class MomentField(forms.Field):
    """Cleans to an aware `datetime`, or None when empty. `day_at` is the time of day that a bare date means."""

    widget = MomentInput

    def __init__(self, *, day_at: time | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.day_at = day_at

    def prepare_value(self, value: Any) -> Any:
        return write_moment(value) if isinstance(value, datetime) else value

    def to_python(self, value: Any) -> datetime | None:
        text = self.prepare_value(value) or ""
        return parse_moment(text, now=clock.now(), zone=zone_of(value), day_at=self.day_at) if text.strip() else None
