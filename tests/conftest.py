"""Loads the fixtures. `environment` comes first: it sets Django up."""

from pathlib import Path

SUPPORT = ["environment", "skips", "services", "databases", "deployments", "world", "stage", "api", "browser"]

pytest_plugins = [
    f"tests.support.{name}" for name in SUPPORT if (Path(__file__).parent / f"support/{name}.py").exists()
]
