"""Backup, further effects, restore, resume: nothing is repeated."""

import io
import subprocess
import tarfile

import pytest
from django.db import connections

from approvals.actions import halts
from approvals.models import Approval, Halt
from governance.operations import backups
from rienda import agent
from runs import keys
from runs.models import Run
from runs.refusals import Invalid
from tests.support.services import postgres_program, wait_until


def back_up(stage, db, file):
    if db.vendor == "sqlite":
        stage.deployment.run("backup", file)
    else:
        subprocess.run([postgres_program("pg_dump"), "--format=custom", f"--file={file}", db.url], check=True)


def restore(stage, db, file):
    connections.close_all()
    if db.vendor == "sqlite":
        refused = stage.deployment.run("restore", file, check=False)
        assert (refused.returncode, "--replace" in refused.stderr) == (1, True)
        return stage.deployment.run("restore", file, "--replace")
    options = ["--clean", "--if-exists", "--single-transaction", f"--dbname={db.url}"]
    subprocess.run([postgres_program("pg_restore"), *options, file], check=True)
    return stage.deployment.run("restore", "--mark")


def test_a_restored_deployment_starts_halted_and_looks_before_it_sends(stage, db, cast, tmp_path):
    stage.begin()
    findable = stage.start(("findable", "sent"), ("findable", "sent too"), ("gated", "never approved"), hold_first=True)
    blind = stage.start(("blind", "sent blindly"), hold_first=True)
    wait_until(lambda: Run.objects.filter(state="running").count() == 2)
    back_up(stage, db, tmp_path / "backup")
    stage.release()
    stage.reach(findable, "waiting: approval")
    stage.reach(blind, "completed")
    stage.deployment.engine.kill()

    assert "look before they send: 2" in restore(stage, db, tmp_path / "backup").stdout
    assert not Approval.objects.exists()
    later = stage.start(("blind", "after the restore"))
    stage.deployment.start_engine()
    stage.reach(later, "waiting: halted")
    halts.lift(Halt.objects.get().pk, **cast.by(cast.root))

    stage.reach(later, "completed")
    for run, name in ((blind, "sent blindly"), (findable, "never approved")):
        stage.reach(run, "blocked: effect_uncertain")
        assert cast.effect(run, name).state == "uncertain"
    assert cast.effect(findable, "sent too").state == "succeeded"
    assert stage.received == dict.fromkeys(["sent", "sent too", "sent blindly", "after the restore"], 1)


@pytest.mark.sqlite
def test_a_backup_carries_keys_artifacts_and_working_folders_to_a_new_home(world, db, new_installation, tmp_path):
    @agent
    def keeper(run):
        run.artifact("report", "kept")
        run.step("note", (run.workdir / "note").write_text, "in hand")
        (run.workdir / "empty").mkdir(exist_ok=True)

    world.start(keeper)
    keys.public_keys()
    backups.write(tmp_path / "backup.tar.gz", with_keys=True)
    new_installation.run("restore", tmp_path / "backup.tar.gz")

    def content(home):
        paths = (path for name in ("keys", "artifacts", "work") for path in (home / name).rglob("*"))
        return {
            path.relative_to(home): path.is_file() and path.read_bytes() for path in paths if path.name != "incoming"
        }

    assert content(new_installation.home) == content(db.home)
    assert b"in hand" in content(db.home).values()
    assert (tmp_path / "backup.tar.gz").stat().st_mode & 0o077 == 0


@pytest.mark.sqlite
def test_a_cut_off_or_foreign_archive_is_refused(db, tmp_path):
    whole, cut, foreign = (tmp_path / name for name in ("whole", "cut", "foreign"))
    backups.write(whole, with_keys=False)
    cut.write_bytes(whole.read_bytes()[:-4])
    with tarfile.open(foreign, "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("work/../../escaped"), io.BytesIO())
    assert backups.unpack(whole, tmp_path / "1")
    for number, file in enumerate((cut, foreign, tmp_path / "missing"), 2):
        with pytest.raises(Invalid, match="not a whole backup"):
            backups.unpack(file, tmp_path / str(number))
    assert not (tmp_path / "escaped").exists()
