"""The private folder that holds the embedded database, artifacts, keys and the secret key."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from runs import disk

DATABASE_FILE = "rienda.sqlite3"
RESTORING_FILE = "restore.unfinished"


def make(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = home.stat()
        # A folder that belongs to someone else, such as a shared volume, keeps the mode that they chose.
        if status.st_uid == os.geteuid() and status.st_mode & 0o077 and not status.st_mode & 0o1000:
            home.chmod(0o700)
    except OSError as error:
        raise ImproperlyConfigured(f"RIENDA_HOME: cannot use {home} as a folder: {error.strerror}") from None
    if not os.access(home, os.W_OK | os.X_OK):
        raise ImproperlyConfigured(f"RIENDA_HOME: {home} is not writable by this user")


def secret_key(home: Path) -> str:
    """Django's secret key, made on first use. Processes that start together all end up with the same one."""
    path = home / "secret-key"
    if not path.exists():
        make(home)
        disk.create(path, secrets.token_urlsafe(50).encode())
    if not (key := path.read_text().strip()):
        raise ImproperlyConfigured(f"{path} is empty. Delete it to have a new key made; everyone must sign in again.")
    return key


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that dies with the process. Without `wait`, raise BlockingIOError if another has it."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def sole_server(home: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(home / "server.lock", wait=False))
        except BlockingIOError:
            raise ImproperlyConfigured(
                f"Another Rienda server is already using {home}. Stop it, or give this one another "
                "RIENDA_HOME. To run several servers, set RIENDA_DATABASE_URL and RIENDA_REDIS_URL."
            ) from None
        yield
