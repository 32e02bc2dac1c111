"""The one clock. It is the database's, so that every host agrees on what has expired."""

from datetime import UTC, datetime, timedelta

from django.db import connection

from runs import rows

# Tests set this, and then time passes only when they move it.
frozen: datetime | None = None
# A drill sets this, in its own processes, to the waits that it has skipped. Its database is always SQLite.
skipped = timedelta(0)


def now(read: datetime | None = None) -> datetime:
    """Read it after taking a lock: waiting for one takes time. `read` is what a statement gave for `column()`."""
    if frozen is not None:
        return frozen
    if connection.vendor == "sqlite":
        return datetime.now(UTC) + skipped
    moment: datetime = read or rows.scalar(f"SELECT {column()}")
    return moment.astimezone(UTC)


def column() -> str:
    """For a statement to select, which spares `now` one of its own."""
    return "clock_timestamp()" if connection.vendor == "postgresql" else "NULL"


def sql() -> rows.Statement:
    """The same time inside a statement: an expression, and its parameters."""
    if frozen is None and connection.vendor == "postgresql":
        return column(), []
    return "%s", [rows.moment(now())]
