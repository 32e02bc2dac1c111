"""The deployment under soak: its database, Redis, disk and processes, with a supervisor that replaces the dead."""

import itertools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from governance.home import DATABASE_FILE
from tests.soak import disks
from tests.soak.plan import CLAIM_SECONDS
from tests.support.services import PostgreSQL, Redis, service_folder

ROOT = Path(__file__).resolve().parents[2]


class Process:
    def __init__(self, arguments, log, pid):
        self.arguments, self.log, self.pid = arguments, log, pid
        self.killed = self.frozen = False

    @property
    def ready(self):
        """A process that is killed before it has started up proves little."""
        return not self.killed and any(words in self.log.read_text() for words in ("is ready", "is serving at"))


class Stack(ExitStack):
    """`template` is a migrated database to start from: a SQLite file, or a cluster that has one called `migrated`."""

    def __init__(self, form, folder, *, template=None, **environment):
        super().__init__()
        self.form, self.folder, self.template = form, folder, template
        self.home = folder / "home"
        self.environment = environment
        self.processes = []
        self.exits = Counter()
        self.lock = threading.RLock()
        self._numbers = itertools.count(1)

    def start(self):
        self.home.mkdir(mode=0o700)
        self.disk = self.enter_context(disks.fillable(self.home / "artifacts", mount=self.form.mounts))
        if not self.form.embedded:
            self._start_services()
        elif self.template:
            shutil.copy(self.template, self.home / DATABASE_FILE)
        self._start_nursery()
        port = self._reserve_port()
        self.url = f"http://127.0.0.1:{port}"
        workers = [] if self.form.embedded else [["worker"]] * self.form.workers
        self.processes = [self._fork(arguments) for arguments in [["serve", "--port", str(port)], *workers]]
        closing = threading.Event()
        supervisor = threading.Thread(target=self._supervise, args=[closing], daemon=True)
        supervisor.start()
        self.callback(supervisor.join)
        self.callback(closing.set)

    @property
    def web(self):
        return self.processes[:1]

    @property
    def workers(self):
        return self.processes[1:] or self.web

    def signal(self, process, number):
        self._ask("signal", process.pid, number)

    def kill(self, process):
        """Whether it was this call that killed it."""
        with self.lock:
            was_alive, process.killed = not process.killed, True
            self.signal(process, signal.SIGKILL)
        return was_alive

    def _reserve_port(self):
        """Bound but not listening: its server can bind it too, and while that is down nobody else is given it."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def _start_services(self):
        self.postgresql = PostgreSQL(self.enter_context(service_folder()))
        self.redis = Redis(self.enter_context(service_folder()))
        # Unlike a test's, this database lives long enough to need its statistics.
        self.postgresql.OPTIONS += ("autovacuum=on", "autovacuum_naptime=15s")
        if self.template:
            self.postgresql.copy_from(self.template)
        else:
            self.postgresql.initialise()
        for service in (self.postgresql, self.redis):
            service.port = self._reserve_port()
            self.enter_context(service)
        if not self.template:
            self.postgresql.execute("CREATE DATABASE migrated")
        self.environment |= {"RIENDA_DATABASE_URL": self.postgresql.url("migrated"), "RIENDA_REDIS_URL": self.redis.url}

    def _start_nursery(self):
        inherited = {name: text for name, text in os.environ.items() if not name.startswith(("RIENDA_", "DJANGO_"))}
        own = {
            "DJANGO_SETTINGS_MODULE": "governance.settings",
            "RIENDA_HOME": str(self.home),
            "RIENDA_AGENTS": "tests.soak.agents",
            "RIENDA_CLAIM_SECONDS": str(CLAIM_SECONDS),
            "RIENDA_CONCURRENCY": "4",
        }
        self._nursery = self.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "tests.soak.nursery"],
                cwd=ROOT,
                env=inherited | own | self.environment | self.disk.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                # Ctrl-C is for the soak, which then ends these in order.
                start_new_session=True,
            )
        )
        self.tokens = self._hear()

    def _ask(self, *request):
        with self.lock:
            print(json.dumps(request), file=self._nursery.stdin, flush=True)
            return self._hear()

    def _hear(self):
        line = self._nursery.stdout.readline()
        assert line, "The process that forks the others has ended."
        return json.loads(line)

    def _fork(self, arguments):
        log = self.folder / f"{next(self._numbers):04}-{arguments[0]}.log"
        log.touch()
        return Process(arguments, log, self._ask("start", arguments, str(log)))

    def _supervise(self, closing):
        while not closing.wait(0.1):
            with self.lock:
                ended = dict(self._ask("reap"))
                for place, process in enumerate(self.processes):
                    if process.pid in ended:
                        if process.ready:
                            self.exits[f"{process.arguments[0]} ended by itself, with status {ended[process.pid]}"] += 1
                        process.killed = True
                        self.processes[place] = self._fork(process.arguments)
