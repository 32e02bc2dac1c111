"""The soak's own record of what people asked for and what Rienda acknowledged. Times are monotonic."""

import math
import time
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Stop:
    """From its acknowledgement until somebody first asked to end it, nothing that it covers may start."""

    kind: str
    # The attempt that each key had reached, for the effects that the reply named as in flight.
    in_flight: dict[str, int]
    job: str | None = None
    tool: str | None = None
    since: float = field(default_factory=time.monotonic)
    until: float = math.inf

    def forbids(self, request, job):
        covered = self.job in (None, job) and self.tool in (None, request.tool)
        named = request.attempt <= self.in_flight.get(request.key, 0)
        return covered and self.since < request.started < self.until and not named


@dataclass
class Record:
    public_key: str = ""
    stops: list[Stop] = field(default_factory=list)
    # By order: when its approval was first sent, and the arguments on the card. One with no answer may have counted.
    consents: dict[str, tuple[float, dict]] = field(default_factory=dict)
    # By job: each acknowledged decision, as (the approval's id, whether it approves).
    votes: dict[str, list[tuple[int, bool]]] = field(default_factory=dict)
    cancels_sent: set[str] = field(default_factory=set)
    receipts: dict[str, dict] = field(default_factory=dict)
    # Runs and effects that were still not over at the end, in words.
    stuck: list[str] = field(default_factory=list)
    actions: Counter = field(default_factory=Counter)
