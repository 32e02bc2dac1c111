from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        from rienda import Artifact
        from runs import artifacts

        Artifact.opener = artifacts.open_checked
