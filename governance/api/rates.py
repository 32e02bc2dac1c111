"""How often one person or agent may call the API. Each web process counts for itself, so a request costs no write."""

import math
import threading
from time import monotonic

from django.conf import settings

from runs.refusals import Refusal


class TooMany(Refusal):
    status = 429


class Limiter:
    """A token bucket for each caller, which holds a minute's worth and fills evenly."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # Only authenticated callers get an entry, so there are no more than accounts and agents.
        self._buckets: dict[str, tuple[float, float]] = {}

    def admit(self, caller: str) -> None:
        most = settings.RIENDA_REQUESTS_PER_MINUTE
        with self._lock:
            now = monotonic()
            left, then = self._buckets.get(caller, (most, now))
            left = min(most, left + (now - then) * most / 60)
            self._buckets[caller] = (left - 1 if left >= 1 else left, now)
        if left < 1:
            detail = f"The limit is {most:,} requests a minute for each person or agent."
            raise TooMany("rate_limited", detail, retry_after=math.ceil((1 - left) * 60 / most))


limiter = Limiter()
