"""Three payment systems on one loopback port, with the ledger that a soak is judged by.

`searchable` answers look-ups, `deduplicating` pays once for each key, and `blind` does neither. They live in the
soak's own process, so a request that a killed worker had sent still lands.
"""

import json
import socketserver
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from tests.soak.plan import LONGEST_DELAY_SECONDS, SETTLE_SECONDS, TIMEOUT_SECONDS


@dataclass(frozen=True)
class Request:
    tool: str
    key: str
    attempt: int
    arguments: dict
    # The moment after its start was committed, on the machine's monotonic clock.
    started: float
    pid: int

    @property
    def order(self):
        return self.arguments["order"]


@dataclass(frozen=True)
class Payment:
    id: str
    request: Request


class Ledger:
    def __init__(self):
        self.requests = []
        self.payments = defaultdict(list)
        self.paid = 0
        self.refused = set()
        self.too_old = 0


class Targets(socketserver.ThreadingTCPServer):
    request_queue_size = 512

    def __init__(self, plan):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.plan, self.ledger = plan, Ledger()
        # Each is called with a worker's process id once its payment is made, and before it can hear of it.
        self.traps = []
        self._lock = threading.Lock()
        self._by_key, self._by_account, self._troubled = {}, Counter(), set()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def drain(self):
        """Wait until no request that has arrived can still land."""
        latest = max((request.started for request in self.ledger.requests), default=0)
        time.sleep(max(latest + SETTLE_SECONDS - time.monotonic(), 0))

    def paid_for(self, order):
        """What a person finds in the books."""
        with self._lock:
            return next(iter(self.ledger.payments.get(order, ())), None)

    def answer(self, message, hang_up):
        """None drops the connection."""
        verb = message.pop("verb")
        if verb == "pay":
            return self._pay(Request(**message), hang_up)
        with self._lock:
            if verb == "count":
                return {"payments": self._by_account[message["account"]]}
            found = self._by_key.get(("searchable", message["key"]))
            return {"found": found and self._reply(found)}

    def _pay(self, request, hang_up):
        order = self.plan.orders[request.order]
        dice = self.plan.dice(f"{order.name} {request.attempt}")
        with self._lock:
            self.ledger.requests.append(request)
            trouble = order.trouble if order.name not in self._troubled or order.trouble == "invalid" else ""
            self._troubled.add(order.name)
            if trouble == "invalid":
                self.ledger.refused.add(order.name)
        if trouble in ("invalid", "busy"):
            return {"refused": "invalid_input" if trouble == "invalid" else "rate_limited"}
        if trouble == "lose_request":
            return None
        if trouble == "hang_up_and_pay_later":
            hang_up()
        held = trouble in ("slow", "hang_up_and_pay_later")
        delay = dice.uniform(TIMEOUT_SECONDS, LONGEST_DELAY_SECONDS) if held else dice.uniform(0, 0.02)
        time.sleep(max(request.started + delay - time.monotonic(), 0))
        payment = self._enter(request)
        if payment is None or trouble == "lose_reply":
            return None
        with suppress(IndexError):
            self.traps.pop()(request.pid)
        time.sleep(dice.uniform(0, 0.02))
        return self._reply(payment)

    def _enter(self, request):
        target = request.tool.removesuffix("_reviewed")
        with self._lock:
            if target == "deduplicating" and (earlier := self._by_key.get((target, request.key))):
                return earlier
            # The promise holds only while no request outlives `settle`. The soak's own delays are shorter, but a
            # stalled machine's need not be, so such a request is dropped as a gateway's timeout would drop it.
            if time.monotonic() - request.started >= SETTLE_SECONDS:
                self.ledger.too_old += 1
                return None
            self.ledger.paid += 1
            payment = self._by_key[target, request.key] = Payment(f"payment{self.ledger.paid}", request)
            self.ledger.payments[request.order].append(payment)
            self._by_account[request.arguments["account"]] += 1
            return payment

    def _reply(self, payment):
        large = self.plan.orders[payment.request.order].trouble == "large"
        return {"id": payment.id} | ({"statement": "x" * 270_000} if large else {})


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        # The other end may be killed at any point.
        with suppress(OSError):
            line = self.rfile.readline()
            if line.endswith(b"\n"):
                reply = self.server.answer(json.loads(line), lambda: self.wfile.write(b"\n"))
                self.wfile.write(b"\n" if reply is None else json.dumps(reply).encode() + b"\n")
