"""What changed between two texts, or between two JSON values."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from runs.templatetags.values import DEEPEST, joined, literal, marked, pairs, string, tree, visible
from runs.visible import Piece, pieces

register = template.Library()

CONTEXT_LINES = 3
# Matching is at least quadratic. Past this many pairs a stretch is shown as removed and added whole.
MOST_COMPARISONS = 250_000

_ABSENT = object()
_SIGNS = {"del": "\u2212", "ins": "+", "span": ""}


@register.simple_tag
def diff(before: str | None, after: str | None) -> SafeString:
    """Lines removed and added. Unchanged stretches fold, and are never left out."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (before, after))
    endings = len({line.endswith("\r\n") for line in old + new if line.endswith("\n")}) > 1
    last_break = bool(old and new) and old[-1].endswith("\n") != new[-1].endswith("\n")

    def shown(line: str) -> list[Piece]:
        parts = list(pieces(line.removesuffix("\r\n").removesuffix("\n")))
        if endings and line.endswith("\r\n"):
            parts.append(Piece("⟨CRLF⟩", True))
        if last_break and not line.endswith("\n"):
            parts.append(Piece("⟨no line break⟩", True))
        return parts

    rows: list[str] = []
    for same, gone, come in _stretches(old, new):
        if same:
            lines = [_line("span", marked(shown(line))) for line in old[gone]]
            rows += _folded(lines, opens=gone.start == 0, closes=gone.stop == len(old))
            continue
        removed, added = [shown(line) for line in old[gone]], [shown(line) for line in new[come]]
        if len(removed) == len(added) <= 20:
            both = [_changed_words(one, other) for one, other in zip(removed, added, strict=True)]
            rows += [_line("del", one) for one, _ in both] + [_line("ins", other) for _, other in both]
        else:
            rows += [_line("del", marked(line)) for line in removed] + [_line("ins", marked(line)) for line in added]
    return format_html('<div class="diff">{}</div>', joined(rows)) if rows else literal("empty text")


def patch(text: str) -> SafeString:
    """Text that is already a unified diff, coloured."""
    kinds = {"+": "ins", "-": "del"}
    rows = (
        _line(kinds[line[0]], visible(line[1:])) if line[:1] in kinds else _line("span", visible(line))
        for line in text.removesuffix("\n").split("\n")
    )
    return format_html('<div class="diff">{}</div>', joined(rows))


def _stretches(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[bool, slice, slice]]:
    shortest = min(len(old), len(new))
    head = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    tail = next((i for i in range(shortest - head) if old[-1 - i] != new[-1 - i]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    yield True, slice(0, head), slice(0, head)
    if (old_end - head) * (new_end - head) > MOST_COMPARISONS:
        yield False, slice(head, old_end), slice(head, new_end)
    else:
        for kind, a, b, c, d in SequenceMatcher(None, old[head:old_end], new[head:new_end]).get_opcodes():
            yield kind == "equal", slice(head + a, head + b), slice(head + c, head + d)
    yield True, slice(old_end, len(old)), slice(new_end, len(new))


def _changed_words(before: list[Piece], after: list[Piece]) -> tuple[SafeString, SafeString]:
    old, new = (
        [Piece(word, mark) for text, mark in line for word in ([text] if mark else re.findall(r" +|[^ ]+", text))]
        for line in (before, after)
    )
    left: list[str] = []
    right: list[str] = []
    for same, gone, come in _stretches(old, new):
        for side, words in ((left, old[gone]), (right, new[come])):
            side.append(marked(words) if same or not words else format_html("<b>{}</b>", marked(words)))
    return joined(left), joined(right)


def _line(kind: str, content: str) -> SafeString:
    return format_html(
        '<{0} class="line"><span class="sign">{1}</span><span>{2}</span></{0}>', kind, _SIGNS[kind], content
    )


def _folded(lines: list[SafeString], *, opens: bool, closes: bool) -> list[SafeString]:
    start, stop = 0 if opens else CONTEXT_LINES, len(lines) - (0 if closes else CONTEXT_LINES)
    if stop - start <= CONTEXT_LINES:
        return lines
    fold = format_html(
        "<details><summary>{} unchanged lines</summary>{}</details>", stop - start, joined(lines[start:stop])
    )
    return [*lines[:start], fold, *lines[stop:]]


@register.simple_tag
def changes(before: Any, after: Any) -> SafeString:
    """Each path at which two JSON values differ, with what it was and what it is."""
    rows = [(string(path or "value"), _change(old, new)) for path, old, new in _differing(before, after, "", 0)]
    return pairs(rows, "tree changes") if rows else format_html('<p class="muted">{}</p>', "No difference.")


def _differing(old: Any, new: Any, path: str, depth: int) -> Iterator[tuple[str, Any, Any]]:
    if depth < DEEPEST and isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            below = f"{path}.{key}" if path else str(key)
            yield from _differing(old.get(key, _ABSENT), new.get(key, _ABSENT), below, depth + 1)
    elif depth < DEEPEST and isinstance(old, list) and isinstance(new, list):
        for index in range(max(len(old), len(new))):
            one, other = (items[index] if index < len(items) else _ABSENT for items in (old, new))
            yield from _differing(one, other, f"{path}[{index}]", depth + 1)
    elif repr(old) != repr(new):  # By repr, since Python holds 1, 1.0 and True equal and a tool may not.
        yield path, old, new


def _change(old: Any, new: Any) -> SafeString:
    if isinstance(old, str) and isinstance(new, str) and ("\n" in old + new or len(old + new) > 120):
        return diff(old, new)
    sides = (_line(kind, tree(value)) for kind, value in (("del", old), ("ins", new)) if value is not _ABSENT)
    return format_html('<div class="diff">{}</div>', joined(sides))
