"""An embedded home as one archive, taken while it is in use, and put back."""

import json
import os
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath

from django.conf import settings
from django.db import connection

from runs import clock, disk
from runs.refusals import Conflict, Invalid

FORMAT = "rienda-backup-1"
MANIFEST, DATABASE = "manifest.json", "database.sqlite3"


def places() -> dict[str, Path]:
    """Where each part of an archive lives, apart from the database."""
    home = settings.RIENDA_HOME
    return {"keys": settings.RIENDA_KEYS} | {name: home / name for name in ("secret-key", "artifacts", "work")}


def database_file() -> Path:
    if connection.vendor != "sqlite":
        raise Conflict(
            "not_embedded", "The database is PostgreSQL. Use pg_dump and pg_restore: see docs/operations.md."
        )
    return Path(connection.settings_dict["NAME"])


def write(target: Path, *, with_keys: bool) -> None:
    """The database goes first. Artifacts never change, so those copied after it include all that it names."""
    database_file()
    if target.exists():
        raise Conflict("exists", f"{target} exists already. Choose another name.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".rienda-backup-") as scratch:
        snapshot, manifest, draft = (Path(scratch, name) for name in (DATABASE, MANIFEST, "archive"))
        manifest.write_text(json.dumps({"format": FORMAT, "taken_at": clock.now().isoformat()}))
        connection.ensure_connection()
        with closing(sqlite3.connect(snapshot)) as copy:
            connection.connection.backup(copy)
        draft.touch(mode=0o600)
        with tarfile.open(draft, "w:gz", compresslevel=1) as archive:
            archive.add(manifest, MANIFEST)
            archive.add(snapshot, DATABASE)
            for name, place in places().items():
                if with_keys or name not in ("keys", "secret-key"):
                    _add(archive, name, place)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.rename(target)
    disk.sync_folder(target.parent)


def unpack(source: Path, scratch: Path) -> str:
    """Read the whole archive into a folder, so that a damaged one is refused before anything is replaced."""
    try:
        with tarfile.open(source, "r:gz") as archive:
            for member in archive:
                _extract(archive, member, scratch)
            # Only at its end does gzip check its checksum.
            while archive.fileobj and archive.fileobj.read(1 << 20):
                pass
        manifest = json.loads((scratch / MANIFEST).read_text())
        if manifest["format"] != FORMAT or not (scratch / DATABASE).is_file():
            raise ValueError("it has another format")
    except (OSError, EOFError, KeyError, ValueError, tarfile.TarError, zlib.error) as error:
        raise Invalid("bad_backup", f"{source} is not a whole backup from `rienda backup`: {error}") from None
    return str(manifest["taken_at"])


def put_back(scratch: Path, aside: Path) -> None:
    """What it replaces is moved to `aside`. Keys and artifacts are only added to: later receipts may need them."""
    database = database_file()
    connection.close()
    for old in (*database.parent.glob(f"{database.name}*"), places()["work"]):
        if old.exists():
            disk.make_folder(aside)
            shutil.move(old, aside / old.name)
    for name, place in places().items():
        for path in _files(scratch / name):
            target = place / path.relative_to(scratch / name)
            disk.make_folder(target.parent)
            if name in ("keys", "secret-key") and target.exists() and target.read_bytes() != path.read_bytes():
                disk.make_folder(aside)
                shutil.move(target, aside / target.name)
            shutil.move(path, target)
    for folder in (scratch / "work").glob("**/"):
        disk.make_folder(places()["work"] / folder.relative_to(scratch / "work"))
    shutil.move(scratch / DATABASE, database)
    os.sync()


def _add(archive: tarfile.TarFile, name: str, place: Path) -> None:
    for path in [place, *sorted(place.rglob("*"))]:
        inside = PurePosixPath(name, path.relative_to(place))
        if inside.parts[:2] == ("artifacts", "incoming") or (path != place and path.is_symlink()):
            continue
        # A run may end, and its folder go, while this reads it.
        with suppress(FileNotFoundError):
            if path.is_dir():
                archive.addfile(archive.gettarinfo(path.resolve(), str(inside)))
            elif path.is_file():
                _add_file(archive, str(inside), path, changing=name == "work")


def _add_file(archive: tarfile.TarFile, name: str, path: Path, *, changing: bool) -> None:
    with path.open("rb") as file, tempfile.TemporaryFile() as still:
        if changing:
            shutil.copyfileobj(file, still)
        source = still if changing else file
        member = tarfile.TarInfo(name)
        member.size, member.mode = source.seek(0, os.SEEK_END), os.fstat(file.fileno()).st_mode & 0o700
        source.seek(0)
        archive.addfile(member, source)


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, scratch: Path) -> None:
    parts = PurePosixPath(member.name).parts
    if (
        not parts
        or parts[0] not in (MANIFEST, DATABASE, *places())
        or ".." in parts
        or not (member.isfile() or member.isdir())
    ):
        raise ValueError(f"it holds {member.name[:100]!r}")
    path = scratch.joinpath(*parts)
    (path if member.isdir() else path.parent).mkdir(mode=0o700, parents=True, exist_ok=True)
    if content := archive.extractfile(member):
        path.touch(mode=0o600 | member.mode & 0o100)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)


def _files(place: Path) -> Iterator[Path]:
    return (path for path in [place, *place.rglob("*")] if path.is_file())
