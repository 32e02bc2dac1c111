"""Real `rienda` processes on the test's own database and home.

On SQLite the deployment is embedded; on PostgreSQL it has Redis and separate workers. The test may use the ORM and
actions meanwhile. What it does there sends no Celery message, so the workers' sweep finds it.
"""

import itertools
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.environment import process_environment
from tests.support.services import PATIENCE, wait_until

RIENDA = str(Path(sys.executable).with_name("rienda"))


class Process:
    """A program whose stdout and stderr go to one log."""

    def __init__(self, command, *, log, environment, cwd):
        self.log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                command, env=environment, cwd=cwd, stdin=subprocess.DEVNULL, stdout=file, stderr=file
            )
        self.pid = self.popen.pid

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    @property
    def alive(self):
        return self.popen.poll() is None

    def wait_for(self, pattern):
        """Wait until the output matches a regular expression, and return the match."""
        wait_until(lambda: not self.alive or re.search(pattern, self.output), f"{pattern!r} in {self.log.name}")
        match = re.search(pattern, self.output)
        assert match, f"{self.log.name} ended with {self.popen.returncode} before {pattern!r}:\n{self.output}"
        return match

    def wait(self):
        """Wait for the process to end, and return its exit status."""
        return self.popen.wait(PATIENCE)

    def kill(self):
        self.popen.kill()
        self.wait()

    def terminate(self):
        """Send SIGTERM and return at once, so that the test can watch the process wind down; then call `wait`."""
        self.popen.terminate()
        return self

    def freeze(self):
        """SIGSTOP. A process frozen inside a transaction keeps its locks, so freeze it while it is in a tool."""
        self.popen.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self):
        self.popen.send_signal(signal.SIGCONT)


class Deployment:
    """Keyword arguments of its methods are environment variables for that process alone; None unsets one."""

    def __init__(self, folder, *, home, database_url=None, redis=None):
        self.folder = folder
        self.home = home
        self.redis = redis
        self.embedded = redis is None
        self.environment = {
            "RIENDA_HOME": home,
            "RIENDA_DATABASE_URL": database_url,
            "RIENDA_REDIS_URL": redis and redis.url,
            "RIENDA_SWEEP_SECONDS": 0.1,
        }
        self.agents = []
        self.processes = []
        self.web = None
        self.engine = None
        self.url = None
        self._numbers = itertools.count(1)

    def add_agents(self, source, name="agents"):
        """Write a file of agents for the processes started from now on, and return its path."""
        path = self.folder / f"{name}.py"
        path.write_text(textwrap.dedent(source))
        if path not in self.agents:
            self.agents.append(path)
        return path

    def _environment(self, variables):
        agents = ",".join(map(str, self.agents))
        return process_environment(**{"RIENDA_AGENTS": agents, **self.environment, **variables})

    def run(self, *arguments, input="", check=True, **variables):
        """Run `rienda ARGUMENTS` to its end; the result has `returncode`, `stdout` and `stderr`."""
        done = subprocess.run(
            [RIENDA, *map(str, arguments)],
            env=self._environment(variables),
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=2 * PATIENCE,
        )
        assert not (check and done.returncode), (
            f"rienda {arguments} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        )
        return done

    def spawn(self, *arguments, **variables):
        """Start `rienda ARGUMENTS` without waiting for anything."""
        log = self.folder / f"{next(self._numbers)}-{arguments[0]}.log"
        command = [RIENDA, *map(str, arguments)]
        self.processes.append(Process(command, log=log, environment=self._environment(variables), cwd=self.folder))
        return self.processes[-1]

    def serve(self, *arguments, **variables):
        """Start a web server, which becomes `web`, at `url`. Each server gets a new port."""
        self.web = self.spawn("serve", "--port", "0", *arguments, **variables)
        self.url = self.web.url = self.web.wait_for(r"serving at (\S+)\n")[1]
        return self.web

    def worker(self, **variables):
        worker = self.spawn("worker", **variables)
        worker.wait_for("worker is ready")
        return worker

    def start_engine(self, **variables):
        """Start the process that runs agents, which becomes `engine`: the server if embedded, else a worker."""
        self.engine = self.serve(**variables) if self.embedded else self.worker(**variables)
        return self.engine

    def start(self, **variables):
        """Start both the web server and the engine."""
        self.start_engine(**variables)
        if not self.embedded:
            self.serve(**variables)
        return self

    wait_until = staticmethod(wait_until)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
            # pytest shows this only if the test failed.
            print(f"--- {process.log.name} ---\n{process.output[-20_000:]}")


@pytest.fixture
def deployment(db, request, tmp_path_factory):
    """Nothing runs until the test starts it. Mark the test `sqlite` or `postgresql` for one mode only."""
    redis = request.getfixturevalue("redis") if db.vendor == "postgresql" else None
    with Deployment(tmp_path_factory.mktemp("deployment"), home=db.home, database_url=db.url, redis=redis) as made:
        yield made


@pytest.fixture
def new_installation(tmp_path_factory):
    """An embedded deployment as a new user has it: no home, no database and no secret key yet."""
    folder = tmp_path_factory.mktemp("installation")
    with Deployment(folder, home=folder / "home") as made:
        made.environment["RIENDA_SECRET_KEY"] = None
        yield made
