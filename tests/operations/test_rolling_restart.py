import itertools

import httpx
import pytest

from governance.accounts.actions import tokens
from runs.actors import operator
from runs.models import Effect, Event, Run
from tests.support.services import wait_until


@pytest.mark.postgresql
def test_a_rolling_restart_under_load_loses_nothing_and_leaves_no_effect_uncertain(stage, cast):
    deployment, numbers = stage.deployment, itertools.count()
    old_worker, old_web = stage.begin(HOLD=1), deployment.serve()
    headers = {"Authorization": f"Bearer {tokens.issue(cast.owner, actor=operator()).secret}"}
    expected = []

    def load(web, point="none"):
        for number in itertools.islice(numbers, 8):
            names = [f"{number} a", f"{number} b@{point}", f"{number} c"]
            body = {"agent": "sender", "objective": "Send", "input": {"calls": [["blind", name] for name in names]}}
            assert (
                httpx.post(
                    f"{web.url}/api/v1/runs", json=body, headers=headers, trust_env=False, timeout=60
                ).status_code
                == 201
            )
            expected.extend(names)

    load(old_web, "in_flight")
    stage.held(*expected[1::3])
    new_web, new_worker = deployment.serve(), deployment.worker()
    old_worker.terminate().wait_for("stopping")
    load(old_web)
    assert old_web.terminate().wait() == 0
    load(new_web)
    # The old worker is still there, with eight calls in hand that no look-up could settle.
    assert old_worker.alive
    stage.release()
    assert old_worker.wait() == 0

    wait_until(lambda: not Run.objects.exclude(state="completed").exists(), "every run to complete")
    assert stage.received == dict.fromkeys(expected, 1)
    assert not Event.objects.filter(kind__in=["effect.uncertain", "run.recovered"]).exists()
    assert Effect.objects.get(name="0 b@in_flight").result["process"] == old_worker.pid
    assert Effect.objects.get(name="0 c").result["process"] == new_worker.pid
