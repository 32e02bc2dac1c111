"""Tools for the recorded airline conversations. A worker loads this file, and dies at the boundary in KILL_AT."""

import itertools
import json
import os
import signal
from http.client import HTTPConnection

from governance.engine import boundaries
from rienda import Absent, Found, NotApplied, agent, tool

READS = """calculate get_reservation_details get_user_details list_all_airports search_direct_flight
search_onestop_flight think transfer_to_human_agents""".split()  # noqa: SIM905
WRITES = """book_reservation cancel_reservation send_certificate update_reservation_baggages update_reservation_flights
update_reservation_passengers""".split()  # noqa: SIM905


def send(**request):
    connection = HTTPConnection("127.0.0.1", int(os.environ["AIRLINE_PORT"]))
    connection.request("POST", "/", json.dumps(request).encode())
    with connection.getresponse() as response:
        return json.load(response)


def declare(name):
    def perform(call, /, **arguments):
        # The airline remembers its refusals too, and a look-up can only call those absent.
        result = send(key=call.key) if call.attempt > 1 else None
        result = send(key=call.key, tool=name, arguments=arguments) if result is None else result
        if result.startswith("Error"):
            raise NotApplied("invalid_input", result)
        return result

    def look_up(call):
        result = send(key=call.key)
        return Absent() if result is None or result.startswith("Error") else Found(result)

    made = tool(perform, name=name, schema={"type": "object"}, risk="read" if name in READS else "high", settle=0)
    if name in WRITES:
        made.reconcile(look_up)
    return made


airline = agent(lambda run: None, name="airline", tools=[declare(name) for name in READS + WRITES])

if os.environ.get("KILL_AT"):
    KIND, WHAT, COUNT = os.environ["KILL_AT"].split()
    counter, writes = itertools.count(1), set()

    def watcher(kind, run_id, name):
        if kind == "after_start":
            writes.add((run_id, name))
        what = "write" if (run_id, name) in writes else name.partition(":")[0]
        if (kind, what) == (KIND, WHAT) and next(counter) == int(COUNT):
            os.kill(os.getpid(), signal.SIGKILL)

    boundaries.watcher = watcher
