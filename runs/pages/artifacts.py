"""Previews and downloads of artifacts. Whatever an agent says that a file is, no browser runs it."""

import codecs
import re
from typing import Any, BinaryIO

from django.http import FileResponse, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from rienda.errors import ArtifactDamaged
from runs import access, artifacts
from runs.models import Artifact
from runs.pages.frame import PageRequest, page
from runs.pages.lookup import visible_run
from runs.paging import paginate
from runs.refusals import Conflict, NotFound

PREVIEW_BYTES = 100_000
LARGEST_IMAGE = 20_000_000
_IMAGES = {
    rb"\x89PNG\r\n\x1a\n": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
}
# Text that a browser, a shell or a spreadsheet would run when it is opened.
_ACTIVE = re.compile(
    r"(?i)\.([xsm]?html?|xht|mht|svg|xml|xslt?|hta|m?js|jse|vb[se]|wsf|bat|cmd|ps1|sh|command|desktop|url"
    r"|[ct]sv|slk|dif|iqy)$"
)


@page
def artifact_list(request: PageRequest, id: int) -> HttpResponse:
    run = visible_run(request, id)
    found = paginate(run.artifacts.all(), request.GET.get("cursor"))
    return render(request, "runs/artifacts.html", {"run": run, "page": found})


@page
def find(request: PageRequest, sha256: str) -> HttpResponse:
    """For a link that knows only the hash."""
    held = access.one(access.of_runs(request.user, Artifact).order_by("-pk"), sha256=sha256)
    return HttpResponseRedirect(f"/runs/{held.run_id}/artifacts/{held.sha256}")


@page
def preview(request: PageRequest, id: int, sha256: str) -> HttpResponse:
    artifact = _held(request, id, sha256)
    name = file_name(artifact.name)
    context: dict[str, Any] = {"run": artifact.run, "artifact": artifact, "saved_as": name}
    context["disarmed"] = bool(_ACTIVE.search(name.removesuffix(".txt")))
    try:
        with artifacts.open_checked(sha256) as stream:
            start = stream.read(PREVIEW_BYTES)
    except ArtifactDamaged as damage:
        context["damage"] = str(damage)
    else:
        context["is_image"] = bool(_image_type(start)) and artifact.size <= LARGEST_IMAGE
        context |= {"text": _text(start), "shown": len(start)}
    return render(request, "runs/artifact.html", context)


@page
def download(request: PageRequest, id: int, sha256: str) -> FileResponse:
    artifact = _held(request, id, sha256)
    name = file_name(artifact.name)
    return _stream(content_of(artifact), "application/octet-stream", as_attachment=True, filename=name)


@page
def image(request: PageRequest, id: int, sha256: str) -> FileResponse:
    """Only what its first bytes show to be a plain picture."""
    stream = content_of(_held(request, id, sha256))
    kind = _image_type(stream.read(16))
    if kind is None:
        stream.close()
        raise NotFound("image")
    stream.seek(0)
    return _stream(stream, kind)


def file_name(name: str) -> str:
    """A name to save under: no folder, nothing hidden, and no ending that would run the content."""
    last = re.split(r"[/\\]", name)[-1]
    tame = re.sub(r"[^\w .()+,=@-]", "_", last)[-150:].strip(" .") or "artifact"
    return f"{tame}.txt" if _ACTIVE.search(tame) else tame


def _held(request: PageRequest, id: int, sha256: str) -> Artifact:
    return access.one(visible_run(request, id).artifacts.all(), sha256=sha256)


def content_of(artifact: Artifact) -> BinaryIO:
    try:
        return artifacts.open_checked(artifact.sha256)
    except ArtifactDamaged as damage:
        raise Conflict("artifact_damaged", str(damage)) from None


def _stream(stream: BinaryIO, kind: str, **options: Any) -> FileResponse:
    response = FileResponse(stream, content_type=kind, **options)
    response.block_size = 256 * 1024
    response["Content-Security-Policy"] = "default-src 'none'; sandbox"
    return response


def _image_type(start: bytes) -> str | None:
    return next((kind for mark, kind in _IMAGES.items() if re.match(mark, start, re.DOTALL)), None)


def _text(start: bytes) -> str | None:
    """None if it is not text. A character that the preview's end cuts in two is left out."""
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")("replace").decode(start)
    unreadable = "\x00" in text or text.count("\ufffd") > len(text) / 5
    return None if unreadable else text.replace("\r\n", "\n")
