from importlib import import_module

from django.apps import AppConfig


class GovernanceConfig(AppConfig):
    name = "governance"

    def ready(self) -> None:
        # `runs` publishes through Celery's default app, which would otherwise be one with no broker of ours.
        import_module("governance.celery")
