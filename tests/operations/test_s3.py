"""Artifacts on a real S3 server."""

import hashlib
import tracemalloc
import uuid
from contextlib import suppress

import httpx
import pytest
from django.core.files.storage import storages

from rienda import Artifact, ArtifactDamaged, agent, tool
from runs import artifacts
from tests.support.services import Service, service_folder, wait_until
from tests.support.skips import program

MIB = 1024 * 1024
ACCESS = {"access_key": "rienda-test", "secret_key": "a secret for tests"}


class Minio(Service):
    READY = "API: http"

    def command(self):
        settings = {
            "ROOT_USER": ACCESS["access_key"],
            "ROOT_PASSWORD": ACCESS["secret_key"],
            "UPDATE": "off",
            "BROWSER": "off",
        }
        minio = program("minio", install="MinIO (.ci/install.d/s3.sh)")
        variables = [f"HOME={self.folder}", *(f"MINIO_{name}={value}" for name, value in settings.items())]
        return ["env", *variables, minio, "server", "--address", f"127.0.0.1:{self.port}", "data"]


@pytest.fixture(scope="module")
def server():
    with service_folder() as folder, Minio(folder) as minio:
        url = f"http://127.0.0.1:{minio.port}"

        def ready():
            with suppress(httpx.HTTPError):
                return httpx.get(f"{url}/minio/health/cluster", trust_env=False).status_code == 200

        wait_until(ready, "MinIO")
        yield url


@pytest.fixture
def bucket(server, home, settings):
    options = {"bucket_name": uuid.uuid4().hex, "endpoint_url": server, "location": "artifacts", **ACCESS}
    settings.STORAGES = {
        **settings.STORAGES,
        "artifacts": {"BACKEND": "runs.buckets.BucketStorage", "OPTIONS": options},
    }
    made = storages["artifacts"].bucket
    made.create()
    return made


@pytest.mark.parametrize("content", [b"", b"report"])
def test_content_is_kept_once_and_damage_is_noticed_and_repaired(bucket, content):
    sha256 = hashlib.sha256(content).hexdigest()
    assert {artifacts.put([content[:2], content[2:]]) for _ in range(2)} == {(sha256, len(content))}
    (stored,) = bucket.objects.all()
    stored.put(Body=b"damaged")
    with pytest.raises(ArtifactDamaged, match="is corrupted"):
        artifacts.open_checked(sha256)
    artifacts.put([content])
    with artifacts.open_checked(sha256) as stream:
        assert stream.read() == content
    artifacts.remove(sha256)
    assert artifacts.fault(sha256) == "is missing"


def test_a_large_artifact_goes_in_and_out_in_little_memory(bucket):
    tracemalloc.start()
    try:
        sha256, _ = artifacts.put(number.to_bytes(4) * (MIB // 4) for number in range(128))
        with artifacts.open_checked(sha256) as stream:
            starts = [int.from_bytes(chunk[:4]) for chunk in iter(lambda: stream.read(MIB), b"")]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (starts, peak < 50 * MIB) == (list(range(128)), True)


@pytest.mark.sqlite
def test_an_approved_attachment_comes_from_the_bucket(world, bucket, db):
    @tool
    def send(call, attachment: Artifact):
        return attachment.read_text()

    run = world.start(
        agent(lambda run: run.call("send", send, attachment=run.artifact("a", "text")), tools=[send], name="mailer")
    )
    world.approve(run)
    assert (world.state(run), run.result) == ("waiting: outcome_review", "text")
    assert (len(list(bucket.objects.all())), (db.home / "artifacts").exists()) == (1, False)
