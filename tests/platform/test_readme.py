import re
import shlex

import pytest

from runs.models import Run
from tests.support.environment import ROOT
from tests.support.services import wait_until

README = (ROOT / "README.md").read_text()


@pytest.mark.sqlite
def test_the_readmes_agent_runs_by_its_commands(deployment, cast):
    deployment.add_agents(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], "refunds")
    user, start = (shlex.split(line) for line in re.findall(r"^    rienda ((?:user|start) .*)", README, re.MULTILINE))
    deployment.run(*user, RIENDA_AGENTS="refunds.py")
    deployment.run(*start, RIENDA_AGENTS="refunds.py")
    deployment.serve(RIENDA_AGENTS="refunds.py")
    run, ledger = Run.objects.get(), deployment.folder / "refunds.txt"

    wait_until(lambda: cast.state(run) == "waiting: approval")
    assert not ledger.exists()
    cast.approve(run, by=cast.root, work=False)
    wait_until(lambda: cast.state(run) == "waiting: outcome_review")
    assert ledger.read_text().split() == ["8812", run.effects.get().key]


def test_every_link_between_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
