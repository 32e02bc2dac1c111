"""The `stage` fixture: real workers with the agents of crash_agents.py, and the ledger of their target."""

import json
from collections import Counter
from pathlib import Path

import pytest

from approvals.actions import contracts
from runs import clock
from runs.models import Run
from tests.support.services import wait_until


class Stage:
    def __init__(self, deployment, cast):
        self.deployment, self.cast = deployment, cast
        deployment.agents.append(Path(__file__).with_name("crash_agents.py"))
        # No claim lapses by itself, however slow the machine. `kill` ends them.
        deployment.environment["RIENDA_CLAIM_SECONDS"] = 600

    def begin(self, **variables):
        engine = self.deployment.start_engine(**variables)
        self.cast.cast_on("sender")
        return engine

    def start(self, *calls, **more):
        fields = {"input": {"calls": [list(call) for call in calls], **more}}
        return contracts.start("sender", fields, **self.cast.by(self.cast.owner))[0]

    def held(self, *names):
        wait_until(
            lambda: all((self.deployment.folder / f"held {name}").exists() for name in names), f"{names} to be held"
        )

    def release(self):
        (self.deployment.folder / "release").touch()

    def kill(self):
        self.deployment.engine.kill()
        Run.objects.exclude(claimed_by="").update(claim_expires_at=clock.now())

    def reach(self, run, state):
        wait_until(lambda: self.cast.state(run) == state, f"run {run.pk} to be {state}")

    @property
    def ledger(self):
        path = self.deployment.folder / "ledger.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def received(self):
        return Counter(line["name"] for line in self.ledger)


@pytest.fixture
def stage(deployment, cast):
    return Stage(deployment, cast)
