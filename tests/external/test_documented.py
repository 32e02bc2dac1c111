import os
import subprocess
import sys
import threading
import tomllib
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from approvals.actions import ending
from runs.models import Run
from tests.external.documented import ROOT, refunded, write_examples
from tests.support.services import PATIENCE, wait_until
from tests.support.skips import program

pytestmark = pytest.mark.sqlite
# Runs a script with the SDK's wheel first on the path, and with the server and the frameworks out of reach.
ALONE = """
import runpy, sys
sys.modules.update(dict.fromkeys(["django", "celery", "governance", "approvals", "runs", "langchain"]))
sys.path[:0] = ["wheel", "."]
import rienda
assert "wheel" in rienda.__file__
runpy.run_path(sys.argv[1])
try:
    import rienda.adapters.langchain
except ImportError as error:
    print(error)
"""


@pytest.fixture
def play(world, api, site, tmp_path):
    """Runs the docs' script that registers the agent, and then the agent's own script twice, approving once."""
    write_examples(tmp_path)

    def play(register, agent, **variables):
        def spawn(command, holder):
            own = {"PATH": os.environ["PATH"], "RIENDA_URL": site.url, "RIENDA_TOKEN": api(holder).secret}
            return subprocess.Popen(command, cwd=tmp_path, env=own | variables, stdout=subprocess.PIPE, text=True)

        def output(process):
            try:
                said = process.communicate(timeout=PATIENCE)[0]
            finally:
                process.kill()
            assert process.returncode == 0, said
            return said

        output(spawn(register, world.root))
        support = world.cast_on("support")
        first = spawn(agent, support)
        try:
            run = wait_until(Run.objects.first)
            world.approve(wait_until(lambda: world.pending(run))[0], arguments={"order": "8812", "amount": "30.00"})
        finally:
            output(first)
        assert world.state(run) == "waiting: outcome_review"
        ending.accept(run.pk, **world.by(world.owner))
        said = output(spawn(agent, support))
        assert (world.state(run), run.checkpoints.get().material) == ("completed", True)
        return run, said

    return play


def test_a_shell_script_with_only_curl_completes_a_governed_run(play, world, client):
    received = []

    class Shop(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.headers["Idempotency-Key"], self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    program("curl", install="apt install curl")
    with HTTPServer(("127.0.0.1", 0), Shop) as shop:
        threading.Thread(target=shop.serve_forever, args=(0.01,), daemon=True).start()
        try:
            run, _ = play(["sh", "register.sh"], ["sh", "refund.sh"], SHOP_URL=f"http://127.0.0.1:{shop.server_port}")
        finally:
            shop.shutdown()

    assert received == [(run.effects.get().key, b"order=8812&amount=30.00")]
    client.force_login(world.viewer)
    assert "Reported by the agent" in client.get(f"/runs/{run.pk}/receipt").text


def test_the_sdks_own_wheel_runs_the_python_example_without_django(play, tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    (built,) = WheelBuilder(str(ROOT / "sdk")).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(built) as wheel:
        wheel.extractall(tmp_path / "wheel")
    _, said = play(*([sys.executable, "-c", ALONE, script] for script in ("register.py", "agent.py")))

    assert refunded(tmp_path) == ["30.00"]
    assert "pip install 'rienda-sdk[langchain]'" in said
    assert (tmp_path / "wheel/rienda/py.typed").exists()


def test_the_sdk_asks_for_what_the_server_is_tested_with():
    server, sdk = (tomllib.loads((ROOT / at / "pyproject.toml").read_text())["project"] for at in (".", "sdk"))
    assert sdk["version"] == server["version"]
    assert set(sdk["dependencies"]) < set(server["dependencies"])
    assert sdk["optional-dependencies"].items() < server["optional-dependencies"].items()
