"""The examples against their real services, along the demo's tour."""

import email
import email.policy
import hashlib
import json
import os
from pathlib import Path

import pytest

from approvals.actions import resuming
from governance.examples import surroundings, tour
from governance.examples.home_server import home_server
from governance.examples.refunds import refunds
from governance.examples.report import DOCS, report
from runs.actions import findings

pytestmark = pytest.mark.sqlite


@pytest.fixture
def services(world):
    """The folder in which the services keep their state."""
    with surroundings.running(lambda path: None):
        world.add(refunds)
        tour.set_policy()
        yield surroundings.folder()


def refunded(services):
    path = services / "shop/refunds.json"
    return [(made["order"], made["amount"]) for made in json.loads(path.read_text())] if path.exists() else []


def mail(services):
    files = (services / "mail/new").glob("*")
    return [email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in files]


def test_the_report_is_saved_at_once_and_mailed_only_when_approved(world, services):
    run = world.start(report)
    saved = (services / f"reports/report-{run.pk}.md").read_text()
    assert f"| demo.md | {(DOCS / 'demo.md').stat().st_size:,} |" in saved
    assert (world.state(run), mail(services)) == ("waiting: approval", [])
    shown = world.effect(run, "send").arguments

    world.approve(run)

    (message,) = mail(services)
    assert (message["To"], message.get_body().get_content()) == (shown["to"], shown["body"])
    assert [part.get_content() for part in message.iter_attachments()] == [saved]
    assert (world.state(run), run.verification) == ("completed", {"status": "verified"})


def test_the_report_reads_files_as_people_save_them(world, services, tmp_path):
    folder = tmp_path / "Mes notes, été"
    (folder / "inner").mkdir(parents=True)
    (folder / ".git").mkdir()
    files = {
        "bom.md": "# Café notes\r\nthree more words".encode("utf-8-sig"),
        "wide.txt": "日本語 text".encode("utf-16"),
        "legacy.txt": "naïve | piped".encode("cp1252"),
        "inner/empty.txt": b"",
        "picture.png": b"\x89PNG\0\0",
        os.fsdecode(b"bad\xff\nname.txt"): b"one",
        ".git/config": b"hidden",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / "link").symlink_to(folder / "bom.md")
    os.mkfifo(folder / "pipe")

    run = world.start(report, {"folder": str(folder)})
    world.approve(run)

    assert world.state(run) == "completed"
    rows = Path(run.result["saved"]).read_text().splitlines()[-6:]
    assert rows == [
        "| bad  name.txt | 3 | 1 | one |",
        "| bom.md | 34 | 6 | Café notes |",
        r"| legacy.txt | 13 | 3 | naïve \| piped |",
        "| picture.png | 6 | not text |  |",
        "| wide.txt | 18 | 2 | 日本語 text |",
        "| inner/empty.txt | 0 | 0 |  |",
    ]
    assert mail(services)[0]["Subject"] == "Report on Mes notes, été"


def test_a_denied_email_or_a_missing_folder_ends_the_run_with_the_reason(world, services, tmp_path):
    denied = world.start(report, {"folder": str(tmp_path)})
    world.deny(denied, "Not this week")
    missing = world.start(report, {"folder": str(tmp_path / "missing")})

    assert (world.state(denied), world.state(missing), mail(services)) == ("failed", "failed", [])
    assert "Not this week" in denied.ending["reason"]
    assert "missing is not a folder" in missing.ending["reason"]


def test_a_scope_covers_the_small_refunds_and_a_lost_reply_is_looked_up(world, services):
    run = world.start(refunds, {"orders": ["1001", "1002", "1003", "1004", "9999"]})
    rules = {"order": "any", "amount": {"at_most": "50"}}
    scope = {"count": 5, "total_amount": "200", "seconds": 3600, "resources": ["order:*"], "arguments": rules}

    world.approve(run, scope=scope)

    assert refunded(services) == [("1001", "24.00"), ("1002", "39.50"), ("1003", "48.00")]
    assert world.effect(run, "refund:1002").attempts.get().known_by == "look-up"
    assert [approval.effect.name for approval in world.pending(run)] == ["refund:1004"]
    world.deny(run, "Too much")
    assert world.state(run) == "completed"
    assert run.result["skipped"] == {"1004": "Too much", "9999": "There is no order 9999."}
    assert world.start(refunds, {"orders": ["1001"]}).result["skipped"] == {"1001": "It was already refunded."}
    assert len(refunded(services)) == 3


def test_a_refund_that_differs_goes_to_its_owner_and_then_to_the_verifier(world, services):
    run = world.start(refunds, {"orders": ["1005"]})
    effect = world.effect(run, "refund:1005")
    assert (world.state(run), effect.looked["observed"][0]["amount"]) == ("blocked: effect_conflict", "7.50")

    findings.resolve(effect.pk, attempt=1, outcome="applied", **world.by(world.owner))
    world.work()

    assert world.state(run) == "blocked: verifier_failed"
    assert run.reason_detail == "Order 1005 cost 9.00, but the shop has refunded 7.50."
    assert refunded(services) == [("1005", "7.50")]


def test_waiting_for_a_parcel_is_stopped_as_a_stall_and_can_go_on(world, services):
    run = world.start(refunds, {"orders": ["1006"]})
    for _ in range(5):
        world.wait(2)
    assert (world.state(run), run.checkpoints.count(), refunded(services)) == ("blocked: no_progress", 3, [])

    (services / "shop/parcel-1006").touch()
    resuming.resume(run.pk, **world.by(world.owner))
    world.work()
    world.wait(2)

    assert (world.state(run), refunded(services)) == ("completed", [("1006", "6.50")])


def test_the_card_is_written_only_as_the_reviewer_saw_it(world, services):
    card = services / "home-server/card.img"
    first, second = (world.start(home_server, {"hostname": name}) for name in ("pantry", "attic"))
    assert (len(list((services / "home-server/images").iterdir())), card.exists()) == (2, False)

    world.approve(first)
    world.approve(second)

    assert (world.state(first), world.state(second)) == ("completed", "waiting: approval")
    assert hashlib.sha256(card.read_bytes()).hexdigest() == first.result["sha256"]
    assert world.effect(second, "write").observed["hostname"] == "pantry"
    world.approve(second)
    assert world.state(second) == "completed"
    assert hashlib.sha256(card.read_bytes()).hexdigest() == second.result["sha256"] != first.result["sha256"]
