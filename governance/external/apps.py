from django.apps import AppConfig


class ExternalConfig(AppConfig):
    name = "governance.external"
