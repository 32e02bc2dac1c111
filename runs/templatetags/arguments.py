"""A tool's arguments as what they are: an email as an email, an edit as a diff, an amount with its currency.

Recognising a shape changes how an argument is drawn, never whether it is.
"""

from collections.abc import Mapping
from typing import Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from runs.templatetags.differences import diff, patch
from runs.templatetags.quantities import as_decimal, money
from runs.templatetags.values import joined, pairs, string, tree, visible

register = template.Library()

_EMAIL_HEADERS = ("from", "sender", "to", "cc", "bcc", "reply_to", "subject")
_EDITS = (("old_string", "new_string"), ("old_str", "new_str"), ("old_text", "new_text"), ("oldText", "newText"))


@register.simple_tag
def arguments(
    values: Any, schema: Any = None, before: Any = None, amount: str = "amount", currency: str = "", artifacts: str = ""
) -> SafeString:
    """`before` is the observed state: a text of several lines under the same key there is shown as a diff."""
    if not isinstance(values, Mapping):
        return tree(values, artifacts)
    if not values:
        return format_html('<p class="muted">{}</p>', "No arguments.")
    rest = dict(values)
    email = _take_email(rest, artifacts)
    edits = _take_edits(rest)
    rows = []
    for key, value in rest.items():
        earlier = before.get(key) if isinstance(before, Mapping) else None
        if key == amount and as_decimal(value) is not None and str(value) == f"{as_decimal(value):f}":
            shown = format_html('<strong class="amount">{}</strong>', visible(money(value, currency)))
        elif isinstance(value, str) and isinstance(earlier, str) and value != earlier and "\n" in value + earlier:
            shown = diff(earlier, value)
        elif key in ("diff", "patch") and isinstance(value, str) and "\n" in value:
            shown = patch(value)
        elif isinstance(value, list) and value and all(map(_is_edit, value)):
            shown = joined(change for edit in value for _, change in _take_edits(dict(edit)))
        else:
            shown = tree(value, artifacts, depth=1)
        rows.append((_label(str(key), schema), shown))
    return format_html('<div class="arguments">{}{}</div>', email, pairs(rows + edits) if rows or edits else "")


def _take_email(rest: dict[str, Any], artifacts: str) -> str:
    if not ("to" in rest and isinstance(rest.get("subject"), str) and isinstance(rest.get("body"), str)):
        return ""
    headers = [
        (key.replace("_", " ").capitalize(), _addresses(rest.pop(key), artifacts))
        for key in _EMAIL_HEADERS
        if key in rest
    ]
    return format_html(
        '<div class="email">{}<div class="email-body">{}</div></div>',
        pairs(headers, "headers"),
        string(rest.pop("body")),
    )


def _addresses(value: Any, artifacts: str) -> SafeString:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return joined(format_html('<span class="chip">{}</span> ', string(item)) for item in value)
    return tree(value, artifacts, depth=1)


def _is_edit(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return tuple(sorted(value, reverse=True)) in _EDITS and all(isinstance(text, str) for text in value.values())


def _take_edits(rest: dict[str, Any]) -> list[tuple[SafeString, SafeString]]:
    return [
        (string(f"{old} → {new}"), diff(rest.pop(old), rest.pop(new)))
        for old, new in _EDITS
        if isinstance(rest.get(old), str) and isinstance(rest.get(new), str)
    ]


def _label(key: str, schema: Any) -> SafeString:
    title = schema
    for step in ("properties", key, "title"):
        title = title.get(step) if isinstance(title, Mapping) else None
    if not isinstance(title, str) or not title:
        return string(key)
    if title.lower() == key.replace("_", " ").lower():
        return string(title.capitalize())
    # A schema may come from someone else's server, so its title never stands in for the real name.
    return format_html("{} <code>{}</code>", string(title), string(key))
