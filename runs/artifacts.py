"""Files kept by the SHA-256 of their content, in a folder or a bucket. No file is ever held in memory whole."""

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, Storage, storages

from rienda.errors import ArtifactDamaged
from rienda.failures import describe
from runs import disk
from runs.refusals import Refusal

CHUNK_BYTES = 1024 * 1024
ABANDONED_SECONDS = 86400
# File times are coarse: a write in the same tick as the last one leaves them unchanged.
SETTLED_SECONDS = 2

_MAX_REMEMBERED = 10_000
_known_good: set[tuple[str | int, ...]] = set()


class StoreUnavailable(Refusal):
    """The store is full or out of reach. That says nothing of any file in it."""

    status = 503


class FolderStorage(FileSystemStorage):
    """A folder of private files, each of which appears whole and is on the disk before it is acknowledged."""

    def stage(self, chunks: Iterable[bytes]) -> AbstractContextManager[Path]:
        incoming = Path(self.location) / "incoming"
        # A process that is killed while writing cannot clean up after itself.
        for partial in incoming.glob(".partial-*"):
            with suppress(FileNotFoundError):
                if partial.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    partial.unlink()
        return disk.staged(incoming, chunks)

    def adopt(self, staged: Path, name: str) -> None:
        path = Path(self.path(name))
        disk.make_folder(path.parent)
        staged.replace(path)
        disk.sync_folder(path.parent)

    def get_available_name(self, name: str, max_length: int | None = None) -> str:
        return name

    def _save(self, name: str, content: "File[Any]") -> str:
        with self.stage(content.chunks(CHUNK_BYTES)) as staged:
            self.adopt(staged, name)
        return name


def put(chunks: Iterable[bytes]) -> tuple[str, int]:
    """Store the content unless a sound copy is there already. Returns its hash and size."""
    storage, digest = _storage(), hashlib.sha256()
    of_the_source: list[Exception] = []

    def hashed() -> Iterator[bytes]:
        try:
            for chunk in chunks:
                digest.update(chunk)
                yield chunk
        except Exception as error:
            of_the_source.append(error)
            raise

    if isinstance(storage, FolderStorage):
        with _using_store(of_the_source), storage.stage(hashed()) as staged:
            sha256, size = digest.hexdigest(), staged.stat().st_size
            if fault(sha256):
                storage.adopt(staged, _name(sha256))
        return sha256, size
    with _using_store(of_the_source), tempfile.TemporaryFile(dir=settings.FILE_UPLOAD_TEMP_DIR) as spool:
        spool.writelines(hashed())
        sha256, size = digest.hexdigest(), spool.tell()
        if fault(sha256):
            storage.save(_name(sha256), File(spool))
    return sha256, size


def fault(sha256: str) -> str | None:
    """What is wrong with an artifact, or None. Raises `StoreUnavailable` if there is no telling."""
    opened = _open(sha256)
    if isinstance(opened, str):
        return opened
    opened.close()
    return None


def open_checked(sha256: str) -> BinaryIO:
    """The very file that was checked, at its start. The caller closes it."""
    opened = _open(sha256)
    if isinstance(opened, str):
        raise ArtifactDamaged(f"The artifact {sha256} {opened}.")
    return opened


def remove(sha256: str) -> None:
    _storage().delete(_name(sha256))


def _storage() -> Storage:
    return storages["artifacts"]


@contextmanager
def _using_store(not_its_fault: Iterable[Exception] = ()) -> Iterator[None]:
    """Each kind of store has exceptions of its own."""
    try:
        yield
    except Exception as error:
        if isinstance(error, StoreUnavailable) or error in not_its_fault:
            raise
        raise StoreUnavailable("store_unavailable", f"The artifact store cannot be used: {describe(error)}.") from error


def _name(sha256: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise ValueError(f"{sha256[:80]!r} is not a SHA-256 hash in lower-case hexadecimal.")
    return f"{sha256[:2]}/{sha256}"


def _open(sha256: str) -> BinaryIO | str:
    storage, name = _storage(), _name(sha256)
    with _using_store(), ExitStack() as unless_sound:
        try:
            file = cast(BinaryIO, unless_sound.enter_context(storage.open(name, "rb")).file)
        except FileNotFoundError:
            return "is missing"
        stamp = _stamp(sha256, file) if isinstance(storage, FolderStorage) else None
        if stamp not in _known_good:
            digest = hashlib.sha256()
            while chunk := file.read(CHUNK_BYTES):
                digest.update(chunk)
            if digest.hexdigest() != sha256:
                return "is corrupted"
            file.seek(0)
            if stamp:
                if len(_known_good) >= _MAX_REMEMBERED:
                    _known_good.clear()
                _known_good.add(stamp)
        unless_sound.pop_all()
        return file


def _stamp(sha256: str, file: BinaryIO) -> tuple[str | int, ...] | None:
    """What any later write to the file would change, or None while the file is too fresh to be sure of that."""
    status = os.fstat(file.fileno())
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return None
    return sha256, status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
