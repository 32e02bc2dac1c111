"""Throwaway PostgreSQL and Redis servers on free loopback ports."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.skips import program

PATIENCE = 60


class ServerDidNotStart(Exception):
    """A server that a test needs, as opposed to the product under test, did not come up."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what="the condition", *, seconds=PATIENCE):
    """Poll until `condition()` is truthy, and return what it gave."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what} after {seconds} s"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return found


class Service:
    """A server process. Subclasses give `command()` and the line, `READY`, that it logs once it listens."""

    READY = ""
    STOP = signal.SIGKILL
    account = {}

    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "log"
        self.port = None
        self.process = None

    def start(self):
        """Starting again keeps the port. At first, a port that someone else took meanwhile is swapped for another."""
        kept_port = self.port
        for _ in range(5):
            self.port = kept_port or free_port()
            with self.log.open("w") as log:
                self.process = subprocess.Popen(
                    self.command(), stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.folder, **self.account
                )
            try:
                wait_until(lambda: self.process.poll() is not None or self.READY in self.log.read_text())
            except AssertionError:
                self.stop()
                break
            if self.process.poll() is None:
                return self
        raise ServerDidNotStart(self.log.read_text())

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(self.STOP)
        self.process.wait(PATIENCE)

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()


class Redis(Service):
    READY = "Ready to accept connections"

    def command(self):
        server = program("redis-server", install="Redis (apt install redis-server)")
        return [server, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--appendonly", "no"]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"


def postgres_program(name):
    """Debian keeps the server's programs off the PATH."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    initdb = installed[-1] if installed else Path(program("initdb", install="PostgreSQL (apt install postgresql)"))
    return str(initdb.resolve().with_name(name))


class PostgreSQL(Service):
    READY = "ready to accept connections"
    STOP = signal.SIGINT
    WAL_SEGMENT_MB = 1
    OPTIONS = (
        "listen_addresses=127.0.0.1",
        "unix_socket_directories=",
        "fsync=off",
        "full_page_writes=off",
        "autovacuum=off",
        "jit=off",
        "shared_buffers=32MB",
        "max_connections=300",
    )

    def __init__(self, folder):
        super().__init__(folder)
        self.data = folder / "data"
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)

    def initialise(self):
        options = ["--username=rienda", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        self._run(postgres_program("initdb"), *options, f"--wal-segsize={self.WAL_SEGMENT_MB}", self.data)
        return self

    def copy_from(self, data):
        subprocess.run(["cp", "-pR", data, self.data], check=True)
        return self

    def _run(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, **self.account)
        if done.returncode:
            raise ServerDidNotStart(done.stderr)

    def command(self):
        options = [word for option in self.OPTIONS for word in ("-c", option)]
        return [postgres_program("postgres"), "-D", self.data, "-p", str(self.port), *options]

    def url(self, database):
        return f"postgresql://rienda@127.0.0.1:{self.port}/{database}"

    def execute(self, *statements):
        import psycopg

        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)


@contextmanager
def service_folder():
    """Outside pytest's own folder, which the account that PostgreSQL runs under cannot enter."""
    folder = Path(tempfile.mkdtemp(prefix="rienda-service-"))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def redis():
    """An empty Redis for this test alone, which it may flush, freeze or restart."""
    with service_folder() as folder, Redis(folder) as server:
        yield server
