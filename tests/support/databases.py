"""The `db` fixture: an empty, migrated database and a fresh home for each test, with real commits.

Migrations run once, into templates that are cached on disk under a digest of the migration files.
"""

import hashlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pytest
from asgiref.local import Local
from django.conf import settings as django_settings
from django.contrib.contenttypes.models import ContentType
from django.db import connections
from django.db.backends.signals import connection_created

from governance import addresses
from governance import home as homes
from tests.support.environment import ROOT, process_environment
from tests.support.services import PostgreSQL, postgres_program, service_folder

VENDORS = ("sqlite", "postgresql")
# Django's own command: `rienda migrate` would register agents too.
MIGRATE = """
import django
django.setup()
from django.core.management import call_command
from django.core.management.commands import migrate
call_command(migrate.Command())
"""
_numbers = itertools.count()


@dataclass(frozen=True)
class Database:
    vendor: str
    url: str
    home: Path


def pytest_generate_tests(metafunc):
    if "db" in metafunc.fixturenames:
        # The nearest mark wins, so a test can differ from its module.
        for node in reversed(metafunc.definition.listchain()):
            if marked := [name for name in VENDORS if any(mark.name == name for mark in node.own_markers)]:
                break
        metafunc.parametrize("database_vendor", marked or VENDORS)


def _schema_digest():
    digest = hashlib.sha256(repr(django_settings.INSTALLED_APPS).encode())
    digest.update(" ".join(map(version, ["django", "django-allauth", "django-guardian"])).encode())
    for package in ("runs", "approvals", "governance"):
        for path in sorted((ROOT / package).glob("**/migrations/*.py")):
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def _cached_template(kind, build):
    cache = Path(tempfile.gettempdir()) / f"rienda-test-templates-{os.geteuid()}"
    cache.mkdir(mode=0o700, exist_ok=True)
    template = cache / f"{kind}-{_schema_digest()}"
    with homes.locked(cache / f"{kind}.lock"):
        if not template.exists():
            with service_folder() as folder:
                build(folder).rename(template)
    return template


def _migrate(url):
    command = [sys.executable, "-c", MIGRATE]
    environment = process_environment(RIENDA_DATABASE_URL=url, DJANGO_SETTINGS_MODULE="governance.settings")
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def sqlite_template():
    def build(folder):
        _migrate(f"sqlite:///{folder / homes.DATABASE_FILE}")
        return folder / homes.DATABASE_FILE

    return _cached_template("sqlite", build)


@pytest.fixture(scope="session")
def postgresql_template():
    """The files of a stopped server, with a database called `migrated`."""

    def build(folder):
        with PostgreSQL(folder).initialise() as server:
            server.execute("CREATE DATABASE migrated")
            _migrate(server.url("migrated"))
        return server.data

    release = hashlib.sha256(subprocess.check_output([postgres_program("postgres"), "--version"])).hexdigest()[:8]
    return _cached_template(f"postgresql-{release}", build)


@pytest.fixture(scope="session")
def postgresql(postgresql_template):
    """This process's PostgreSQL server. Its database `migrated` is the template for each test's."""
    with service_folder() as folder, PostgreSQL(folder).copy_from(postgresql_template) as server:
        yield server


@contextmanager
def connected_to(url):
    """Point Django's default connection, in every thread, at this database."""
    opened = []

    def remember(connection, **_):
        opened.append(connection)

    def switch(database):
        connections.settings["default"] = database
        connections._connections = Local(connections.thread_critical)
        ContentType.objects.clear_cache()

    database = addresses.database(url)
    if url.startswith("sqlite"):
        database["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
    before = connections.settings["default"]
    switch(connections.configure_settings({"default": database})["default"])
    connection_created.connect(remember)
    try:
        yield
    finally:
        connection_created.disconnect(remember)
        connections.close_all()
        switch(before)
        # Closing a SQLite connection under a thread that still uses it can crash Python; those close when collected.
        for connection in opened:
            if connection.vendor == "postgresql" and connection.connection is not None:
                connection.connection.close()


@pytest.fixture
def home(tmp_path_factory, settings):
    """A fresh RIENDA_HOME, with its own artifacts and keys."""
    folder = tmp_path_factory.mktemp("home")
    settings.RIENDA_HOME = folder
    settings.RIENDA_KEYS = folder / "keys"
    artifacts = {**settings.STORAGES["artifacts"], "OPTIONS": {"location": folder / "artifacts"}}
    settings.STORAGES = {**settings.STORAGES, "artifacts": artifacts}
    return folder


@pytest.fixture
def database_vendor():
    pytest.fail("Name `db` among the test's or a fixture's arguments, so that it can be parametrized.")


@pytest.fixture
def db(request, database_vendor, home, django_db_blocker):
    """Runs the test on both databases, unless it is marked `sqlite` or `postgresql`."""
    if database_vendor == "sqlite":
        path = shutil.copy(request.getfixturevalue("sqlite_template"), home / homes.DATABASE_FILE)
        url = f"sqlite:///{path}"
    else:
        server = request.getfixturevalue("postgresql")
        name = f"test_{next(_numbers)}"
        server.execute(f"CREATE DATABASE {name} TEMPLATE migrated")
        request.addfinalizer(lambda: server.execute(f"DROP DATABASE {name} WITH (FORCE)"))
        url = server.url(name)
    with django_db_blocker.unblock(), connected_to(url):
        yield Database(database_vendor, url, home)
