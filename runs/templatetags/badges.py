"""Icons, and the badge that gives each state a word, a shape and a colour."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

register = template.Library()

_RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5z"
_OCTAGON = "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4z"

# Strokes on a grid of 16.
ICONS = {
    "ring": _RING,
    "play": "M4.5 2.75v10.5L13 8z",
    "clock": _RING + "M8 4.75V8l2.25 1.5",
    "pause": "M5.5 3v10M10.5 3v10",
    "stop": "M3.5 3.5h9v9h-9z",
    "done": _RING + "M5.25 8.25l2 2l3.5-4",
    "check": "M3 8.5l3.25 3.25L13 4.5",
    "cross": "M4 4l8 8M12 4l-8 8",
    "failed": _RING + "M5.75 5.75l4.5 4.5M10.25 5.75l-4.5 4.5",
    "barred": _RING + "M3.6 12.4l8.8-8.8",
    "minus": _RING + "M5.25 8h5.5",
    "halt": _OCTAGON + "M5.25 8h5.5",
    "blocked": _OCTAGON + "M8 4.75v3.75M8 11v.1",
    "warning": "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
    "question": _RING + "M6.25 6.4a1.75 1.75 0 1 1 2.6 1.5c-.55.3-.85.6-.85 1.1M8 11.25v.1",
    "info": _RING + "M8 7.5v3.5M8 5v.1",
    "unequal": "M3 6h10M3 10h10M10.5 2.5l-5 11",
    "hourglass": "M4 2h8M4 14h8M5 2v2.5L11 11.5V14M11 2v2.5L5 11.5V14",
    "undo": "M5.5 3L2.5 6l3 3M2.5 6h7a3.5 3.5 0 0 1 0 7H7",
    "pulse": "M1.5 8h3l2-5l3 10l2-5h3",
    "eye": "M1.5 8Q4 3.5 8 3.5T14.5 8Q12 12.5 8 12.5T1.5 8zM8 6.5a1.5 1.5 0 1 0 0 3a1.5 1.5 0 1 0 0-3z",
    "diamond": "M8 2l6 6l-6 6l-6-6z",
    "flag": "M3.5 14V2.5h9l-2 3l2 3h-9",
    "bolt": "M9 1.5L3 9h4.5L7 14.5L13 7H8.5z",
    "file": "M3.5 1.75h5.5l3.5 3.5v9h-9zM9 1.75v3.5h3.5",
    "copy": "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
    "download": "M8 2v8.5M4.5 7L8 10.5L11.5 7M2.5 13.5h11",
    "plus": "M8 3v10M3 8h10",
    "search": "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9zM10.25 10.25L14 14",
    "menu": "M2 4h12M2 8h12M2 12h12",
    "next": "M3 8h10M9 4l4 4l-4 4",
    "person": "M8 2a2.75 2.75 0 1 0 0 5.5A2.75 2.75 0 1 0 8 2zM2.75 14c.4-5.3 10.1-5.3 10.5 0",
    "inbox": "M1.75 9l2-6h8.5l2 6v4H1.75zM1.75 9H5.5l1 1.75h3l1-1.75h3.75",
    "overview": "M2 2h5v7H2zM2 11.5h5V14H2zM9.5 2H14v3H9.5zM9.5 7.5H14V14H9.5z",
    "runs": _RING + "M6.75 5.5v5L10.75 8z",
    "authority": "M8 1.75l5.25 2v4c0 3.2-2.2 5.4-5.25 6.5C4.95 13.15 2.75 10.95 2.75 7.75v-4zM5.9 8l1.5 1.5l2.7-3",
    "agents": "M2.5 5h11v8.5h-11zM8 5V2M5.75 8.5v1.25M10.25 8.5v1.25",
    "audit": "M3 1.75h10v12.5H3zM5.75 5h4.5M5.75 8h4.5M5.75 11h2.5",
    "connections": "M5.5 1.5v3M10.5 1.5v3M3.5 4.5h9V7a4.5 4.5 0 0 1-9 0zM8 11.5v3",
    "people": "M6 3a2.25 2.25 0 1 0 0 4.5A2.25 2.25 0 1 0 6 3zM1.5 13.5c.3-4.7 8.7-4.7 9 0M10.75 3.2a2.2 "
    "2.2 0 0 1 0 4.1M12.25 10.1q2 .9 2.25 3.4",
    "workers": "M2 2.5h12v4.5H2zM2 9h12v4.5H2zM4.75 4.75h.1M4.75 11.25h.1",
    "destinations": "M14 2L2 6.75l5 2.25l2.25 5zM14 2L7 9",
    "notifications": "M2.5 11.5l1.5-2V6a4 4 0 0 1 8 0v3.5l1.5 2zM6.5 14h3",
    "tokens": "M5 8a3 3 0 1 0 0 6a3 3 0 1 0 0-6zM7.2 8.8L13.5 2.5M11 5l2 2",
    "security": "M3 7h10v7H3zM5.25 7V4.75a2.75 2.75 0 0 1 5.5 0V7",
    "leave": "M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3l-3 3",
}

# Green is for what is done or in force. An approval that is granted but unused is not done, so it is blue.
STATES = {
    "prepared": ("neutral", "ring"),
    "running": ("info", "play"),
    "waiting": ("warn", "clock"),
    "blocked": ("bad", "blocked"),
    "paused": ("neutral", "pause"),
    "cancelling": ("warn", "hourglass"),
    "completed": ("good", "done"),
    "failed": ("bad", "failed"),
    "cancelled": ("neutral", "barred"),
    "proposed": ("neutral", "ring"),
    "started": ("info", "play"),
    "succeeded": ("good", "done"),
    "uncertain": ("doubt", "question"),
    "conflict": ("doubt", "unequal"),
    "denied": ("bad", "barred"),
    "withdrawn": ("neutral", "undo"),
    "pending": ("warn", "clock"),
    "approved": ("info", "check"),
    "used": ("good", "done"),
    "void": ("neutral", "cross"),
    "expired": ("neutral", "hourglass"),
    "live": ("good", "pulse"),
    "lapsed": ("warn", "hourglass"),
    "spent": ("neutral", "minus"),
    "revoked": ("bad", "barred"),
    "ended": ("neutral", "stop"),
    "read": ("neutral", "eye"),
    "low": ("info", "diamond"),
    "high": ("warn", "warning"),
}
TONE_ICONS = {
    "neutral": "ring",
    "info": "info",
    "good": "done",
    "warn": "warning",
    "bad": "blocked",
    "doubt": "question",
}
_WORDS = {"read": "Read only", "low": "Low risk", "high": "High risk"}


@register.simple_tag
def icon(name: str) -> SafeString:
    return format_html('<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>', ICONS[name])


def look_of(state: str, tone: str = "", shape: str = "") -> tuple[str, str]:
    """The tone and icon of a state, unless overridden."""
    usual_tone, usual_shape = STATES.get(state) or (tone or "neutral", TONE_ICONS[tone or "neutral"])
    return tone or usual_tone, shape or usual_shape


@register.simple_tag
def badge(state: str, label: str = "", tone: str = "", shape: str = "") -> SafeString:
    state = str(state)
    tone, shape = look_of(state, tone, shape)
    word = label or _WORDS.get(state) or state[:1].upper() + state[1:].replace("_", " ")
    return format_html('<span class="badge {}" data-state="{}">{}{}</span>', tone, state, icon(shape), word)
