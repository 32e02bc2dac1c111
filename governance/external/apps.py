from typing import TYPE_CHECKING

from django.apps import AppConfig

if TYPE_CHECKING:
    from rienda import Agent
    from runs.models import Definition


class ExternalConfig(AppConfig):
    name = "governance.external"

    def ready(self) -> None:
        from runs import registry

        registry.builders["external"] = _external
        registry.builders["gateway"] = _gateway
        registry.borrowers.add("gateway")


# Both import on first use, so that every command does not pay for the engine and the connectors.


def _external(definition: "Definition") -> "Agent":
    from governance.external.definitions import Config, build

    return build(definition.agent.name, Config.model_validate(definition.spec["config"]), definition.version)


def _gateway(definition: "Definition") -> "Agent":
    from governance.external.gateway.agent import Config, build

    return build(definition.agent.name, Config.model_validate(definition.spec["config"]), definition.version)
