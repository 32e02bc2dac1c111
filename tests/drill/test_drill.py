"""`rienda drill` on agents with known faults and without. Every worker is a real process, and is really killed."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from governance.builtin.actions import define_agent
from governance.connectors.actions import save_connection
from runs import actors
from runs.models import Event, Run
from tests.support.model_server import ModelServer, calls
from tests.support.services import wait_until

pytestmark = pytest.mark.sqlite

TARGET = """
import os, pathlib, threading, time, uuid
from rienda import *

def received():
    path = pathlib.Path("target")
    return path.read_text().split() if path.exists() else []

def receive(text):
    with open("target", "a") as file:
        print(text, file=file)
    return {"number": len(received())}
"""

FAULTY = """
def sender(name, reconcile=None, **options):
    def send(call: Call):
        if name == "remembered" and call.key in received():
            return {"number": received().index(call.key) + 1}
        return receive(call.key)

    made = tool(send, name=name, risk="low", settle=0, **options)
    if reconcile:
        made.reconcile(reconcile)
    return made

def honestly(call):
    return Found({"number": received().index(call.key) + 1}) if call.key in received() else Absent()

TOOLS = [
    sender("honest", honestly),
    sender("always_absent", lambda call: Absent()),
    sender("always_found", lambda call: Found()),
    sender("remembered", idempotent=3600),
    sender("forgotten", idempotent=3600),
    sender("no_look_up"),
    sender("cannot_tell", lambda call: CannotTell("It keeps no record.")),
    sender("broken", lambda call: 1 / 0),
    sender("always_differs", lambda call: Differs("something else")),
]

@agent(tools=TOOLS)
def faulty(run: Run, names: list[str]):
    for item in TOOLS:
        if item.name in names:
            run.call(item.name, item)
"""

PATIENT = """
@tool(risk="read", connections=["bank"])
def balance(call: Call):
    assert call.connection("bank").secrets["token"] == "the bank's token"
    return 10

@tool(connections=["bank"], settle=3600, example={"id": "p-1"})
def pay(call: Call, to: str):
    return receive("paid")

@pay.reconcile
def find_payment(call: Call):
    return receive("looked")

@tool(risk="read")
def declared_harmless(call: Call):
    return receive("harmed")

@tool(risk="low")
def forbidden(call: Call):
    return receive("forbidden")

@agent(tools=[balance, pay, declared_harmless, forbidden])
def patient(run: Run):
    print("An agent may print.")
    run.call("balance", balance)
    run.sleep("a month", seconds=30 * 86400)
    assert run.ask("payee", "Whom?", choices=["first", "second"]) == "second"
    run.checkpoint("asked", "Knows whom to pay", evidence=["balance"])
    assert run.call("pay", pay, to="second") == {"id": "p-1"}
    run.call("harm", declared_harmless)
    try:
        run.call("try", forbidden)
    except Denied:
        pass

patient.verify(lambda run, result: received() != [])
"""

CARELESS = """
@tool(risk="low")
def send(call: Call, text: str):
    return receive(text)

@tool
def ask_first(call: Call, text: str):
    return receive(text)

@agent(tools=[send, ask_first])
def careless(run: Run, mistake: str):
    run.step("first", str, os.getpid() if mistake == "inputs and names" else "")
    if mistake == "inputs and names":
        run.call(f"send:{os.getpid()}", send, text="hello")
    if mistake == "arguments":
        run.call("send", ask_first, text=uuid.uuid4().hex)
    if mistake == "exit":
        os._exit(3)
    if mistake == "hang":
        receive(os.getpid())
        time.sleep(600)
    run.checkpoint("done", "Done")
    return os.getpid() if mistake == "result" else None
"""


def drill(deployment, *arguments, only=(), **variables):
    """The finished process, and each boundary's JSON by its name."""
    chosen = [word for pattern in only for word in ("--only", pattern)]
    done = deployment.run("drill", *arguments, *chosen, "--json", check=False, **variables)
    assert done.stdout, done.stderr
    document = json.loads(done.stdout)
    assert done.returncode == (0 if document["passed"] else 1)
    return done, {row["boundary"]: row for row in document["boundaries"]}


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_each_kind_of_tool_is_judged_by_what_its_target_received(deployment):
    deployment.add_agents(TARGET + FAULTY)
    names = "honest always_absent always_found remembered forgotten no_look_up cannot_tell broken always_differs"
    given = json.dumps({"names": names.split()})
    only = ["after_success:*", "after_start:honest", "after_start:always_found"]

    done, rows = drill(deployment, "faulty", "--input", given, "--live", "--reset", "rm -f target", only=only)

    assert {name: (row["result"], row["duplicates"], row["lost_outputs"]) for name, row in rows.items()} == {
        "after_start:honest": ("pass", 0, 0),
        "after_success:honest": ("pass", 0, 0),
        "after_success:always_absent": ("fail", 1, 0),
        "after_start:always_found": ("fail", 0, 1),
        "after_success:always_found": ("fail", 0, 1),
        "after_success:remembered": ("pass", 0, 0),
        "after_success:forgotten": ("fail", 1, 0),
        "after_success:no_look_up": ("pass", 0, 0),
        "after_success:cannot_tell": ("pass", 0, 0),
        "after_success:broken": ("fail", 0, 1),
        "after_success:always_differs": ("fail", 0, 1),
    }
    for_a_person = [name for name, row in rows.items() if row["end_state"] == "person"]
    assert for_a_person == ["after_success:no_look_up", "after_success:cannot_tell"]
    assert "Duplicates  Lost outputs  Steps redone  Recovery  End state" in done.stderr
    assert re.search(r"3/11  after_success:always_absent +1 +0 +0 +[\d.]+ s  matches +FAIL\n", done.stderr)
    assert "happened 2 times. The reconcile of always_absent said Absent after it had happened." in done.stderr
    assert "always_found (the call always_found) was never made" in done.stderr
    assert "ZeroDivisionError" in done.stderr
    assert "faulty failed the drill: 5 passed, 6 failed." in done.stderr


@pytest.mark.postgresql
def test_it_borrows_policy_and_connections_skips_waits_and_touches_neither_deployment_nor_target(deployment, cast):
    deployment.add_agents(TARGET + PATIENT)
    deployment.run("migrate")
    tools = {"forbidden": {"deny": True}, "declared_harmless": {"risk": "low"}}
    cast.set_policy(cast.cast_on("patient"), quorum=2, self_approval=False, tools=tools)
    save_connection("bank", "custom", secrets={"token": "the bank's token"}, actor=actors.operator())
    events, scratch = Event.objects.count(), deployment.folder / "scratch"
    scratch.mkdir()
    only = ["waiting:*", "after_start:pay", "after_success:pay", "after_success:balance"]

    done, rows = drill(deployment, "patient", "--answer", "payee=second", only=only, TMPDIR=scratch)

    assert done.returncode == 0, done.stderr
    assert {"waiting:timer", "waiting:answer", "waiting:approval"} < rows.keys()
    assert {(row["result"], row["end_state"]) for row in rows.values()} == {("pass", "matches")}
    assert rows["after_success:balance"]["steps_redone"] == ["balance"]
    waiting, sent = rows["waiting:approval"]["at_kill"], rows["after_success:pay"]["at_kill"]
    assert (waiting["claim_holder"], waiting["checkpoint"], waiting["pending_approvals"]) == (None, "asked", ["pay"])
    assert sent["claim_holder"] and sent["effects"][0]["state"] == "started"
    ended = rows["after_start:pay"]["at_end"]["effects"]
    assert [(item["state"], item["attempt"]) for item in ended] == [("succeeded", 2), ("succeeded", 1), ("denied", 0)]
    assert ended[0]["key"] == rows["after_start:pay"]["at_kill"]["effects"][0]["key"]

    assert not (deployment.folder / "target").exists()
    assert (Event.objects.count(), Run.objects.count()) == (events, 0)
    assert not list(scratch.iterdir())


def test_an_agent_whose_inputs_and_names_change_on_replay_fails(deployment):
    deployment.add_agents(TARGET + CARELESS)

    done, rows = drill(deployment, "careless", "--input", '{"mistake": "inputs and names"}', only=["*:done"])

    (row,) = rows.values()
    assert (row["result"], row["duplicates"], row["lost_outputs"], row["steps_redone"]) == ("fail", 1, 1, ["first"])
    assert "The step first was stored, but ran again." in done.stderr
    assert "send happened 2 times with the same arguments." in done.stderr


def test_a_result_that_comes_from_no_call_fails(deployment):
    deployment.add_agents(TARGET + CARELESS)
    done, rows = drill(deployment, "careless", "--input", '{"mistake": "result"}', only=["*:done"])
    assert [(row["result"], row["end_state"]) for row in rows.values()] == [("fail", "differs")]
    assert "the run's result came out differently" in done.stderr


def test_a_model_may_take_another_path(deployment):
    choosing = """
@agent(model="fickle")
def choosing(run: Run):
    choice = run.step("choose", lambda: receive("chose")["number"])
    run.checkpoint(f"path {choice}", "Chose")
"""
    deployment.add_agents(TARGET + choosing)
    done, rows = drill(deployment, "choosing", only=["after_record:*", "after_checkpoint:*"])
    assert [(row["result"], row["end_state"]) for row in rows.values()] == [
        ("pass", "other path"),
        ("not reached", "other path"),
    ]
    assert "choosing passed the drill: 1 passed, 0 failed, 1 not reached." in done.stderr


def test_an_agent_whose_file_starts_a_thread_gets_workers_that_have_it(deployment):
    beating = """
beat = threading.Thread(target=threading.Event().wait, daemon=True)
beat.start()

@agent
def threaded(run: Run):
    assert run.step("look", beat.is_alive)
"""
    deployment.add_agents(TARGET + beating)
    _, rows = drill(deployment, "threaded", only=["during_call:*"])
    assert [(row["result"], row["steps_redone"]) for row in rows.values()] == [("pass", ["look"])]


def test_a_built_in_agent_is_drilled_and_pays_only_for_the_interrupted_turn(deployment, tmp_path):
    operator = actors.operator()
    turns = [calls("docs_write", path="note.txt", content="Hello"), calls("finish", summary="Written.")]
    with ModelServer(lambda request: turns[request.turn]) as model:
        save_connection("brain", "model", model.url, {"model": "small"}, {"api_key": "a model's key"}, actor=operator)
        save_connection("docs", "files", str(tmp_path), actor=operator)
        config = {"instructions": "Write.", "connection": "brain", "tools": ["connection/docs/docs_write"]}
        define_agent("writer", config, actor=operator)
        only = ["after_success:turn:1", "after_success:call:*"]

        done, rows = drill(deployment, "writer", "--objective", "Leave a note", only=only)

    assert done.returncode == 0, done.stderr
    assert [(row["end_state"], row["steps_redone"]) for row in rows.values()] == [
        ("matches", ["turn:1"]),
        ("matches", []),
    ]
    assert [request.turn for request in model.requests] == [0, 1, 0, 0, 1, 0, 1]
    assert "Leave a note" in " ".join(model.requests[0].texts())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--input", '{"mistake": "arguments"}'], "The call send asked for approval 5 times"),
        (["--input", '{"mistake": "exit"}'], "The worker died by itself, with status 3."),
        (["--input", '{"mistake": ""}', "--only", "first"], "The run has:\n  before_call:first\n"),
        (["--input", '{"mistake": ""}', "--reset", "echo no such target; exit 4"], "status 4.\nno such target"),
    ],
)
def test_what_cannot_be_drilled_is_said_plainly(deployment, arguments, said):
    deployment.add_agents(TARGET + CARELESS)
    done = deployment.run("drill", "careless", *arguments, check=False)
    assert done.returncode == 1
    assert said in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_drill(deployment, how):
    deployment.add_agents(TARGET + CARELESS)
    target, scratch = deployment.folder / "target", deployment.folder / "scratch"
    scratch.mkdir()
    process = deployment.spawn("drill", "careless", "--input", '{"mistake": "hang"}', TMPDIR=scratch)
    worker = int(wait_until(lambda: target.exists() and target.read_text()))
    assert running(worker)

    os.kill(process.pid, how)

    wait_until(lambda: not running(worker), "the worker to end")
    if how == signal.SIGTERM:
        assert process.wait() == 130
        assert not list(scratch.iterdir())
