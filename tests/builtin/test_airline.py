"""The built-in agent plays 100 recorded conversations of τ-bench (Sierra Research) while its workers are killed."""

import json
import random
import re
import threading
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from approvals.models import Approval
from governance.builtin import wording
from governance.builtin.actions import define_agent
from governance.connectors.actions import save_connection
from runs import clock, intents
from runs.actions import steps
from runs.actors import operator
from runs.models import Effect, Event, Run, Step
from tests.builtin import airline_tools
from tests.support.model_server import Error, Hangup, ModelServer, Reply, calls, text_of

SEED = 6
FAULTS = [Error(429, headers={"Retry-After": "1"}), Error(500), Error(503), Hangup()]


def replies(recording):
    """Each reply of the model, with the message that followed it."""
    messages = recording["messages"]
    return [(message, messages[at + 1]) for at, message in enumerate(messages) if message["role"] == "assistant"]


def called(message):
    return [
        (call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in message.get("tool_calls") or ()
    ]


class Model:
    """Checks each history against its recording, and gives the next reply. Some turns meet a fault first."""

    def __init__(self, recordings, chance):
        self.recordings = recordings
        self.turns = [
            (number, turn) for number, each in enumerate(recordings) for turn in range(len(replies(each)) + 1)
        ]
        self.faults = dict(zip(chance.sample(self.turns, 20), FAULTS * 5, strict=True))
        self.unmetered = set(chance.sample(self.turns, 50))
        self.stored = set()
        self.answered = []

    def __call__(self, request):
        number = int(re.search(r"Expected outcome: Recording (\d+)", request.texts("user")[0])[1])
        recorded, turn = replies(self.recordings[number]), (number, request.turn)
        assert turn not in self.stored, f"The stored turn {turn} was requested again."
        self.check(request.messages, self.recordings[number]["messages"], request.turn == len(recorded))
        if fault := self.faults.pop(turn, None):
            return fault
        self.answered.append(turn)
        reply = calls("finish", summary=f"Recording {number}")
        if request.turn < len(recorded):
            message = recorded[request.turn][0]
            made = [(call["function"], call["id"]) for call in message.get("tool_calls") or ()]
            reply = Reply(message["content"], tuple((call["name"], call["arguments"], id) for call, id in made))
        return reply.but(usage=None) if turn in self.unmetered else reply

    def check(self, sent, recorded, whole):
        system, opening, *rest = [message for message in sent if text_of(message) != wording.CHECKPOINT_DUE]
        assert text_of(system).startswith(recorded[0]["content"].strip())
        assert text_of(opening).startswith(recorded[1]["content"])
        following = recorded[2 + len(rest) :]
        assert (not following) if whole else following[0]["role"] == "assistant"
        for got, wanted in zip(rest, recorded[2:], strict=False):
            text = text_of(wanted)
            if wanted["role"] == "tool" and text.startswith("Error"):
                text = wording.failed("invalid_input", text)
            assert (got["role"], text_of(got).strip(), called(got)) == (wanted["role"], text.strip(), called(wanted))


@contextmanager
def airline(expected):
    """Gives its port and the calls that arrived. It has one thread, so a look-up never overtakes an earlier call."""
    arrived, results = [], {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            length = int(self.headers.get("Content-Length", -1))
            body = self.rfile.read(max(length, 0))
            if len(body) == length:
                request = json.loads(body)
                if "tool" in request:
                    arrived.append((request["key"], request["tool"], request["arguments"]))
                    results[request["key"]] = expected[request["key"]][2]
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(results.get(request["key"])).encode())

    class Server(HTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port, arrived
        finally:
            server.shutdown()


def start_runs(cast, recordings, url):
    cast.add(airline_tools.airline)
    priced = {"model": "recorded", "input_price": "2.5", "output_price": "10"}
    save_connection("brain", "model", url, priced, actor=operator())
    [instructions] = {each["messages"][0]["content"] for each in recordings}
    tools = [f"agent/airline/{name}" for name in airline_tools.airline.tools]
    agent = define_agent(
        "desk", {"instructions": instructions, "connection": "brain", "tools": tools}, actor=operator()
    )
    cast.cast_on("desk")
    unreviewed = {name: {"risk": "low"} for name in airline_tools.WRITES if name.startswith("update_")}
    cast.set_policy(agent, complete_unverified=True, budget={"cost": "10"}, tools=unreviewed)
    return [
        cast.create(agent, objective=each["messages"][1]["content"], expected_outcome=f"Recording {number}")
        for number, each in enumerate(recordings)
    ]


@pytest.mark.sqlite
@pytest.mark.timeout(900)
def test_every_recording_plays_through_kills_and_faults(shared_data, deployment, cast):
    recordings = [json.loads(line) for line in shared_data("airline-runs.jsonl").read_text().splitlines()]
    chance = random.Random(SEED)
    # A worker has two runs in hand, so a kill also catches the other wherever it happens to be.
    kills = [
        f"after_record turn {chance.randint(150, 300)}",
        f"after_start write {chance.randint(5, 20)}",
        f"after_success write {chance.randint(5, 30)}",
    ]
    model, expected = Model(recordings, chance), {}
    with ModelServer(model) as server, airline(expected) as (port, arrived):
        runs = start_runs(cast, recordings, server.url)
        numbers = {run.pk: number for number, run in enumerate(runs)}
        for run, recording in zip(runs, recordings, strict=True):
            for turn, (reply, following) in enumerate(replies(recording), 1):
                for call in called(reply):
                    expected[intents.key(run, f"call:{turn}.1")] = (*call, following["content"])

        def act_as_people():
            server.requests.clear()
            assert not server.problems, server.problems[0]
            assert not list(Run.objects.filter(state="blocked").values_list("reason_detail"))
            for run_id, name in Step.objects.filter(kind="ask", state="waiting").values_list("run_id", "name"):
                _, answer = replies(recordings[numbers[run_id]])[int(name.partition(":")[2]) - 1]
                steps.answer(run_id, answer["content"], name=name, **cast.by(cast.owner))
            for approval in Approval.objects.filter(state="pending"):
                cast.approve(approval, work=False)
            return not worker.alive or not Run.objects.filter(finished_at=None).exists()

        for kill_at in [*kills, None]:
            worker = deployment.spawn(
                *("serve", "--port", "0"),
                RIENDA_AGENTS=airline_tools.__file__,
                RIENDA_CLAIM_SECONDS=300,
                RIENDA_CONCURRENCY=2,
                RIENDA_SWEEP_SECONDS=0.25,
                AIRLINE_PORT=port,
                KILL_AT=kill_at,
            )
            deployment.wait_until(act_as_people, "the worker to die or finish", seconds=600)
            assert worker.popen.poll() == (-9 if kill_at else None)
            done = Step.objects.filter(name__startswith="turn:", state="done").values_list("run_id", "name")
            model.stored = {(numbers[run_id], int(name.partition(":")[2]) - 1) for run_id, name in done}
            # The worker is known to be dead, so there is no need to wait for its claims to run out.
            Run.objects.exclude(claimed_by="").update(claim_expires_at=clock.now())

    finished = Run.objects.order_by("pk")
    assert [(run.state, run.result) for run in finished] == [
        ("completed", {"summary": f"Recording {n}"}) for n in range(100)
    ]
    assert all(expected[key][:2] == (tool, arguments) for key, tool, arguments in arrived)
    writes = Counter(key for key, tool, _ in arrived if tool in airline_tools.WRITES)
    assert len(writes) == 121 and set(writes.values()) == {1}
    assert Counter(Effect.objects.values_list("state", flat=True)) == {"succeeded": 88, "failed": 33}

    assert model.stored == set(model.turns) and not model.faults
    interrupted = Event.objects.filter(kind="run.recovered").count()
    assert interrupted >= len(kills) and len(model.answered) - len(model.turns) <= interrupted
    turns = Step.objects.filter(name__startswith="turn:")
    assert sum(turn.stored_result["value"]["usage_estimated"] for turn in turns) == len(model.unmetered)
    print(f"{len(model.turns)} turns, {len(model.answered)} replies, {interrupted} runs interrupted")
