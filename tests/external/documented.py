"""The examples of the docs as files, beside a shop that keeps its refunds in a file."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
SHOP = """
import json, os, signal
from pathlib import Path

LEDGER = Path("refunds.jsonl")

def refund(order, amount, reference):
    made = {"order": order, "amount": str(amount), "reference": reference}
    with LEDGER.open("a") as ledger:
        print(json.dumps(made), file=ledger)
    if Path("die").exists():
        Path("die").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    return made

def find_refund(reference):
    made = map(json.loads, LEDGER.read_text().splitlines())
    return next((each for each in made if each["reference"] == reference), None)
"""


def write_examples(folder):
    """Each block whose first line names a file."""
    for page in ("external-agents", "adapters"):
        for code, name in re.findall(r"```\w+\n(# (\w+\.\w+)\n.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S):
            (folder / name).write_text(code)
    (folder / "shop.py").write_text(SHOP)
    (folder / "refunds.jsonl").touch()


def refunded(folder):
    return [json.loads(line)["amount"] for line in (folder / "refunds.jsonl").read_text().splitlines()]
