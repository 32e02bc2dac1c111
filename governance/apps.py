from importlib import import_module
from typing import Any

from django.apps import AppConfig
from django.db.backends.signals import connection_created

IDLE_TRANSACTION_SECONDS = 30


def _bound_idle_transactions(connection: Any, **_: Any) -> None:
    """A process that freezes inside a transaction would otherwise hold its run, and hold up a halt, for good."""
    if connection.vendor == "postgresql":
        connection.connection.execute(f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s'")


class GovernanceConfig(AppConfig):
    name = "governance"

    def ready(self) -> None:
        # `runs` publishes through Celery's default app, which would otherwise be one with no broker of ours.
        import_module("governance.celery")
        connection_created.connect(_bound_idle_transactions)
