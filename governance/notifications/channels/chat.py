"""Chat, through Apprise, which is imported only when needed because it is slow to load."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from governance.notifications.channels import NotSent
from governance.notifications.wording import Wording

# Several services render markup and mentions in what Apprise calls plain text, and they share no way to escape it.
# So each such character becomes one that looks like it and means nothing.
_LOOKALIKES = str.maketrans("@<>[]`*~|#\\", "＠‹›［］ˋ∗∼∣＃＼")
_IN_CONTEXT = {r"(?<![^\W_])_|_(?![^\W_])": "＿", r"&(?=\w+;)": "＆", r":(?=//)": "∶"}

_said: ContextVar[list[str] | None] = ContextVar("said", default=None)


def service_of(address: str) -> str:
    """The name of the service at this address. Raises ValueError if there is none."""
    with _overhearing():
        service = _service(address)
    if service is None:
        raise ValueError(
            "Apprise cannot use this address. Give one URL with all its tokens, such as slack://TOKEN_A/TOKEN_B/TOKEN_C."
        )
    return str(service.service_name)


def send(address: str, wording: Wording) -> str:
    import apprise

    facts = [f"{name}: {inert(value)}" for name, value in wording.facts]
    # The link comes early, because some services cut a message short.
    body = "\n".join([wording.advice, wording.url, *facts])
    with _overhearing() as said:
        service = _service(address)
        if service is None:
            raise NotSent("Apprise can no longer use this address. Enter it again.")
        title = f"{wording.label}: {inert(wording.topic)}"
        if apprise.Apprise(service).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            return f"{service.service_name} took it."
    if status := re.search(r"error=([1-5][0-9]{2})\b", " ".join(said)):
        raise NotSent(f"{service.service_name} answered {status[1]}.")
    raise NotSent(f"{service.service_name} could not be reached, or refused it.")


def inert(text: str) -> str:
    for pattern, lookalike in _IN_CONTEXT.items():
        text = re.sub(pattern, lookalike, text)
    return text.translate(_LOOKALIKES)


def _service(address: str) -> Any:
    import apprise

    asset = apprise.AppriseAsset(app_id="Rienda", app_desc="Rienda", async_mode=False, interpret_emojis=False)
    return apprise.Apprise.instantiate(address, asset=asset)


@contextmanager
def _overhearing() -> Iterator[list[str]]:
    """Keep what Apprise says out of the log, since it quotes addresses. An agent's own use of it still logs."""
    logging.getLogger("apprise").addFilter(_is_not_ours)
    said: list[str] = []
    token = _said.set(said)
    try:
        yield said
    finally:
        _said.reset(token)


def _is_not_ours(record: logging.LogRecord) -> bool:
    said = _said.get()
    if said is not None:
        said.append(record.getMessage())
    return said is None
