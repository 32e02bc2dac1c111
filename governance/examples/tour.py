"""The demo's runs, and what it tells the person who started it."""

import shlex
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from approvals import policy_file
from approvals.actions import contracts, policies
from governance.examples import accounts, surroundings
from rienda import canonical
from runs import access, actors
from runs.models import Agent, Run
from runs.visible import visible


@dataclass(frozen=True)
class Sight:
    agent: str
    objective: str
    input: dict[str, Any]
    advice: str

    @property
    def key(self) -> str:
        """The same key gives the same run, which is how the demo carries on where it was."""
        return f"demo-{canonical.digest([self.objective, self.input])[:16]}"


def sights(folder: Path) -> list[Sight]:
    parcel = shlex.quote(str(surroundings.folder() / "shop" / "parcel-1006"))
    return [
        Sight(
            "report",
            f"Report on {folder.name or folder} and email it to the team",
            {"folder": str(folder)},
            "As reviewer, read the email and approve it. As owner, open the run's receipt.",
        ),
        Sight(
            "refunds",
            "Refund this week's returns",
            {"orders": ["1001", "1002", "1003", "1004"]},
            "As reviewer, choose 'Allow more like it': 5 calls, 200 in total, any order, each at most 50.\n"
            "The shop's reply to 1002 is lost, and Rienda looks it up. 1004 is too large, and asks again.",
        ),
        Sight(
            "refunds",
            "Refund order 1005",
            {"orders": ["1005"]},
            "The shop kept a fee and its reply was lost: a conflict. As owner, say what happened.",
        ),
        Sight(
            "refunds",
            "Refund order 1006 when its parcel is back",
            {"orders": ["1006"]},
            f"The agent gets nowhere and is stopped. Deliver the parcel, then resume the run as owner:\ntouch {parcel}",
        ),
        Sight(
            "home_server",
            "Put a new system on the home server",
            {"hostname": "pantry", "megabytes": 24},
            "Watch the copy. As reviewer, approve the write to the card, which is then read back.",
        ),
    ]


def set_policy() -> None:
    """Only the first time, so that an admin's edits stay."""
    agent = Agent.objects.get(name="refunds")
    if policies.current(agent.pk).version == 0:
        text = (files("governance.examples") / "refunds.toml").read_text()
        policies.save(agent, policy_file.read(text, agent.spec["tools"]), actor=actors.operator())


def start(folder: Path) -> list[tuple[Sight, Run]]:
    owner, started = User.objects.get(username="owner"), []
    for sight in sights(folder):
        agent = Agent.objects.get(name=sight.agent)
        run = Run.objects.filter(agent=agent, key=sight.key).first()
        if run is None and "owner" in access.roles(owner, agent):
            fields = {"objective": sight.objective, "input": sight.input}
            run, _ = contracts.start(sight.agent, fields, actor=actors.operator(), owner=owner, key=sight.key)
        if run is not None:
            started.append((sight, run))
    return started


def welcome(url: str, passwords: dict[str, str | None], started: list[tuple[Sight, Run]]) -> str:
    lines = [f"Rienda is serving at {url}", "", "Sign in as one of these:", ""]
    lines += [f"  {role:<9} {passwords[role] or '(changed)':<17} {does}" for role, does in accounts.ROLES.items()]
    lines += ["", "Things to try:"]
    for number, (sight, run) in enumerate(started, 1):
        lines += ["", f"  {number}. {visible(sight.objective)}: {url}{run.get_absolute_url()}"]
        lines += [f"     {line}" for line in ([f"It is {run.state}."] if run.finished else sight.advice.splitlines())]
    lines += [
        "",
        f"The mail, the reports, the shop and the home server are in {surroundings.folder()}",
        "Stop this at any moment, with Ctrl-C or kill -9. Run it again and it carries on where it was.",
    ]
    return "\n".join(lines)


def drills() -> str:
    """What to type in another terminal while the services run."""
    home, reset = shlex.quote(str(settings.RIENDA_HOME)), """--reset 'rm -rf "$RIENDA_HOME/demo"'"""
    return "\n".join(
        [
            "The examples' services are running. Drill the examples from another terminal:",
            "",
            f"  export RIENDA_HOME={home}",
            f"  export RIENDA_AGENTS={','.join(surroundings.AGENTS.values())}",
            f"  rienda drill report --live {reset}",
            f"""  rienda drill refunds --input '{{"orders": ["1001", "1002"]}}' --live {reset}""",
            f"  rienda drill home_server --live {reset}",
            "",
            "Ctrl-C stops the services.",
        ]
    )
