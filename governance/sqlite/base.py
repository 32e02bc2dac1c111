"""SQLite makes a waiting writer sleep and try again, so a busy thread can starve the others for many seconds, among
them the one that renews claims. Here the threads of a process queue on a lock before they begin a transaction.
"""

import threading
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

_locks: dict[str, threading.Lock] = {}


class DatabaseWrapper(base.DatabaseWrapper):
    _held: "threading.Lock | None" = None

    def _start_transaction_under_autocommit(self) -> None:
        lock = _locks.setdefault(str(self.settings_dict["NAME"]), threading.Lock())
        if not lock.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"]):
            raise OperationalError("database is locked")
        self._held = lock
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._let_go()
            raise

    def _commit(self) -> Any:
        # A commit that fails is followed by a rollback.
        super()._commit()  # type: ignore[misc]
        self._let_go()

    def _rollback(self) -> Any:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._let_go()

    def _close(self) -> Any:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._let_go()

    def _let_go(self) -> None:
        lock, self._held = self._held, None
        if lock is not None:
            lock.release()
