"""No container runs here. These tests start what the Compose file names, as local processes."""

import json
import re
import subprocess
import sys

import httpx
import pytest
import yaml

from tests.support.deployments import Deployment
from tests.support.environment import ROOT

DOT_ENV = {"POSTGRES_PASSWORD": "p@ss/word", "RIENDA_URL": "https://rienda.example"}


def compose_services(variables):
    def interpolate(match):
        name, operator, fallback = match.groups()
        return variables[name] if operator == "?" else variables.get(name, fallback)

    text = re.sub(r"\$\{(\w+):([-?])([^}]*)\}", interpolate, (ROOT / "docker/compose.yaml").read_text())
    return yaml.safe_load(text)["services"]


def test_compose_has_no_default_secret_and_publishes_only_the_web_to_loopback():
    with pytest.raises(KeyError, match="POSTGRES_PASSWORD"):
        compose_services({"RIENDA_URL": "https://rienda.example"})
    services = compose_services(DOT_ENV)
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert published == {"web": ["127.0.0.1:8000:8000"]}


def test_the_compose_services_run_as_local_processes(postgresql, redis, tmp_path, request):
    services = compose_services(DOT_ENV)
    name = services["postgres"]["environment"]["POSTGRES_DB"]
    postgresql.execute(f"CREATE DATABASE {name}")
    request.addfinalizer(lambda: postgresql.execute(f"DROP DATABASE {name} WITH (FORCE)"))
    local = {
        "postgres:5432": f"127.0.0.1:{postgresql.port}",
        "redis:6379": f"127.0.0.1:{redis.port}",
        "0.0.0.0": "127.0.0.1",
        "8000": "0",
        "172.16.0.0/12": "127.0.0.1",
    }

    def localised(text):
        return re.sub("|".join(map(re.escape, local)), lambda match: local[match[0]], text)

    with Deployment(tmp_path, home=tmp_path / "home") as site:

        def start(service):
            environment = {key: localised(value) for key, value in services[service]["environment"].items()}
            return site.spawn(*map(localised, services[service]["command"]), RIENDA_SECRET_KEY=None, **environment)

        early = start("worker")
        assert early.wait() == 1
        assert "Run `rienda migrate`" in early.output

        assert start("migrate").wait() == 0
        web, worker = start("web"), start("worker")
        url = web.wait_for(r"serving at (\S+)\n")[1]
        worker.wait_for("worker is ready")

        kind, _, *probe = services["web"]["healthcheck"]["test"]
        assert kind == "CMD"
        probe = [word.replace("http://127.0.0.1:8000", url) for word in probe]
        subprocess.run([sys.executable, *probe], check=True, timeout=60)

        def get(path, *, scheme="https", host="rienda.example"):
            headers = {"host": host, "x-forwarded-proto": scheme}
            return httpx.get(url + path, headers=headers, trust_env=False, timeout=60)

        page = "/static/django_htmx/django-htmx.js"
        proxied = get(page)
        assert proxied.status_code == 200
        assert "max-age" in proxied.headers["strict-transport-security"]
        assert get(page, scheme="http").headers["location"] == f"https://rienda.example{page}"

        assert get("/healthz", host="elsewhere.example").status_code == 400
        assert json.loads(web.wait_for(r"(\{.*DisallowedHost.*\})\n")[1])["level"] == "error"

        assert [process.wait() for process in (web.terminate(), worker.terminate())] == [0, 0]
