"""A folder that cannot be left.

Each part of a path is opened from the descriptor of the one before, never through a link, so a folder that is swapped
for a link between the check and the use leads nowhere.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from rienda import NotApplied
from rienda.errors import Cause

PARTIAL = ".rienda-partial-"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY
_CAUSES: dict[int | None, Cause] = {
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "unauthorized"),
    **dict.fromkeys((errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENXIO), "invalid_input"),
    **dict.fromkeys((errno.ENAMETOOLONG, errno.EINVAL, errno.EILSEQ), "invalid_input"),
}
# A network file system may report one of these after its server did the work.
_DOUBTFUL = frozenset({errno.EIO, errno.ETIMEDOUT, errno.ESTALE, errno.ENOTCONN, errno.ENOENT})


def relative(path: str) -> str:
    """The one spelling of a path inside the folder; the folder itself is ".". Raises ValueError."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") or ".." in parts:
        raise ValueError("Give a path inside the folder, with no '..' and no leading '/'")
    if any(part.casefold().startswith(PARTIAL) for part in parts):
        raise ValueError(f"Names that start with {PARTIAL} are kept for writes in progress")
    # Git runs programs that its configuration and hooks name, which would be a way out of the folder.
    if any(part.casefold() == ".git" for part in parts):
        raise ValueError("A .git folder is off limits")
    return "/".join(parts) or "."


def refusal(error: OSError, path: str) -> NotApplied:
    why = error.strerror or str(error)
    if error.errno in (errno.ELOOP, errno.ENOTDIR):
        why = "part of the path is a link or is not a folder. Links are never followed"
    return NotApplied(_CAUSES.get(error.errno, "unavailable"), f"{path}: {why}.")


class Folder:
    """Its methods raise `NotApplied` whenever they know that the file is unchanged."""

    def __init__(self, root: str) -> None:
        self.root = root

    @contextmanager
    def open(self, path: str) -> Iterator[BinaryIO | None]:
        """The file, or None if there is none."""
        *parents, name = relative(path).split("/")
        try:
            with self._walk(parents) as parent:
                # Without O_NONBLOCK, opening a named pipe would wait for a writer.
                descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        except FileNotFoundError:
            descriptor = None
        except OSError as error:
            raise refusal(error, path) from None
        if descriptor is None:
            yield None
            return
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.close(descriptor)
            raise NotApplied("invalid_input", f"{path} is not a regular file.")
        with open(descriptor, "rb") as file:
            yield file

    def sha256(self, path: str) -> str | None:
        with self.open(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest() if file else None  # type: ignore[call-overload]

    def entries(self, path: str) -> list[dict[str, Any]]:
        found = []
        try:
            with self._walk(relative(path).split("/")) as folder, os.scandir(folder) as scan:
                for entry in scan:
                    with suppress(FileNotFoundError):
                        if not entry.name.startswith(PARTIAL):
                            found.append(_described(entry.name, entry.stat(follow_symlinks=False)))
        except OSError as error:
            raise refusal(error, path) from None
        return sorted(found, key=lambda item: item["name"])

    def write(self, path: str, chunks: Iterable[bytes], *, key: str, attempt: int, over: Any = ...) -> None:
        """Replace the file whole or not at all, provided that its hash is still `over` (None for no file)."""
        *parents, name = relative(path).split("/")
        partial = f"{PARTIAL}{key}-{attempt}"
        with self._entered(parents, path, make=True) as parent:
            try:
                try:
                    # An earlier attempt that is only frozen then has nothing left to rename.
                    for earlier in range(attempt + 1):
                        with suppress(FileNotFoundError):
                            os.unlink(f"{PARTIAL}{key}-{earlier}", dir_fd=parent)
                    _stage(parent, partial, name, chunks)
                except OSError as error:
                    raise refusal(error, path) from None
                self._require(path, over)
                with _changing(path):
                    os.replace(partial, name, src_dir_fd=parent, dst_dir_fd=parent)
            except BaseException:
                with suppress(OSError):
                    os.unlink(partial, dir_fd=parent)
                raise
            os.fsync(parent)

    def delete(self, path: str, *, over: Any = ...) -> None:
        *parents, name = relative(path).split("/")
        with self._entered(parents, path) as parent:
            if self._require(path, over) is None:
                raise NotApplied("invalid_input", f"There is no file {path}.")
            with _changing(path):
                os.unlink(name, dir_fd=parent)
            os.fsync(parent)

    def _require(self, path: str, expected: Any) -> str | None:
        found = self.sha256(path)
        if expected is not ... and found != expected:
            raise NotApplied("conflict", f"{path} changed after it was reviewed, so it was left alone.")
        return found

    @contextmanager
    def _entered(self, parts: list[str], path: str, make: bool = False) -> Iterator[int]:
        """As `_walk`, but only a failure on the way in is a refusal."""
        try:
            with self._walk(parts, make) as found:
                folder = os.dup(found)
        except OSError as error:
            raise refusal(error, path) from None
        try:
            yield folder
        finally:
            os.close(folder)

    @contextmanager
    def _walk(self, parts: list[str], make: bool = False) -> Iterator[int]:
        try:
            folder = os.open(self.root, _FOLDER)
        except OSError as error:
            # A root that is gone says nothing about the files in it.
            cause: Cause = "unauthorized" if isinstance(error, PermissionError) else "unavailable"
            raise NotApplied(cause, f"The folder {self.root} cannot be opened: {error.strerror}.") from None
        try:
            for part in parts:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                        os.fsync(folder)
                outer, folder = folder, os.open(part, _FOLDER | os.O_NOFOLLOW, dir_fd=folder)
                os.close(outer)
            yield folder
        finally:
            os.close(folder)


def _stage(parent: int, partial: str, name: str, chunks: Iterable[bytes]) -> None:
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=parent), "wb") as file:
        with suppress(FileNotFoundError):
            old = os.stat(name, dir_fd=parent, follow_symlinks=False)
            os.fchmod(file.fileno(), old.st_mode & 0o777)
            with suppress(PermissionError):
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _changing(path: str) -> Iterator[None]:
    """POSIX says that a rename or an unlink that fails changes nothing."""
    try:
        yield
    except OSError as error:
        if error.errno in _DOUBTFUL:
            raise
        raise refusal(error, path) from None


def _described(name: str, status: os.stat_result) -> dict[str, Any]:
    if stat.S_ISREG(status.st_mode):
        return {"name": name, "type": "file", "size": status.st_size}
    return {"name": name, "type": "folder" if stat.S_ISDIR(status.st_mode) else "other"}
