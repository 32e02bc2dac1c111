"""Telling workers "look at this run". The message may be lost or repeated; the sweep finds whatever is due."""

import logging
import time
from collections.abc import Iterable

from celery import current_app
from django.conf import settings

TASK = "rienda.advance"
_QUIET_SECONDS = 10
_MOST = 200

log = logging.getLogger(__name__)
_quiet_until = 0.0


def nudge(run_ids: Iterable[int]) -> None:
    global _quiet_until
    if not settings.RIENDA_NUDGES or time.monotonic() < _quiet_until:
        return
    try:
        for run_id in list(run_ids)[:_MOST]:
            current_app.send_task(TASK, (run_id,), retry=False)
    except Exception as error:
        # A dead broker takes seconds to fail, and no request should wait for that twice.
        _quiet_until = time.monotonic() + _QUIET_SECONDS
        log.warning("The broker cannot be reached, so runs wait for the sweep: %s", error)
