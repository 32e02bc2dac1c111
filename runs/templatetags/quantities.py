"""Times, lengths of time, money, sizes and meters."""

from datetime import datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from django import template
from django.template import Context
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from runs import clock

register = template.Library()

NOTHING = "\u2014"


@register.simple_tag(takes_context=True)
def when(context: Context, value: datetime | str | None, style: str = "relative") -> str:
    """A time as "relative" ("3 min ago"), "left" ("18 min left"), "exact", or "both" relative and exact."""
    if not value:
        return NOTHING
    at = datetime.fromisoformat(value) if isinstance(value, str) else value
    if style == "exact":
        return format_html('<time datetime="{}">{}</time>', at.isoformat(), moment(at))
    now = _now(context)
    return format_html(
        '<time class="when {0}" datetime="{1}" data-now="{2}" title="{3}">'
        '<span class="near">{4}</span><span class="exact"> {5}{3}</span></time>',
        style,
        at.isoformat(),
        now.isoformat(),
        moment(at),
        relative((at - now).total_seconds(), left=style == "left"),
        "until " if style == "left" else "",
    )


def _now(context: Context) -> datetime:
    # The clock is a query, so a page reads it once however many times it shows.
    cache = vars(getattr(context, "request", None) or context)
    if "shown_at" not in cache:
        cache["shown_at"] = clock.now()
    now: datetime = cache["shown_at"]
    return now


def relative(seconds: float, *, left: bool = False) -> str:
    """static/js/times.js continues these words in the browser."""
    length = int(abs(seconds))
    if left and seconds <= 0:
        return "time is up"
    if length < 10 and not left and seconds <= 0:
        return "just now"
    steps = ((60, 1, "s"), (7200, 60, "min"), (172800, 3600, "h"), (float("inf"), 86400, "days"))
    words = next(f"{length // unit} {name}" for below, unit, name in steps if length < below)
    return f"{words} left" if left else f"in {words}" if seconds > 0 else f"{words} ago"


@register.filter
def moment(value: datetime | None) -> str:
    if not value:
        return NOTHING
    local = timezone.localtime(value)
    return f"{local.day} {local:%b %Y, %H:%M:%S %Z}"


@register.filter
def duration(value: timedelta | float | None) -> str:
    """The two largest units: "2 h 5 min"."""
    if value is None or isinstance(value, str):
        return NOTHING
    seconds = max(value.total_seconds() if isinstance(value, timedelta) else float(value), 0)
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    days, rest = divmod(round(seconds), 86400)
    parts = [(days, "day" if days == 1 else "days"), (rest // 3600, "h"), (rest // 60 % 60, "min"), (rest % 60, "s")]
    first = next((index for index, (count, _) in enumerate(parts) if count), None)
    return "0 s" if first is None else " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count)


def as_decimal(value: object) -> Decimal | None:
    """The value as a number of a size worth writing out in full."""
    try:
        found = Decimal(str(value))
    except InvalidOperation:
        return None
    return found if found.is_finite() and abs(found.adjusted()) < 40 else None


@register.filter
def money(value: object, currency: str = "") -> str:
    """At least two decimals, and never rounded: "1,234.50 EUR", "0.00042"."""
    if value is None or value == "":
        return NOTHING
    amount = as_decimal(value)
    if amount is None:
        return str(value)
    whole, _, fraction = f"{amount:,f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2} {currency or ''}".strip()


@register.filter
def number(value: object) -> str:
    found = as_decimal(value)
    return NOTHING if found is None else f"{found:,f}"


@register.filter
def size(value: object) -> str:
    count = as_decimal(value)
    if count is None:
        return NOTHING
    if count < 1000:
        return "1 byte" if count == 1 else f"{count} bytes"
    power = min(count.adjusted() // 3, 4)
    return f"{count / 1000**power:.1f}".removesuffix(".0") + f" {' kMGT'[power]}B"


@register.simple_block_tag
def meter(content: str, label: str, value: Any, limit: Any = None) -> SafeString:
    """A label, the words in the block, and a bar if there is a limit to measure against."""
    used, most = (as_decimal(x.total_seconds() if isinstance(x, timedelta) else x) for x in (value, limit))
    bar = ""
    if used is not None and most is not None:
        share = min(max(used / most, Decimal(0)), Decimal(1)) if most else Decimal(1)
        tone = "bad" if share >= 1 else "warn" if share >= Decimal("0.8") else "info"
        bar = format_html('<meter class="{}" value="{}" aria-label="{}"></meter>', tone, f"{share:.3f}", label)
    return format_html(
        '<div class="meter"><span class="label">{}</span><span class="reading">{}</span>{}</div>', label, content, bar
    )
