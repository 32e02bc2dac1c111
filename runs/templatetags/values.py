"""Any JSON value, whole and readable. Every key and every string passes through `runs.visible`."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from runs.templatetags.badges import icon
from runs.templatetags.quantities import size
from runs.visible import Piece, pieces

register = template.Library()

# Below this a phone has no width left to indent, so the rest is shown as JSON text.
DEEPEST = 8


def joined(parts: Iterable[str]) -> SafeString:
    return mark_safe("".join(part if isinstance(part, SafeString) else escape(part) for part in parts))


def marked(parts: Iterable[Piece]) -> SafeString:
    return joined(format_html('<mark class="unseen">{}</mark>', text) if is_mark else text for text, is_mark in parts)


@register.filter
def visible(value: object) -> SafeString:
    """Escaped text, with what would hide in it marked."""
    return marked(pieces("" if value is None else str(value)))


@register.filter
def plain(value: object) -> str:
    """The same without markup, for a title or an attribute."""
    return "".join(piece.text for piece in pieces("" if value is None else str(value)))


def string(value: str) -> SafeString:
    """A key or a string, for which being empty or ending in a space also matters."""
    if not value:
        return literal("empty text")
    core = value if "\n" in value else value.strip(" ")
    before, _, after = value.partition(core) if core else (value, "", "")
    start, end = ([Piece(f"⟨{len(x)} space{'s' * (len(x) > 1)}⟩", True)] if x else [] for x in (before, after))
    return format_html('<span class="text">{}</span>', marked([*start, *pieces(core), *end]))


def literal(word: object) -> SafeString:
    return format_html('<span class="literal">{}</span>', word)


def pairs(rows: Iterable[tuple[str, str]], kind: str = "tree") -> SafeString:
    items = joined(format_html("<div><dt>{}</dt><dd>{}</dd></div>", key, value) for key, value in rows)
    return format_html('<dl class="{}">{}</dl>', kind, items)


@register.simple_tag
def tree(value: Any, artifacts: str = "", depth: int = 0) -> SafeString:
    """`artifacts` is the address to which an artifact's hash is added to link to it."""
    if value is None or isinstance(value, bool | int | float):
        return literal(json.dumps(value))
    if not isinstance(value, Mapping | list | tuple):
        return string(str(value))
    if not value:
        return literal("no fields" if isinstance(value, Mapping) else "empty list")
    if depth >= DEEPEST:
        return format_html('<span class="text mono">{}</span>', visible(_dumped(value, indent=None)))
    if not isinstance(value, Mapping):
        items = joined(format_html("<li>{}</li>", tree(item, artifacts, depth + 1)) for item in value)
        return format_html('<ol class="tree">{}</ol>', items)
    if _is_artifact(value):
        return _artifact(value, artifacts)
    return pairs((string(str(key)), tree(item, artifacts, depth + 1)) for key, item in value.items())


def _is_artifact(value: Mapping[str, Any]) -> bool:
    # Exactly this shape, or a look-alike could carry something that the short form leaves out.
    shape = {"sha256": str, "name": str, "size": int, "media_type": str}
    if {key: type(item) for key, item in value.items()} != shape:
        return False
    return bool(re.fullmatch("[0-9a-f]{64}", value["sha256"]))


def _artifact(value: Mapping[str, Any], address: str) -> SafeString:
    name = string(value["name"])
    return format_html(
        '<span class="artifact">{}<span>{} <span class="muted">{} · {}</span><code>{}</code></span></span>',
        icon("file"),
        format_html('<a href="{}{}">{}</a>', address, value["sha256"], name) if address else name,
        size(value["size"]),
        visible(value["media_type"]),
        value["sha256"],
    )


@register.simple_tag
def raw_json(value: Any = None, label: str = "Raw JSON", text: str | None = None) -> SafeString:
    """The value as JSON behind a disclosure, or `text` as it is stored."""
    return format_html(
        '<details class="disclosure raw"><summary>{}</summary><pre>{}</pre></details>',
        label,
        visible(_dumped(value, indent=2) if text is None else text),
    )


def _dumped(value: Any, *, indent: int | None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)
