"""Files inside one folder: atomic writes, reconciled by hash."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from django.conf import settings as deployment
from pydantic import AfterValidator, Field

from governance.connectors.files.folders import Folder, relative
from governance.connectors.kinds import Kind, Settings, configured
from governance.connectors.toolkits import Toolkit, opened
from rienda import Absent, Artifact, Call, CannotTell, Connection, Differs, Finding, Found, NotApplied
from runs.secrets import redact

MOST_READ_BYTES = 20 * 2**20
MOST_SHOWN_BYTES = 200_000
PAGE_CHARACTERS = 100_000
PAGE_ENTRIES = 1000

Inside = Annotated[str, AfterValidator(relative), Field(description="Relative to the folder, such as notes/plan.md")]
Offset = Annotated[int, Field(ge=0, description="Where to go on from: the next_offset of an earlier answer")]


class FolderSettings(Settings):
    drop_folder: bool = Field(
        False,
        title="Other programs take files from this folder",
        description="If so, a missing file does not prove that it was never written, and a person is asked.",
    )


def tools(name: str, **options: Any) -> Toolkit:
    """`read`, `list`, `write`, `copy` and `delete`. Options such as `risk` and `settle` apply to the last three."""
    kit = Toolkit(name, **options)

    def folder(call: Call) -> Folder:
        return Folder(configured(call, name, KIND)[0].address)

    def resource(*paths: str) -> list[str]:
        return [f"file:{name}/{path}" for path in paths]

    def finding(call: Call, path: str, wanted: str | None, result: dict[str, Any]) -> Finding:
        now = folder(call).sha256(path)
        if now == wanted:
            return Found(result)
        if call.observed is None:
            return CannotTell(f"{path} is not as intended, and how it was before is not on record.")
        if now != call.observed["sha256"]:
            return Differs(_state(folder(call), path))
        if wanted is not None and configured(call, name, KIND)[1].drop_folder:
            return CannotTell(f"{path} is as it was before, but another program may have taken the new file.")
        return Absent()

    def read(call: Call, path: Inside, offset: Offset = 0) -> dict[str, Any]:
        """Read a UTF-8 text file. Any other file gives only its size and hash."""
        state = _state(folder(call), path, MOST_READ_BYTES, required=True)
        if "content" not in state:
            return {"path": path, **state, "content": None, "note": "This is not UTF-8 text, or it is over 20 MB."}
        # Before it is cut, or a secret could lie across two pages.
        text, end = redact(state["content"]), offset + PAGE_CHARACTERS
        return {"path": path, **state, "content": text[offset:end], "next_offset": end if end < len(text) else None}

    def list_(call: Call, path: Inside = ".", offset: Offset = 0) -> dict[str, Any]:
        """List the files and folders in a folder."""
        entries, end = folder(call).entries(path), offset + PAGE_ENTRIES
        return {"path": path, "entries": entries[offset:end], "next_offset": end if end < len(entries) else None}

    def write(call: Call, path: Inside, content: str | Artifact) -> dict[str, Any]:
        """Make or replace a file, with any folders that it needs. The content is the whole file."""
        chunks = [content.encode()] if isinstance(content, str) else _artifact(content)
        folder(call).write(path, chunks, key=call.key, attempt=call.attempt, over=_observed(call, "sha256"))
        return {"path": path, "sha256": _sha256(content)}

    def copy(call: Call, source: Inside, destination: Inside) -> dict[str, Any]:
        """Copy a file, replacing the destination if there is one."""
        place, reviewed = folder(call), _observed(call, "source_sha256")
        wanted = place.sha256(source) if reviewed is ... else reviewed
        with place.open(source) as file:
            if file is None:
                raise NotApplied("invalid_input", f"There is no file {source}.")
            chunks = _checked(file, wanted, source)
            place.write(destination, chunks, key=call.key, attempt=call.attempt, over=_observed(call, "sha256"))
        return {"path": destination, "sha256": wanted}

    def delete(call: Call, path: Inside) -> dict[str, Any]:
        """Delete one file. Folders are never deleted."""
        folder(call).delete(path, over=_observed(call, "sha256"))
        return {"path": path, "deleted": True}

    def copy_state(call: Call, source: str, destination: str) -> dict[str, Any]:
        origin = {f"source_{key}": value for key, value in _state(folder(call), source, required=True).items()}
        return _state(folder(call), destination) | origin

    def find_write(call: Call, path: str, content: str | Artifact) -> Finding:
        return finding(call, path, _sha256(content), {"path": path, "sha256": _sha256(content)})

    def find_copy(call: Call, destination: str) -> Finding:
        if call.observed is None:
            return CannotTell("What the source held is not on record.")
        wanted = call.observed["source_sha256"]
        return finding(call, destination, wanted, {"path": destination, "sha256": wanted})

    written = {"path": "example.txt", "sha256": _sha256("Example")}
    one: dict[str, Any] = {"resource": lambda path: resource(path)}
    kit.declare(read, risk="read", **one, example=written | {"size": 7, "content": "Example", "next_offset": None})
    kit.read.fingerprint(lambda result: result["sha256"])
    kit.declare(list_, "list", risk="read", **one, example={"path": ".", "entries": [], "next_offset": None})

    kit.declare(write, **one, example=written)
    kit.write.describe(lambda path: f"Write {path} in {name}")
    kit.write.observe(lambda call, path: _state(folder(call), path))
    kit.write.reconcile(find_write)

    kit.declare(copy, resource=lambda source, destination: resource(source, destination), example=written)
    kit.copy.describe(lambda source, destination: f"Copy {source} to {destination} in {name}")
    kit.copy.check(lambda source, destination: "The source is the destination." if source == destination else None)
    kit.copy.observe(copy_state)
    kit.copy.reconcile(find_copy)

    kit.declare(delete, **one, example={"path": "example.txt", "deleted": True})
    kit.delete.describe(lambda path: f"Delete {path} from {name}")
    kit.delete.observe(lambda call, path: _state(folder(call), path, required=True))
    kit.delete.reconcile(lambda call, path: finding(call, path, None, {"path": path, "deleted": True}))
    return kit


def _state(folder: Folder, path: str, most: int = MOST_SHOWN_BYTES, required: bool = False) -> dict[str, Any]:
    """A text is given under `content`, the name of the argument, so that the card draws a diff."""
    with folder.open(path) as file:
        if file is None:
            if required:
                raise NotApplied("invalid_input", f"There is no file {path}.")
            return {"exists": False, "sha256": None}
        head = file.read(most + 1)
        digest, size = hashlib.sha256(head), len(head)
        for chunk in _chunks(file):
            digest.update(chunk)
            size += len(chunk)
    state = {"size": size, "sha256": digest.hexdigest()}
    try:
        return state | {"content": head.decode()} if size <= most and b"\0" not in head else state
    except UnicodeDecodeError:
        return state


def _observed(call: Call, key: str) -> Any:
    return ... if call.observed is None else call.observed[key]


def _sha256(content: str | Artifact) -> str:
    return hashlib.sha256(content.encode()).hexdigest() if isinstance(content, str) else content.sha256


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(2**20), b"")


def _artifact(artifact: Artifact) -> Iterator[bytes]:
    with opened(artifact) as file:
        yield from _chunks(file)


def _checked(file: BinaryIO, wanted: str | None, path: str) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for chunk in _chunks(file):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != wanted:
        raise NotApplied("conflict", f"{path} changed after it was reviewed, so it was not copied.")


def _check_root(address: str) -> str:
    root = Path(os.path.expanduser(address))
    if not root.is_absolute():
        raise ValueError("Give the folder's full path, such as /srv/documents.")
    real, home = Path(os.path.realpath(root)), Path(deployment.RIENDA_HOME).resolve()
    private = [Path(deployment.RIENDA_KEYS).resolve(), home / "artifacts"]
    if any(place.is_relative_to(real) for place in (home, *private)) or any(map(real.is_relative_to, private)):
        raise ValueError(f"That folder would let an agent reach Rienda's own database, keys or artifacts in {home}.")
    return str(root)


def _test(connection: Connection) -> str:
    count = len(Folder(connection.address).entries("."))
    may = "read and write" if os.access(connection.address, os.W_OK) else "read but not write"
    return f"The folder holds {count:,} {'entry' if count == 1 else 'entries'}. Rienda may {may} there."


KIND = Kind(
    name="files",
    label="Folder",
    summary="Read, list, write, copy and delete files inside one folder.",
    address_label="Folder",
    address_help="Its full path, the same on every worker. Agents cannot leave it, and links are not followed.",
    check_address=_check_root,
    settings=FolderSettings,
    test=_test,
    tools=lambda connection, catalog: list(tools(connection.name)),
)
