"""What `rienda doctor` looks at. Each check gives findings, or raises; none changes anything that it did not make."""

import secrets
from collections.abc import Callable, Iterator
from typing import Literal

from django.conf import settings
from django.db import connection
from redis import Redis

from approvals import halts
from governance import schema
from governance.connectors import actions as connections
from governance.engine import sweep
from governance.startup import register_agents
from runs import actors, artifacts, clock, keys, registry
from runs.actions import workers as living
from runs.models import Connection, Receipt

Finding = tuple[Literal["ok", "warning", "failed"], str]


def database() -> Iterator[Finding]:
    schema.ensure()
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA quick_check(1)")
            (verdict,) = cursor.fetchone()
            yield (
                ("ok", "SQLite, migrated and sound.")
                if verdict == "ok"
                else ("failed", f"SQLite is damaged: {verdict}")
            )
            return
        cursor.execute(
            "SELECT current_setting('server_version'), current_setting('fsync'), current_setting('synchronous_commit')"
        )
        version, *durability = cursor.fetchone()
    yield "ok", f"PostgreSQL {version}, migrated."
    if "off" in durability:
        yield "warning", "fsync or synchronous_commit is off, so a power cut can lose the record of an effect's start."


def broker() -> Iterator[Finding]:
    if settings.RIENDA_REDIS_URL is None:
        yield "ok", "None is needed: the worker runs inside `rienda serve`."
        return
    with Redis.from_url(settings.RIENDA_REDIS_URL, socket_timeout=5, socket_connect_timeout=5) as redis:
        redis.ping()
    yield "ok", "Redis answers."


def workers() -> Iterator[Finding]:
    count, now = living.alive().count(), clock.now()
    if count:
        yield "ok", f"{count} alive."
    elif settings.RIENDA_EMBEDDED:
        yield "warning", "None is alive. `rienda serve` runs one."
    else:
        yield "failed", "None is alive. Start one with `rienda worker`."
    if count and (oldest := sweep.oldest_due(now)) and now - oldest > sweep.BEHIND:
        yield (
            "failed",
            f"A run has been due for {(now - oldest).total_seconds():.0f} seconds. Add a worker, or restart them.",
        )
    for halt in halts.holding():
        yield "warning", f"Halt {halt.pk} holds {halt}: {halt.reason}"


def storage() -> Iterator[Finding]:
    sha256, _ = artifacts.put([secrets.token_bytes(32)])
    try:
        fault = artifacts.fault(sha256)
    finally:
        artifacts.remove(sha256)
    yield (
        ("failed", f"An artifact that was just stored {fault}.")
        if fault
        else ("ok", "An artifact was stored, read and removed.")
    )


def signing_keys() -> Iterator[Finding]:
    public = keys.public_keys()
    latest = Receipt.objects.order_by("-pk").first()
    if latest is not None and latest.sealed["public_key"] not in public:
        yield (
            "failed",
            f"The latest receipt was signed by a key that is not in {settings.RIENDA_KEYS}. Hosts must share keys.",
        )
    else:
        yield "ok", f"Receipts are signed by {public[-1]}."
    for path in settings.RIENDA_KEYS.iterdir():
        if path.stat().st_mode & 0o077:
            yield "warning", f"Other users of this host can read {path}."


def agents() -> Iterator[Finding]:
    problems = register_agents()
    yield from (("failed", problem) for problem in problems)
    if registry.loaded or not problems:
        yield "ok", f"Loaded {', '.join(registry.loaded)}." if registry.loaded else "RIENDA_AGENTS names none."


def outside_systems() -> Iterator[Finding]:
    names = list(Connection.objects.order_by("name").values_list("name", flat=True))
    if not names:
        yield "ok", "There are none."
    for name in names:
        outcome = connections.try_connection(name, actor=actors.operator())
        yield "ok" if outcome["ok"] else "failed", f"{name}: {outcome['message']}"


# In order, each with whether it needs the database.
CHECKS: dict[str, tuple[Callable[[], Iterator[Finding]], bool]] = {
    "database": (database, False),
    "broker": (broker, False),
    "workers": (workers, True),
    "storage": (storage, False),
    "keys": (signing_keys, True),
    "agents": (agents, True),
    "connections": (outside_systems, True),
}
