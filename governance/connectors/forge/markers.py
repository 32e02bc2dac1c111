"""Finding an issue or a comment by the marker at the end of its body."""

from collections.abc import Callable
from typing import Any

from governance.connectors.forge.api import Forge
from rienda import Absent, Call, CannotTell, Differs, Finding, Found

Item = dict[str, Any]


def marker(key: str) -> str:
    return f"<!-- rienda:{key} -->"


def marked(body: str, key: str) -> str:
    return f"{body}\n\n{marker(key)}"


def search(
    call: Call, forge: Forge, path: str, sent: dict[str, str], result: Callable[[Item], Item], **query: Any
) -> Finding:
    """The forge's own search is not used: its index lags behind, and so cannot prove that something is absent."""
    earlier: set[Any] = set()
    for _ in range(2):
        seen: set[Any] = set()
        altered, pages = None, 0
        for pages, items in enumerate(forge.pages(path, **query), 1):
            call.progress(f"Looking through page {pages} of {path}")
            if call.cancelled:
                return CannotTell("The look-up ran out of time.")
            seen.update(item["id"] for item in items)
            for item in items:
                if marker(call.key) in (item.get("body") or ""):
                    if all(_tidy(item.get(name) or "") == _tidy(text) for name, text in sent.items()):
                        return Found(result(item))
                    # Someone edited it, or quoted it and the original is still to come.
                    altered = item
        if altered is not None:
            return Differs(result(altered) | {name: altered.get(name) for name in sent})
        # A deletion moves later items up a page, where this pass may have missed one. A second pass shows it.
        if earlier - seen:
            return CannotTell("Items were deleted during the look-up, so one may have been missed.")
        if pages <= 1:
            break
        earlier = seen
    return Absent()


def _tidy(text: str) -> list[str]:
    """Forges trim text and change its line endings."""
    return text.split()
