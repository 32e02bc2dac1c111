"""Private files that appear whole or not at all, and survive a power cut once they have appeared."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged(folder: Path, chunks: Iterable[bytes]) -> Iterator[Path]:
    """A finished file in the folder, for the caller to move or link into place. Whatever happens, it is then gone."""
    make_folder(folder)
    descriptor, name = tempfile.mkstemp(dir=folder, prefix=".partial-")
    try:
        with open(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def create(path: Path, content: bytes) -> bool:
    """Of several processes that race to make a file, one wins: unlike a rename, a link replaces nothing."""
    with staged(path.parent, [content]) as finished:
        try:
            os.link(finished, path)
        except FileExistsError:
            return False
        finally:
            sync_folder(path.parent)
    return True


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    if os.name != "posix":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
