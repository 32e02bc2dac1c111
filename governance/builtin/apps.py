from typing import TYPE_CHECKING

from django.apps import AppConfig

if TYPE_CHECKING:
    from rienda import Agent
    from runs.models import Definition


class BuiltinConfig(AppConfig):
    name = "governance.builtin"

    def ready(self) -> None:
        from runs import registry

        registry.builders["builtin"] = _rebuild
        registry.borrowers.add("builtin")


def _rebuild(definition: "Definition") -> "Agent":
    # Imported on first use, so that every command does not pay for the connectors.
    from governance.builtin.definitions import rebuild

    return rebuild(definition)
