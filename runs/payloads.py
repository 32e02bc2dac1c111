"""Results on their way into the record: without secrets, and in an artifact if they are too large for a row."""

import json
import logging
from dataclasses import dataclass
from typing import Any

import rienda
from rienda import canonical, values
from rienda.failures import Failure
from runs import artifacts, limits, secrets

SPILLED = "spilled"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Payload:
    stored: Any
    digest: str
    altered: bool = False
    artifact: rienda.Artifact | None = None


def exact(name: str, value: Any) -> Payload:
    """For a step, which can be run again: raises `UnfitValue` rather than change the value."""
    return _keep(name, values.encode(value), altered=False)


def whatever(name: str, value: Any) -> Payload:
    """For what came from outside, such as the result of an effect that happened: this cannot fail."""
    return _keep(name, *values.salvage(value))


def load(stored: Any) -> Any:
    """The value again, as a fresh copy. Raises `ArtifactDamaged` if it was kept in an artifact that is lost."""
    if is_spilled(stored):
        with artifacts.open_checked(stored["value"]["sha256"]) as stream:
            stored = json.load(stream)
    return values.decode(stored)


def is_spilled(stored: Any) -> bool:
    return isinstance(stored, dict) and stored.get(values.TAG) == SPILLED


def plain(value: Any) -> Any:
    """Any value as plain JSON without secrets, for showing and comparing."""
    return values.plain(secrets.scrub(values.salvage(value)[0]))


def sentence(text: Any, most: int = limits.MAX_ERROR) -> str:
    cleaned = secrets.redact(canonical.storable(str(text)))
    return cleaned if len(cleaned) <= most else cleaned[: most - 1] + "…"


def error(failure: Failure) -> dict[str, Any]:
    wish = {} if failure.retry_after is None else {"retry_after": failure.retry_after}
    return {"cause": failure.cause, "message": sentence(failure.message)} | wish


def _keep(name: str, stored: Any, altered: bool) -> Payload:
    stored = secrets.scrub(stored)
    digest = canonical.digest(stored)
    data = json.dumps(stored, ensure_ascii=False).encode()
    if len(data) <= limits.MAX_INLINE_BYTES:
        return Payload(stored, digest, altered)
    try:
        sha256, size = artifacts.put([data])
    except Exception:
        log.exception("A large result could not become an artifact, so it stays in the database.")
        return Payload(stored, digest, altered)
    artifact = rienda.Artifact(sha256=sha256, name=f"{name}.json", size=size, media_type="application/json")
    return Payload({values.TAG: SPILLED, "value": artifact.model_dump()}, digest, altered, artifact)
