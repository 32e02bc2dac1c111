"""A home server at the end of a slow link. It stores disk images, and its card is the file `card.img`."""

import hashlib
import re
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from governance.examples.services.web import Refused, Service
from runs import disk

BYTES_A_SECOND = 4_000_000
CHUNK_BYTES = 200_000


class HomeServer(Service):
    def answer(self, method: str, path: list[str], query: dict[str, str]) -> Any:
        match method, path:
            case "PUT", ["images", sha256]:
                return self.store(self.image(sha256))
            case "GET", ["images"]:
                image = self.image(query.get("sha256", ""))
                return [_summary(image)] if image.exists() else []
            case "GET", ["device"]:
                return self.card()
            case "GET", ["device", "writes"]:
                return self.records("writes", reference=query.get("reference", ""))
            case "POST", ["device", "writes"]:
                return self.write(*self.body("image", "replacing", "reference"))
        raise Refused(404, "There is no such route.")

    def image(self, sha256: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", sha256):
            raise Refused(400, "An image is named by its SHA-256.")
        return self.folder / "images" / sha256

    def store(self, image: Path) -> dict[str, Any]:
        with disk.staged(image.parent, self.upload()) as staged:
            if _summary(staged)["sha256"] != image.name:
                raise Refused(400, "What arrived does not have that hash.")
            staged.replace(image)
        self.add_record("copies", {"image": image.name})
        return _summary(image)

    def upload(self) -> Iterator[bytes]:
        left = int(self.headers.get("Content-Length", 0))
        while left > 0 and (chunk := self.rfile.read(min(left, CHUNK_BYTES))):
            left -= len(chunk)
            time.sleep(len(chunk) / BYTES_A_SECOND)
            yield chunk

    def card(self) -> dict[str, Any]:
        card = self.folder / "card.img"
        if not card.exists():
            return {"hostname": None, "size": 0, "sha256": "blank"}
        return {"hostname": _hostname(card), **_summary(card)}

    def write(self, sha256: str, replacing: str, reference: str) -> dict[str, Any]:
        if not self.image(sha256).exists():
            raise Refused(404, "That image has not been copied here.")
        if self.card()["sha256"] != replacing:
            raise Refused(409, "The card has changed since it was read.")
        with self.image(sha256).open("rb") as image, disk.staged(self.folder, image) as staged:
            staged.replace(self.folder / "card.img")
        return self.add_record("writes", {"image": sha256, "reference": reference})


def _summary(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return {"size": path.stat().st_size, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}


def _hostname(card: Path) -> str | None:
    try:
        with tarfile.open(card) as archive:
            entry = archive.extractfile("etc/hostname")
            return entry.read(100).decode(errors="replace").strip() if entry else None
    except (tarfile.TarError, KeyError):
        return None
