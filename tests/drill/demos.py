"""A running `rienda demo`, as the person who started it knows it."""

import re
import sqlite3
from contextlib import closing

from governance.home import DATABASE_FILE
from tests.support.services import wait_until


class Demo:
    def __init__(self, process, home):
        self.process, self.home = process, home
        process.wait_for("carries on where it was")
        self.url = process.wait_for(r"serving at (\S+)")[1]
        self.passwords = dict(re.findall(r"^  (reviewer|owner|admin|viewer) +(\S+)", process.output, re.MULTILINE))

    def states(self):
        with closing(sqlite3.connect(self.home / DATABASE_FILE, timeout=60)) as database:
            rows = database.execute("SELECT id, state, reason_code FROM runs_run")
            return {run: f"{state}: {code}" if code else state for run, state, code in rows}

    def wait_for_state(self, run, state):
        wait_until(lambda: self.states().get(run) == state, f"run {run} to be {state}")

    def mail(self):
        return [path.read_text() for path in (self.home / "demo/mail/new").glob("*")]
