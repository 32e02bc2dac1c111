import io

import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError, call_command
from django.db import connection

from governance import schema
from governance.startup import RiendaCommand, register_agents
from runs.models import Agent
from runs.refusals import Invalid
from tests.support.shop import Shop


class Refused(RiendaCommand):
    def handle(self, **options):
        raise Invalid("not_today", "Not today.")


@pytest.mark.sqlite
def test_a_refusal_is_its_message_and_exit_status_1(db, capsys):
    with pytest.raises(SystemExit) as stopped:
        Refused().run_from_argv(["rienda", "refused"])
    assert (stopped.value.code, *capsys.readouterr()) == (1, "", "Not today.\n")
    with pytest.raises(CommandError, match="Not today"):
        call_command(Refused())


@pytest.mark.sqlite
def test_models_and_migrations_agree(db):
    call_command("makemigrations", "--check", "--dry-run")
    call_command("check", "--fail-level=WARNING")
    assert schema.pending() == []


@pytest.mark.sqlite
def test_a_migration_killed_before_it_made_the_permissions_is_finished(db):
    Permission.objects.all().delete()
    schema.ensure()
    assert not Permission.objects.exists(), "with nothing pending, migrate should not run at all"
    (db.home / "migrate.unfinished").touch()
    schema.ensure()
    assert Permission.objects.exists()
    assert not (db.home / "migrate.unfinished").exists()


def test_a_pending_migration_is_applied_to_sqlite_and_awaited_on_postgresql(db):
    call_command("migrate", "sessions", "zero", verbosity=0)
    assert schema.pending() == ["sessions.0001_initial"]
    if db.vendor == "postgresql":
        with pytest.raises(CommandError, match=r"1 migration behind .* `rienda migrate`"):
            call_command("worker")
        call_command("migrate", stdout=io.StringIO())
    schema.ensure()
    assert "django_session" in connection.introspection.table_names()


def test_help_and_a_bad_setting_leave_no_home(new_installation):
    listed = [line.split()[0] for line in new_installation.run("--help").stdout.splitlines() if line.startswith("  ")]
    assert {"serve", "worker", "migrate", "verify"} <= set(listed)
    assert "runserver" not in listed

    refused = new_installation.run("serve", check=False, RIENDA_CLAIM_SECONDS="soon", RIENDA_AGENT="a.py")
    assert refused.returncode == 1
    assert [line.split(":")[0] for line in refused.stderr.splitlines()] == ["RIENDA_AGENT", "RIENDA_CLAIM_SECONDS"]

    assert "cannot be read" in new_installation.run("verify", "none.json", check=False, RIENDA_URL="bad").stderr
    assert not new_installation.home.exists()


def test_a_damaged_database_is_named_and_left_alone(new_installation):
    new_installation.home.mkdir()
    damaged = new_installation.home / "rienda.sqlite3"
    damaged.write_text("not a database " * 100)
    refused = new_installation.run("serve", "--port", "0", check=False)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 1)
    assert f"Cannot use the database {damaged}" in refused.stderr
    assert damaged.read_text() == "not a database " * 100


def test_the_deployment_checks_are_clean_behind_a_proxy(new_installation):
    checked = new_installation.run("check", "--deploy", "--fail-level=WARNING", RIENDA_URL="https://rienda.example")
    assert "no issues (0 silenced)" in checked.stdout


@pytest.mark.sqlite
def test_an_agent_whose_name_another_kind_holds_is_reported(world, settings, tmp_path):
    world.add(Shop().agent)
    Agent.objects.update(kind="external")
    (file := tmp_path / "namesake.py").write_text("import rienda\n@rienda.agent\ndef refunds(run): ...\n")
    settings.RIENDA_AGENTS = [str(file)]

    assert register_agents() == ["An agent of another kind (external) is already called refunds."]
