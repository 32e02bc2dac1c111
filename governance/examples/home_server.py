"""Generate a disk image, copy it to a home server, and write it to the server's card once a reviewer agrees.

Connection: `home-server`, an HTTP API with the secret `token`.
"""

import hashlib
import io
import random
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import httpx
from pydantic import Field

from rienda import Absent, Artifact, Call, Denied, Finding, Found, GiveUp, NotApplied, Run, agent, tool
from rienda.failures import cause_of_status

MEGABYTE = 1_000_000
HostName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,62}$")]

# The server is on this machine, so the environment's proxies do not apply.
http = httpx.Client(timeout=60, trust_env=False)


def server(call: Call, method: str, path: str, **options: Any) -> Any:
    """Raises `NotApplied` only where it is certain. After a 5xx or a lost reply, nobody knows what the server did."""
    connection = call.connection("home-server")
    headers = {"Authorization": f"Bearer {connection.secrets['token']}", **options.pop("headers", {})}
    try:
        reply = http.request(method, connection.address + path, headers=headers, **options)
    except httpx.ConnectError as error:
        raise NotApplied("unavailable", f"The home server cannot be reached: {error}") from error
    if reply.is_client_error:
        raise NotApplied(cause_of_status(reply.status_code), reply.json()["error"])
    return reply.raise_for_status().json()


# No timeout: a copy may take as long as it needs, while it keeps reporting progress.
@tool(risk="low", resource="image:{image.sha256}", connections=["home-server"], settle=1, example={"size": MEGABYTE})
def copy_image(call: Call, image: Artifact) -> Any:
    """Copy an image to the home server's disk. Nothing is overwritten."""

    def chunks() -> Iterator[bytes]:
        with image.open() as stream:
            while not call.cancelled and (chunk := stream.read(MEGABYTE // 4)):
                yield chunk
                call.progress(f"Copied {stream.tell() / MEGABYTE:.1f} of {image.size / MEGABYTE:.1f} MB")

    return server(call, "PUT", f"/images/{image.sha256}", content=chunks(), headers={"Content-Length": str(image.size)})


@copy_image.reconcile
def find_image(call: Call, image: Artifact) -> Finding:
    # The server keeps an image only once all of it has arrived and has the right hash.
    stored = server(call, "GET", "/images", params={"sha256": image.sha256})
    return Found(stored[0]) if stored else Absent()


@copy_image.describe
def copy_headline(image: Artifact) -> str:
    return f"Copy {image.name} to the home server"


@tool(risk="read", resource="device:card", connections=["home-server"])
def read_device(call: Call) -> Any:
    """Have the server read its card: the host name on it, its size and its hash."""
    return server(call, "GET", "/device")


@tool(risk="high", resource="device:card", connections=["home-server"], timeout=120, settle=1, example={"write": 1})
def write_device(call: Call, image: Artifact) -> Any:
    """Write a copied image to the card. Whatever is on the card now is lost."""
    # The server refuses if the card is no longer as the reviewer saw it, which closes the last gap after `observe`.
    request = {"image": image.sha256, "replacing": call.observed["sha256"], "reference": call.key}
    return server(call, "POST", "/device/writes", json=request)


@write_device.reconcile
def find_write(call: Call) -> Finding:
    writes = server(call, "GET", "/device/writes", params={"reference": call.key})
    return Found(writes[0]) if writes else Absent()


@write_device.observe
def on_the_card(call: Call) -> Any:
    return read_device(call)


@write_device.describe
def write_headline(image: Artifact) -> str:
    return f"Overwrite the home server's card with {image.name}"


@agent(tools=[copy_image, read_device, write_device], version="1")
def home_server(
    run: Run, hostname: HostName = "pantry", megabytes: Annotated[int, Field(ge=1, le=200)] = 1
) -> dict[str, str]:
    """Generates a disk image, copies it to the home server, and writes it to the server's card."""
    path = run.step("generate", generate, run.workdir / "system.img", hostname, megabytes)
    image = run.artifact(f"{hostname}.img", path)
    run.checkpoint("generated", f"Generated the image for {hostname}", evidence=[image], next="Copy it to the server")

    run.call("copy", copy_image, image=image)
    run.checkpoint("copied", "The server has the image", evidence=["copy"], next="Write it to the card")

    try:
        run.call("write", write_device.options(why=f"The server has the whole image for {hostname}."), image=image)
    except Denied as denial:
        raise GiveUp(f"The card is as it was: {denial.reason}") from None
    run.checkpoint("written", "Wrote the image to the card", evidence=["write"], next="Read the card back")
    return {"hostname": hostname, "sha256": image.sha256}


@home_server.verify
def card_holds_the_image(run: Run, result: dict[str, str]) -> bool | str:
    card = run.call("read back", read_device)
    return card["sha256"] == result["sha256"] or f"The card reads back as {card['sha256']}, not {result['sha256']}."


def generate(path: Path, hostname: str, megabytes: int) -> Path:
    """A tar archive of the host's settings, with filler in place of a system. It starts over if it is run again."""
    system = random.Random(hostname).randbytes(megabytes * MEGABYTE)
    files = {
        "etc/hostname": f"{hostname}\n".encode(),
        "etc/hosts": f"127.0.0.1 localhost\n127.0.1.1 {hostname}\n".encode(),
        "boot/system.sha256": hashlib.sha256(system).hexdigest().encode(),
        "boot/system": system,
    }
    with tarfile.open(path, "w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path
