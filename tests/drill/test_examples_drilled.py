"""Each shipped example passes a live drill, by the command that `rienda demo --services` prints."""

import json
import re
import shlex
import subprocess

import pytest

from tests.support.deployments import RIENDA
from tests.support.environment import ROOT, process_environment

# The printed reset, but keeping what each trial left at the targets.
KEEPING = 'mv "$RIENDA_HOME/demo" "$(mktemp -d "$RIENDA_HOME/left-XXXXXX")"'


def references(home, agent):
    """The key of each arrival of the agent's last, irreversible effect, from the services' own files."""
    if agent == "report":
        mails = [path.read_text() for path in home.glob("**/demo/mail/new/*")]
        return [re.search(r"Message-ID: <(\w+)@", mail)[1] for mail in mails]
    name = "shop/refunds.json" if agent == "refunds" else "home-server/writes.json"
    return [record["reference"] for path in home.glob(f"**/demo/{name}") for record in json.loads(path.read_text())]


@pytest.mark.sqlite
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("agent", "tool"), [("report", "send_email"), ("refunds", "refund"), ("home_server", "write_device")]
)
def test_the_example_passes_a_live_drill(deployment, agent, tool):
    services = deployment.spawn("demo", "--services")
    services.wait_for("Ctrl-C stops the services")
    variables = dict(shlex.split(line)[0].split("=") for line in re.findall(r"export (.*)", services.output))
    command = re.search(rf"rienda drill {agent} .*", services.output)[0]
    assert command in (ROOT / "docs/drill.md").read_text()

    arguments = [*shlex.split(command)[1:], "--json", "--reset", KEEPING]
    if agent == "refunds":
        # Each order adds sixteen trials. This is the harder of the two: its reply is always lost.
        arguments += ["--input", '{"orders": ["1002"]}']
    done = subprocess.run([RIENDA, *arguments], env=process_environment(**variables), capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["boundaries"]
    kinds = {
        "before_call",
        "after_start",
        "during_call",
        "after_success",
        "after_record",
        "after_checkpoint",
        "waiting",
    }
    assert {row["kind"] for row in rows if row["result"] == "pass"} == kinds
    arrived = references(deployment.home, agent)
    for row in rows:
        assert (row["duplicates"], row["lost_outputs"], row["end_state"]) == (0, 0, "matches"), row
        assert row["at_end"]["verification"] == "verified"
        assert row["steps_redone"] in ([], [row["name"]])
        keys = [effect["key"] for effect in row["at_end"]["effects"] if effect["tool"] == tool]
        assert keys and all(key in arrived for key in keys)
        # A mail server that stalls for longer than `settle` with a message in hand is the documented limit.
        if row["boundary"] != "during_call:send":
            assert [arrived.count(key) for key in keys] == [1] * len(keys), row
