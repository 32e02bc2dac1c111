"""Only the drill's own worker process can die at a boundary."""

import subprocess
import sys

from tests.support.environment import ROOT, process_environment

SERVER = """
import sys, django
django.setup()
from governance.asgi import Application
from governance.engine import boundaries, worker
Application()
print(boundaries.watcher, [name for name in sys.modules if name.startswith("governance.drill")])
"""


def test_a_server_has_no_watcher_and_none_of_the_drills_code():
    environment = process_environment(DJANGO_SETTINGS_MODULE="governance.settings")
    assert subprocess.check_output([sys.executable, "-c", SERVER], env=environment, text=True) == "None []\n"


def test_nothing_else_in_the_product_names_the_watcher():
    sources = [path for package in ("governance", "approvals", "runs") for path in (ROOT / package).rglob("*.py")]
    naming = [str(path.relative_to(ROOT)) for path in sources if "boundaries.watcher" in path.read_text()]
    assert naming == ["governance/drill/worker.py"]
