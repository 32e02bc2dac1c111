"""Loads the fixtures. `environment` comes first: it sets Django up."""

SUPPORT = [
    "environment",
    "preload",
    "skips",
    "services",
    "databases",
    "deployments",
    "world",
    "stage",
    "api",
    "browser",
]

pytest_plugins = [f"tests.support.{name}" for name in SUPPORT]
