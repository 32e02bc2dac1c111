"""`rienda drill --live` against the real systems. Each target then says how often the effect arrived."""

import json
import os
import shlex
import subprocess
from collections import Counter

import pytest

from governance.connectors.actions import save_connection
from governance.connectors.http.actions import save_operations
from governance.connectors.mcp.actions import configure_tools, import_tools
from runs.actors import operator
from runs.models import Connection
from tests.connectors.systems import INSTALL
from tests.connectors.web_servers import Shop
from tests.support.services import wait_until
from tests.support.skips import program

HOST = operator()
pytestmark = [pytest.mark.sqlite, pytest.mark.timeout(600)]

AGENT = """
from governance.connectors import email, files, forge, http, mcp
from rienda import agent

SETTLE = {settle}
tool = {tool}

@agent(tools=[tool])
def once(run):
    run.call("change", tool, **{arguments!r})
"""
# A kill in mid-call is safe only if the target stalls for less than `settle`, and each such wait is spent for real. So
# by default only targets that cannot answer out of turn get one. FULL_DRILLS=1 makes every kill against every target.
FULL = bool(os.environ.get("FULL_DRILLS"))
SETTLE = 15 if FULL else 0.1
SENT_OR_NOT = ["after_start:change", "after_success:change"]


@pytest.fixture
def drill(deployment):
    """Gives the key of the effect in each trial, after checking that Rienda settled every one without a person."""

    def run(tool, arguments, reset=None, in_mid_call=False):
        deployment.add_agents(AGENT.format(tool=tool, arguments=arguments, settle=SETTLE))
        wanted = SENT_OR_NOT + ["during_call:change"] * in_mid_call
        options = [] if FULL else [word for boundary in wanted for word in ("--only", boundary)]
        options += ["--reset", reset] if reset else []
        process = deployment.spawn("drill", "once", "--live", "--json", *options, RIENDA_CLAIM_SECONDS=120)
        wait_until(lambda: not process.alive, "the drill to end", seconds=500)
        assert process.wait() == 0, process.output
        report, _ = json.JSONDecoder().raw_decode(process.output[process.output.index("{\n") :])
        outcomes = {each["boundary"]: (each["result"], each["end_state"]) for each in report["boundaries"]}
        assert {outcomes[boundary] for boundary in SENT_OR_NOT} == {("pass", "matches")}
        assert {end_state for result, end_state in outcomes.values() if result == "pass"} == {"matches"}
        ends = [report["undisturbed"], *(each["at_end"] for each in report["boundaries"])]
        return [effect["key"] for end in ends for effect in end["effects"]]

    return run


def catalog(name):
    return Connection.objects.get(name=name).catalog


def test_a_folder(drill, tmp_path):
    (root := tmp_path / "root").mkdir()
    save_connection("docs", "files", str(root), actor=HOST)
    reset = f"cd {root} && cat plan.md >> ../seen; echo old > plan.md"
    keys = drill(
        'files.tools("docs", settle=SETTLE).write', {"path": "plan.md", "content": "new\n"}, reset, in_mid_call=True
    )

    assert (tmp_path / "seen").read_text() + (root / "plan.md").read_text() == "new\n" * len(keys)


def test_aiosmtpd_with_dovecot(drill, provider):
    settings, secrets = provider.settings | {"files_sent_mail": True}, {"imap_password": provider.dovecot.PASSWORD}
    save_connection("outbox", "email", provider.url, settings, secrets, actor=HOST)
    keys = drill(
        'email.tools("outbox", settle=SETTLE).send', {"to": ["a@example.com"], "subject": "Hello", "body": "Hi"}
    )

    assert Counter(mail.message["X-Rienda-Key"] for mail in provider.received) == dict.fromkeys(keys, 1)


def test_an_http_service(drill, shop):
    save_connection("shop", "http", shop.url, {}, {"token": "shop-token"}, actor=HOST)
    save_operations("shop", {"refund": Shop.REFUND}, actor=HOST)
    tool = f'http.tools("shop", {catalog("shop")["operations"]!r}, settle=SETTLE).refund'
    keys = drill(tool, {"order": "A1", "amount": "5.00"}, in_mid_call=True)

    assert Counter(refund["reference"] for refund in shop.refunds) == dict.fromkeys(keys, 1)


def test_gitea(drill, gitea):
    repo = gitea.new_repository()
    save_connection("git", "forge", gitea.url, {}, {"token": gitea.token}, actor=HOST)
    keys = drill('forge.tools("git", settle=SETTLE).open_issue', {"repo": repo, "title": "Broken link"})

    bodies = [issue["body"].strip() for issue in gitea.api.get(f"/repos/{repo}/issues").json()]
    assert sorted(bodies) == sorted(f"<!-- rienda:{key} -->" for key in keys)


def test_the_reference_filesystem_mcp_server(drill, tmp_path):
    (root := tmp_path / "root").mkdir()
    save_connection(
        "disk", "mcp", shlex.join([program("mcp-server-filesystem", install=INSTALL), str(root)]), actor=HOST
    )
    import_tools("disk", actor=HOST)
    lookup = {
        "tool": "read_text_file",
        "arguments": {"path": "{path}"},
        "shows": "{content}",
        "missing_error": "ENOENT",
        "absent_on": "an unchanged answer",
    }
    configure_tools("disk", {"read_text_file": {"risk": "read"}, "write_file": {"lookup": lookup}}, actor=HOST)
    tool = f'mcp.tools("disk", {catalog("disk")!r}, settle=SETTLE).write_file'
    keys = drill(
        tool, {"path": f"{root}/plan.md", "content": "new\n"}, f"cd {root} && cat plan.md >> ../seen; rm -f plan.md"
    )

    assert (tmp_path / "seen").read_text() + (root / "plan.md").read_text() == "new\n" * len(keys)


def test_the_reference_git_mcp_server(drill, tmp_path):
    def git(*arguments):
        return subprocess.run(["git", "-C", tmp_path, *arguments], check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "user.name", "Robot")
    git("config", "user.email", "robot@example.com")
    git("-c", "commit.gpgsign=false", "commit", "--allow-empty", "--message", "Start")
    command = shlex.join([program("mcp-server-git", install=INSTALL), "--repository", str(tmp_path)])
    save_connection("repo", "mcp", command, actor=HOST)
    import_tools("repo", actor=HOST)
    lookup = {
        "tool": "git_log",
        "arguments": {"repo_path": "{repo_path}"},
        "shows": "{message}",
        "absent_on": "an unchanged answer",
    }
    configure_tools("repo", {"git_log": {"risk": "read"}, "git_commit": {"lookup": lookup}}, actor=HOST)
    tool = f'mcp.tools("repo", {catalog("repo")!r}, settle=SETTLE).git_commit'
    stage = f"cd {tmp_path} && echo more >> notes && git add notes"
    keys = drill(tool, {"repo_path": str(tmp_path), "message": "Add a note"}, stage)

    assert git("log", "--format=%s").splitlines() == ["Add a note"] * len(keys) + ["Start"]
