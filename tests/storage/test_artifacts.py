import hashlib
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from rienda import ArtifactDamaged
from runs import artifacts

MIB = 1024 * 1024


def files(home):
    return [path for path in (home / "artifacts").rglob("*") if path.is_file()]


@pytest.mark.parametrize("content", [b"", b"report"])
def test_content_is_kept_once_and_privately_however_many_store_it(home, content):
    with ThreadPoolExecutor(4) as pool:
        stored = set(pool.map(artifacts.put, [[content[:2], content[2:]]] * 8))
    assert stored == {(hashlib.sha256(content).hexdigest(), len(content))}
    [path] = files(home)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content, 0o600)


def test_damage_is_noticed_and_storing_again_repairs_it(home):
    sha256, _ = artifacts.put([b"report"])
    files(home)[0].write_bytes(b"r3port")
    with pytest.raises(ArtifactDamaged, match="is corrupted"):
        artifacts.open_checked(sha256)
    artifacts.put([b"report"])
    with artifacts.open_checked(sha256) as stream:
        assert stream.read() == b"report"
    artifacts.remove(sha256)
    assert artifacts.fault(sha256) == "is missing"


def test_a_file_that_was_sound_is_checked_again_once_it_changes(home, monkeypatch):
    monkeypatch.setattr(artifacts, "SETTLED_SECONDS", -60)
    sha256, _ = artifacts.put([b"report"])
    assert artifacts.fault(sha256) is None
    files(home)[0].write_bytes(b"another report")
    assert artifacts.fault(sha256) == "is corrupted"


def test_a_write_that_breaks_off_leaves_nothing(home):
    def chunks():
        yield b"half"
        raise ConnectionResetError

    with pytest.raises(ConnectionResetError):
        artifacts.put(chunks())
    assert files(home) == []


def test_what_a_killed_process_left_is_cleared_after_a_day(home):
    artifacts.put([b"first"])
    old, fresh = (home / "artifacts/incoming" / name for name in (".partial-old", ".partial-fresh"))
    old.touch()
    fresh.touch()
    os.utime(old, (0, 0))
    artifacts.put([b"second"])
    assert (old.exists(), fresh.exists()) == (False, True)


def test_only_a_hash_names_an_artifact(home):
    with pytest.raises(ValueError, match="not a SHA-256 hash"):
        artifacts.open_checked("../keys/secrets.key")


def test_a_gigabyte_goes_in_and_out_in_little_memory(home):
    tracemalloc.start()
    try:
        sha256, size = artifacts.put(number.to_bytes(4) * (MIB // 4) for number in range(1024))
        with artifacts.open_checked(sha256) as stream:
            starts = [int.from_bytes(chunk[:4]) for chunk in iter(lambda: stream.read(MIB), b"")]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        for path in files(home):
            path.unlink()
    assert (size, starts) == (1024 * MIB, list(range(1024)))
    assert peak < 100_000_000
