"""The one clock. It is the database's, so that every host agrees on what has expired."""

from datetime import UTC, datetime, timedelta

from django.db import connection

from runs import rows

# Tests set this, and then time passes only when they move it.
frozen: datetime | None = None
# A drill sets this, in its own processes, to the waits that it has skipped. Its database is always SQLite.
skipped = timedelta(0)


def now() -> datetime:
    """Read it after taking a lock: waiting for one takes time."""
    if frozen is not None:
        return frozen
    if connection.vendor == "sqlite":
        return datetime.now(UTC) + skipped
    moment: datetime = rows.run("SELECT clock_timestamp()")[0][0]
    return moment.astimezone(UTC)


def sql() -> rows.Statement:
    """The same time inside a statement: an expression, and its parameters."""
    if frozen is None and connection.vendor == "postgresql":
        return "clock_timestamp()", []
    return "%s", [rows.moment(now())]
