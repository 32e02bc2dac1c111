"""`make soak`: see docs/soak.md."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tests.soak.plan import FORMS, Plan
from tests.soak.soaking import soak

parser = argparse.ArgumentParser(prog="make soak", description="Drive effects through faults, and judge the ledger.")
parser.add_argument("--form", choices=FORMS, default="full")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--break", dest="broken", action="append", default=[], choices=["reconciliation", "leases"])
parser.add_argument("--keep", action="store_true", help="keep the logs even if it passes")
options = parser.parse_args()

# So that the servers are stopped and the disk is unmounted.
signal.signal(signal.SIGTERM, signal.default_int_handler)
plan, folder = Plan(FORMS[options.form], options.seed), Path(tempfile.mkdtemp(prefix="rienda-soak-"))
print(f"The {options.form} soak, seed {plan.seed}: {len(plan.jobs):,} runs. Logs are in {folder}.", flush=True)
thousands = set()


def tell(payments, faults):
    if payments >= 1000 and payments // 1000 not in thousands:
        thousands.add(payments // 1000)
        print(f"{time.strftime('%X')}  {payments:,} payments, {faults} faults", flush=True)


report = soak(plan, folder, broken=options.broken, tell=tell)
print(report)
if report.passed and not options.keep:
    shutil.rmtree(folder)
sys.exit(not report.passed)
