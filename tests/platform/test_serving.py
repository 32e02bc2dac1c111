import asyncio
import sqlite3
import stat
from contextlib import closing

import httpx
import pytest
from django.core.management import CommandError, call_command
from django.http import HttpResponse
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from governance import asgi

GREETER = """
    from rienda import agent

    print("noise from an agent's file")

    @agent(tools=[], version="1")
    def greeter(run):
        return {}
"""


def get(url, **options):
    return httpx.get(url, trust_env=False, timeout=60, **options)


def test_a_new_installation_serves_alone_refuses_a_second_server_and_stops_cleanly(new_installation):
    site = new_installation
    site.add_agents(GREETER)
    site.add_agents("import rienda\n1 / 0\n", name="broken")
    server = site.serve()
    assert site.url.startswith("http://127.0.0.1:")

    health = get(f"{site.url}/healthz")
    assert (health.status_code, health.json()) == (200, {"status": "ok"})
    assert "default-src 'self'" in health.headers["content-security-policy"]
    assert get(f"{site.url}/healthz", headers={"host": "elsewhere.example"}).status_code == 400
    assert get(f"{site.url}/static/django_htmx/django-htmx.js").status_code == 200
    server.wait_for("rienda user NAME --admin")
    assert "broken.py" in server.output and "ZeroDivisionError" in server.output
    assert stat.S_IMODE(site.home.stat().st_mode) == 0o700
    key = (site.home / "secret-key").read_text()

    site.add_agents(GREETER.replace("greeter", "latecomer"), name="more")
    second = site.run("serve", "--port", "0", check=False)
    assert second.returncode == 1
    assert f"already using {site.home}" in second.stderr
    with closing(sqlite3.connect(site.home / "rienda.sqlite3")) as database:
        assert database.execute("PRAGMA journal_mode").fetchall() == [("wal",)]
        assert database.execute("SELECT name FROM runs_agent").fetchall() == [("greeter",)]

    server.kill()
    assert site.serve().terminate().wait() == 0
    assert (site.home / "secret-key").read_text() == key


@pytest.mark.sqlite
def test_a_worker_without_redis_is_refused_with_the_fix(db):
    with pytest.raises(CommandError, match="needs RIENDA_REDIS_URL"):
        call_command("worker")


@pytest.mark.postgresql
def test_a_taken_port_is_named(deployment):
    refused = deployment.run("serve", "--port", deployment.redis.port, check=False)
    assert (refused.returncode, refused.stderr) == (
        1,
        f"Port {deployment.redis.port} is in use. Choose another with --port.\n",
    )


urlpatterns = [path("echo", csrf_exempt(lambda request: HttpResponse(request.body)))]


def post_in_chunks(path, *chunks):
    async def body():
        for chunk in chunks:
            yield chunk

    async def post():
        transport = httpx.ASGITransport(asgi.Application())
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.post(path, content=body())

    return asyncio.run(post())


@pytest.mark.sqlite
def test_a_chunked_body_arrives_whole_or_is_refused(db, settings):
    settings.ROOT_URLCONF = __name__
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    assert post_in_chunks("/echo", b"01234", b"56789").content == b"0123456789"
    refused = post_in_chunks("/echo", b"01234", b"56789", b"!")
    assert (refused.status_code, refused.json()["code"]) == (413, "body_too_large")
