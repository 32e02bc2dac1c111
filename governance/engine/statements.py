"""What an agent puts on the record of its own accord: artifacts and checkpoints.

Both are made once. They are made again only after a step before them was recomputed, so that a file which changes on
disk, or a summary that mentions the time, changes nothing on replay.
"""

import hashlib
import mimetypes
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import rienda
from governance.engine import boundaries, dependencies, steps
from governance.engine.replay import Outcome, Replay
from runs import artifacts, payloads, secrets
from runs.actions import checkpoints
from runs.models import Step
from runs.reasons import Wait


def put(name: str, content: bytes | str | Path, media_type: str | None) -> rienda.Artifact:
    sha256, size = artifacts.put(secrets.scrub_stream(_chunks(content)))
    guessed = mimetypes.guess_type(name)[0] or (mimetypes.guess_type(content)[0] if isinstance(content, Path) else None)
    kind = media_type or guessed or ("text/plain" if isinstance(content, str) else "application/octet-stream")
    return rienda.Artifact(
        sha256=sha256, name=payloads.sentence(name), size=size, media_type=payloads.sentence(kind, 200)
    )


def artifact(replay: Replay, name: str, content: bytes | str | Path, media_type: str | None) -> Outcome | Wait:
    is_file = isinstance(content, Path)
    source = "file" if is_file else hashlib.sha256(b"".join(_chunks(content))).hexdigest()[:16]
    draft = Step(name=name, kind="artifact", inputs={"content": source})
    old = steps.stored(replay, draft)
    rewritten = old is not None and old.position < replay.newest and isinstance(content, Path) and content.exists()
    if old is not None and not rewritten and (known := steps.outcome(replay, old)):
        return known
    if wait := steps.admit(replay, counted=False):
        return wait
    made = put(name, content, media_type)
    result = payloads.exact(name, made)
    return steps.keep(replay, draft, payloads.Payload(result.stored, result.digest, artifact=made))


def checkpoint(replay: Replay, statement: checkpoints.Statement) -> Outcome | Wait:
    old = replay.checkpoints.get(statement.name)
    if replay.unproven or (old is not None and (old.position > replay.newest or old.digest == statement.digest)):
        return Outcome()
    for name in statement.depends_on:
        if name not in replay.named or name not in replay.steps or replay.steps[name].kind != "read":
            raise rienda.DefinitionError(
                f"The checkpoint {statement.name} depends on {name!r}, which is not an earlier read."
            )
    replay.before_new_work()
    replay.working_seconds()
    replay.checkpoints[statement.name] = replay.go_on(lambda change: checkpoints.record(change, statement))
    dependencies.follow_own_effects(replay, statement.depends_on)
    boundaries.reached("after_checkpoint", replay.run_id, statement.name)
    return Outcome()


def _chunks(content: bytes | str | Path) -> Iterator[bytes]:
    if isinstance(content, Path):
        with content.open("rb") as file:
            yield from iter(partial(file.read, artifacts.CHUNK_BYTES), b"")
    elif isinstance(content, str):
        yield content.encode(errors="replace")
    elif isinstance(content, bytes | bytearray | memoryview):
        yield bytes(content)
    else:
        raise rienda.DefinitionError(f"An artifact is bytes, a text or a Path, not {type(content).__name__}.")
