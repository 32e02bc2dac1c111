from django.apps import AppConfig


class SteeringConfig(AppConfig):
    name = "governance.steering"
