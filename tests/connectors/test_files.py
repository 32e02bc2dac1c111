import errno
import hashlib
import io
import os

import pytest

from governance.connectors import files
from governance.connectors.files import folders
from rienda import Absent, Artifact, CannotTell, Connection, Differs, Found, NotApplied
from rienda.errors import InvalidArguments
from runs import secrets
from runs.templatetags.arguments import arguments
from tests.connectors.calling import Attempt

docs = files.tools("docs")


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/plan.md").write_text("one\ntwo\n")
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/private.txt").write_text("private")
    return tmp_path / "root"


@pytest.fixture
def attempt(root):
    return lambda tool, settings=None, **given: Attempt(Connection("docs", str(root), settings or {}), tool, **given)


def test_files_are_written_listed_read_copied_and_deleted(root, attempt):
    attempt(docs.write, path="./a//é ü.txt", content="héllo\r\n").observe().perform()
    attempt(docs.copy, source="a/é ü.txt", destination="b.txt").observe().perform()
    attempt(docs.delete, path="plan.md").observe().perform()

    assert (root / "a/é ü.txt").read_bytes() == (root / "b.txt").read_bytes() == "héllo\r\n".encode()
    assert attempt(docs.read, path="b.txt").perform()["content"] == "héllo\r\n"
    entries = [{"name": "a", "type": "folder"}, {"name": "b.txt", "type": "file", "size": 8}]
    assert attempt(docs.list).perform()["entries"] == entries
    assert attempt(docs.copy, source="./a/x", destination="y/").resources() == ["file:docs/a/x", "file:docs/y"]


def test_an_artifact_is_written_as_it_is(root, attempt, monkeypatch):
    data = bytes(range(256))
    monkeypatch.setattr(Artifact, "opener", lambda sha256: io.BytesIO(data))
    artifact = Artifact(sha256=hashlib.sha256(data).hexdigest(), name="x.bin", size=256)
    write = attempt(docs.write, path="x.bin", content=artifact).observe()

    assert write.find() == Absent()
    assert Found(write.perform()) == write.find()
    assert (root / "x.bin").read_bytes() == data
    assert attempt(docs.read, path="x.bin").perform()["content"] is None


def test_a_long_text_is_read_in_pages_that_split_no_secret(root, attempt):
    secrets.remember(["hunter2-hunter2"])
    (root / "long").write_text("x" * (files.PAGE_CHARACTERS - 10) + "hunter2-hunter2" + "y" * 20)
    first = attempt(docs.read, path="long").perform()
    second = attempt(docs.read, path="long", offset=first["next_offset"]).perform()

    assert (first["content"] + second["content"]).lstrip("x") == "[secret]" + "y" * 20
    assert second["next_offset"] is None


@pytest.mark.parametrize("path", ["../outside/private.txt", "a/../../x", "/x", ".git/config", "a/.GIT/hooks/x"])
def test_a_path_that_leaves_the_folder_is_refused(attempt, path):
    with pytest.raises(InvalidArguments):
        attempt(docs.write, path=path, content="")


@pytest.mark.parametrize("path", ["folder-link/private.txt", "file-link", "pipe"])
def test_links_and_pipes_are_never_followed(root, attempt, path):
    outside = root.parent / "outside"
    (root / "folder-link").symlink_to(outside)
    (root / "file-link").symlink_to(outside / "private.txt")
    os.mkfifo(root / "pipe")

    for refused in (
        attempt(docs.read, path=path),
        attempt(docs.list, path=path.partition("/")[0]),
        attempt(docs.write, path=path, content="changed"),
        attempt(docs.copy, source=path, destination="taken"),
        attempt(docs.copy, source="plan.md", destination=path),
        attempt(docs.delete, path=path),
    ):
        assert (refused.failure().cause, refused.failure().certain) == ("invalid_input", True)
    assert [(file.name, file.read_text()) for file in outside.iterdir()] == [("private.txt", "private")]
    assert sorted(os.listdir(root)) == ["file-link", "folder-link", "pipe", "plan.md"]


def test_a_folder_swapped_for_a_link_after_the_review_leads_nowhere(root, attempt):
    (root / "sub").mkdir()
    write = attempt(docs.write, path="sub/new.txt", content="x").observe()
    (root / "sub").rmdir()
    (root / "sub").symlink_to(root.parent / "outside")

    assert write.failure().certain
    assert not (root.parent / "outside/new.txt").exists()


def test_a_full_disk_leaves_the_old_file_whole_and_a_write_keeps_its_mode(root, attempt, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (root / "plan.md").chmod(0o640)
    write = attempt(docs.write, path="plan.md", content="new").observe()
    with monkeypatch.context() as patch:
        patch.setattr(folders.os, "fsync", full)
        failure = write.failure()
    assert (failure.cause, failure.certain) == ("unavailable", True)
    assert (os.listdir(root), (root / "plan.md").read_text()) == (["plan.md"], "one\ntwo\n")

    write.perform()
    assert ((root / "plan.md").read_text(), (root / "plan.md").stat().st_mode & 0o777) == ("new", 0o640)


def test_a_failure_after_the_rename_is_not_called_harmless(root, attempt, monkeypatch):
    def fail_once_renamed(descriptor):
        if (root / "plan.md").read_text() == "new":
            raise OSError(errno.ENOSPC, "No space left on device")

    write = attempt(docs.write, path="plan.md", content="new").observe()
    monkeypatch.setattr(folders.os, "fsync", fail_once_renamed)

    assert not write.failure().certain
    assert isinstance(write.find(), Found)


def test_what_a_killed_write_left_is_hidden_and_then_removed(root, attempt):
    write = attempt(docs.write, path="plan.md", content="new").observe()
    (root / f"{folders.PARTIAL}{write.key}-1").write_text("ne")

    assert [entry["name"] for entry in attempt(docs.list).perform()["entries"]] == ["plan.md"]
    assert write.find() == Absent()
    write.attempt = 2
    write.perform()
    assert os.listdir(root) == ["plan.md"]


CHANGES = [
    (docs.write, {"path": "plan.md", "content": "new"}),
    (docs.copy, {"source": "source", "destination": "plan.md"}),
    (docs.delete, {"path": "plan.md"}),
]


@pytest.mark.parametrize(("tool", "given"), CHANGES)
def test_the_hash_says_whether_it_happened(root, attempt, tool, given):
    (root / "source").write_text("source")
    change = attempt(tool, **given).observe()
    assert change.find() == Absent()

    result = change.perform()
    (root / "source").write_text("the source has moved on")
    assert change.find() == Found(result)

    (root / "plan.md").write_text("someone else's")
    assert isinstance(change.find(), Differs)


@pytest.mark.parametrize(("tool", "given"), CHANGES)
def test_a_file_that_changed_after_the_review_is_left_alone(root, attempt, tool, given):
    (root / "source").write_text("source")
    change = attempt(tool, **given).observe()
    (root / "plan.md").write_text("someone else's")

    assert (change.failure().cause, change.failure().certain) == ("conflict", True)
    assert (root / "plan.md").read_text() == "someone else's"


def test_a_source_that_changed_after_the_review_is_not_copied(root, attempt):
    copy = attempt(docs.copy, source="plan.md", destination="copy.md").observe()
    (root / "plan.md").write_text("never reviewed")

    assert copy.failure().cause == "conflict"
    assert os.listdir(root) == ["plan.md"]


def test_a_missing_file_proves_nothing_in_a_drop_folder_or_when_the_root_is_gone(root, attempt):
    assert isinstance(attempt(docs.write, {"drop_folder": True}, path="a", content="").observe().find(), CannotTell)

    delete = attempt(docs.delete, path="plan.md").observe()
    root.rename(root.parent / "unmounted")
    with pytest.raises(NotApplied, match="cannot be opened"):
        delete.find()


def test_the_reviewer_gets_a_diff(attempt):
    write = attempt(docs.write, path="plan.md", content="one\nthree\n").observe()
    html = arguments(write.arguments, before=write.observed)

    assert "<del" in html and "two" in html and "<ins" in html and "three" in html


def test_a_folder_that_holds_riendas_own_files_is_refused(home):
    for folder in (home, home.parent, home / "keys", home / "artifacts/ab", "relative"):
        with pytest.raises(ValueError):
            files.KIND.check_address(str(folder))
    assert files.KIND.check_address(f"{home}/documents/") == f"{home}/documents"
