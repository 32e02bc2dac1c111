"""Each framework's example from the docs, run by the real library in a process of its own, against a scripted model."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from approvals.actions import leases
from governance.external.actions import effects
from runs.actions import findings
from runs.models import Agent, Effect, Run
from runs.refusals import Conflict
from tests.external.documented import refunded, write_examples
from tests.support.model_server import ModelServer, Reply, says
from tests.support.services import wait_until

pytestmark = pytest.mark.sqlite

OWN_TOOL = '''
import shop

def credit(order: str, amount: int) -> str:
    """Give store credit."""
    shop.refund(order, amount, "none")
    if amount == 13:
        raise ConnectionResetError("The reply was lost")
    return f"Credited {amount}"
'''


@dataclass(frozen=True)
class Framework:
    script: str
    modules: str
    own_tool: str


FRAMEWORKS = {
    "langchain": Framework(
        "langchain_agent.py", "rienda.adapters.langchain langchain_openai langgraph.checkpoint.sqlite", "credit"
    ),
    "openai": Framework(
        "openai_agent.py", "rienda.adapters.openai_agents", "__import__('agents').function_tool(credit)"
    ),
    "pydantic": Framework("pydantic_agent.py", "rienda.adapters.pydantic_ai pydantic_ai.models.openai", "credit"),
}


@pytest.fixture(scope="module", params=FRAMEWORKS)
def forker(request):
    framework = FRAMEWORKS[request.param]
    modules = [*framework.modules.split(), "openai.resources.chat", "httpcore", "jsonschema"]
    inherited = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
    with subprocess.Popen(
        [sys.executable, "-u", Path(__file__).with_name("forker.py"), *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        bufsize=1,
        env=inherited | {"OPENAI_AGENTS_DISABLE_TRACING": "1"},
    ) as process:
        process.framework = framework
        yield process


class Program:
    def __init__(self, forker, folder, environment, model):
        self.forker, self.folder, self.environment, self.model = forker, folder, environment, model
        self.script, self.pid = folder / forker.framework.script, None
        self.edit("Client()", "Client(poll_seconds=0.1)")
        self.asks(("refund", {"order": "8812", "amount": "42.00"}))

    def edit(self, old, new):
        assert old in self.script.read_text()
        self.script.write_text(self.script.read_text().replace(old, new))

    def add_own_tool(self):
        self.edit("tools=[]", f"tools=[{self.forker.framework.own_tool}]")
        self.script.write_text(OWN_TOOL + self.script.read_text())

    def asks(self, *turns):
        """One call a turn, with a new id each time as real models give, and then the model repeats what it was told."""

        def reply(request):
            if request.turn < len(turns):
                return Reply(calls=((*turns[request.turn], f"call_{uuid.uuid4().hex}"),))
            return says(" | ".join(request.texts("tool")))

        self.model.play(reply)

    def start(self):
        (self.folder / "output").write_text("")
        job = {"folder": str(self.folder), "script": str(self.script), "environment": self.environment}
        print(json.dumps(job), file=self.forker.stdin)
        self.pid = int(self.forker.stdout.readline())

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def stops(self):
        """Until it has paused, or has raised."""
        return wait_until(lambda: ("Waiting:" in self.output or "Traceback" in self.output) and self.output)

    def pauses(self):
        assert "Traceback" not in self.stops()

    def ends(self):
        print(file=self.forker.stdin)
        status, self.pid = int(self.forker.stdout.readline()), None
        return status

    def kill(self):
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        self.ends()

    def finishes(self):
        """What the model was told."""
        assert self.ends() == 0, self.output
        return Run.objects.get().result


@pytest.fixture
def program(forker, world, api, site, connect, tmp_path):
    write_examples(tmp_path)
    connect({"name": "refund", "resource": "order:{order}", "amount": "amount", "reconcile": True})
    with ModelServer() as model:
        environment = {"RIENDA_URL": site.url, "RIENDA_TOKEN": api(world.cast_on("support")).secret}
        environment |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "none", "MODEL": "small"}
        program = Program(forker, tmp_path, environment, model)
        yield program
        print(program.output)
        if program.pid:
            program.kill()


def test_it_pauses_is_killed_and_restarted_and_makes_the_approved_effect_once(world, program):
    program.start()
    program.pauses()
    program.kill()
    program.start()
    program.pauses()
    assert refunded(program.folder) == []
    world.approve(Run.objects.get(), arguments={"order": "8812", "amount": "30.00"})

    assert '"30.00"' in program.finishes()
    assert refunded(program.folder) == ["30.00"]
    # It went on from the framework's own saved state, and did not ask the model for the call again.
    assert [request.turn for request in program.model.requests] == [0, 1]


@pytest.mark.parametrize("saved_state", ["kept", "lost"])
def test_killed_just_after_the_effect_it_does_not_repeat_it(world, program, saved_state):
    (program.folder / "die").touch()
    program.start()
    program.pauses()
    world.approve(Run.objects.get())
    assert program.ends() == -signal.SIGKILL
    assert (Effect.objects.get().state, refunded(program.folder)) == ("started", ["42.00"])
    for pattern in ("graph.db*", "state.json", "paused.pickle") if saved_state == "lost" else ():
        for path in program.folder.glob(pattern):
            path.unlink()

    program.start()
    assert '"42.00"' in program.finishes()
    assert (Effect.objects.get().attempts.get().known_by, refunded(program.folder)) == ("look-up", ["42.00"])


def test_the_model_receives_a_denials_reason(world, program):
    program.start()
    program.pauses()
    world.deny(Run.objects.get(), "The parcel was delivered")
    assert "The parcel was delivered" in program.finishes()
    assert refunded(program.folder) == []


def test_a_revoke_after_the_approval_stops_it_at_the_last_moment(world, program, monkeypatch):
    start, refusals = effects.start, []

    def revoke_first(*arguments, **options):
        monkeypatch.setattr(effects, "start", start)
        leases.revoke_run(Run.objects.get().pk, **world.by(world.admin))
        (program.folder / "output").write_text("")
        try:
            return start(*arguments, **options)
        except Conflict as refusal:
            refusals.append(refusal)
            raise

    monkeypatch.setattr(effects, "start", revoke_first)
    program.start()
    program.pauses()
    run = Run.objects.get()
    world.approve(run)
    assert wait_until(lambda: refusals)[0].code == "lease"
    wait_until(lambda: "was revoked" in program.output)
    program.kill()
    program.start()
    program.pauses()
    program.kill()
    assert (Effect.objects.get().attempt, refunded(program.folder)) == (0, [])

    leases.issue(run.pk, {"tools": ["refund"]}, **world.by(world.admin))
    program.start()
    program.finishes()
    assert refunded(program.folder) == ["42.00"]


def test_an_unlisted_tool_of_the_frameworks_own_is_high_risk_and_its_exception_is_no_proof(world, program):
    def pending():
        return wait_until(lambda: (run := Run.objects.first()) and world.pending(run))[0]

    program.add_own_tool()
    program.asks(*[("credit", {"order": "8812", "amount": 5})] * 2)
    program.start()
    first = pending()
    assert (first.effect.headline, first.effect.risk) == ("Call the unlisted tool credit", "high")
    world.approve(first, arguments={"order": "8812", "amount": 4})
    world.approve(second := pending(), arguments={"order": "8812", "amount": 13})
    wait_until(lambda: Effect.objects.filter(pk=second.effect_id, reason_code="effect_uncertain").exists())

    findings.resolve(second.effect_id, attempt=1, outcome="applied", result="Seen in the shop", **world.by(world.owner))
    if program.ends() != 0:  # The OpenAI Agents SDK cannot pause inside a tool.
        assert "openai_agents.Stopped: Nobody knows" in program.output
        program.start()
        program.finishes()
    assert Run.objects.get().result == "Credited 4 | Seen in the shop"
    assert refunded(program.folder) == ["4", "13"]


def test_the_other_shapes_of_each_framework_are_governed_too(world, program):
    world.set_policy(Agent.objects.get(), tools={"unlisted": {"risk": "low"}})
    script = Path(__file__).with_name("shapes") / program.script.name
    program.script.write_text(OWN_TOOL + script.read_text())
    turns = [("credit", {"order": "1", "amount": "many"}), ("credit", {"order": "1", "amount": 5})]
    program.asks(*([("transfer_to_billing", {})] if script.name.startswith("openai") else []), *turns)
    program.start()

    assert program.finishes().endswith("| Credited 5")
    (made,) = Effect.objects.filter(state="succeeded")
    assert (made.arguments["amount"], refunded(program.folder)) == (5, ["5"])
    assert not Effect.objects.exclude(state__in=["succeeded", "failed"]).exists()
