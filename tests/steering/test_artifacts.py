"""Previews and downloads of what an agent made."""

import base64
import hashlib
import tracemalloc

import pytest

from runs import artifacts
from runs.pages.artifacts import file_name
from tests.steering.scenes import plain, read, signed_in

pytestmark = pytest.mark.sqlite
PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")
SVG = '<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def kept(world, name, content, media_type=None):
    run = world.start(plain(lambda run: run.artifact(name, content, media_type=media_type)))
    artifact = run.artifacts.get()
    return f"/runs/{run.pk}/artifacts/{artifact.sha256}"


@pytest.mark.parametrize(
    ("name", "content", "media_type"),
    [("drawing.svg", SVG, "image/svg+xml"), ("page.HTML", SVG, "image/png"), ("sums.csv", "=1+1,@SUM(A1)", "text/csv")],
)
def test_what_could_run_stays_text(world, name, content, media_type):
    here, client = kept(world, name, content, media_type), signed_in(world.viewer)
    page = read(world.viewer, here)
    assert content in page.text
    assert "<script>alert" not in page.html
    download = client.get(f"{here}/download")
    assert b"".join(download.streaming_content) == content.encode()
    assert download["Content-Disposition"] == f'attachment; filename="{name}.txt"'
    assert (download["Content-Type"], download["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")
    assert "sandbox" in download["Content-Security-Policy"]
    assert client.get(f"{here}/image").status_code == 404


def test_a_picture_is_known_by_its_content(world):
    here = kept(world, "chart", PIXEL, "text/html")
    assert f'src="{here}/image"' in read(world.viewer, here).html
    image = signed_in(world.viewer).get(f"{here}/image")
    assert (image["Content-Type"], b"".join(image.streaming_content)) == ("image/gif", PIXEL)


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ("año\r\n".encode("utf-16"), "año"),
        ("\ufeffa\u202eb".encode(), "a⟨U+202E⟩b"),
        (b"\x00\x01\x02", "No preview"),
        (b"", "The file is empty"),
    ],
)
def test_previews(world, content, shown):
    assert shown in read(world.viewer, kept(world, "file", content)).text


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("../../report.md", "report.md"),
        ('a"\r\nb.pdf', "a___b.pdf"),
        ("photo\u202egpj.html. ", "photo_gpj.html.txt"),
        ("año.txt", "año.txt"),
        ("..", "artifact"),
    ],
)
def test_file_names(name, saved):
    assert file_name(name) == saved


def test_a_large_file_is_streamed(world, tmp_path):
    big = tmp_path / "big.log"
    big.write_bytes(b"one line of a long log\n" * 1_500_000)
    here, client, digest = kept(world, "big.log", big), signed_in(world.viewer), hashlib.sha256()
    assert "This is the first 100 kB." in read(world.viewer, here).text
    tracemalloc.start()
    try:
        for chunk in client.get(f"{here}/download").streaming_content:
            digest.update(chunk)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert here.endswith(digest.hexdigest())
    assert peak < big.stat().st_size / 4


def test_a_hash_alone_opens_nothing_that_is_not_shared(world):
    here = kept(world, "notes.txt", "Private")
    by_hash = f"/artifacts/{here.rpartition('/')[2]}"
    assert read(world.viewer, by_hash).path == here
    for path in (by_hash, here, f"{here}/download"):
        assert read(world.outsider, path).status == 404


def test_a_lost_file_says_so(world):
    here = kept(world, "notes.txt", "Notes")
    artifacts.remove(here.rpartition("/")[2])
    assert "is missing" in read(world.viewer, here).text
    assert read(world.viewer, f"{here}/download").status == 409
