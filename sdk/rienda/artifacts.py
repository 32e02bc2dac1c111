"""A file kept by its content hash."""

from collections.abc import Callable
from typing import Annotated, BinaryIO, ClassVar

from pydantic import Field

from rienda.contracts import Closed, Count
from rienda.errors import ArtifactDamaged


class Artifact(Closed):
    """A file of this run. As a tool's argument it is approved by its hash, so it cannot change afterwards."""

    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    name: str
    size: Count
    media_type: str = "application/octet-stream"

    # Set by the host that keeps the files.
    opener: ClassVar[Callable[[str], BinaryIO] | None] = None

    def open(self) -> BinaryIO:
        """The content as a stream, after checking it against the hash."""
        if Artifact.opener is None:
            raise ArtifactDamaged("Artifacts can be opened only on a Rienda worker.")
        return Artifact.opener(self.sha256)

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)
