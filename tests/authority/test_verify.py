"""`rienda verify` on a real run's downloaded receipt."""

import copy
import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from runs import keys, seals
from runs.models import Event
from tests.support.api import ok
from tests.support.shop import Shop

pytestmark = pytest.mark.sqlite


@pytest.fixture
def download(world, api):
    def finish_a_run():
        run = world.start(Shop().agent, {"orders": ["1"]})
        world.approve(run, note="Geprüft")
        return ok(api(world.viewer).get(f"/runs/{run.pk}/receipt"))

    return finish_a_run


@pytest.fixture
def verify(tmp_path):
    def run(document, *options):
        (file := tmp_path / "receipt.json").write_text(json.dumps(document))
        output = StringIO()
        call_command("verify", str(file), *options, stdout=output, stderr=output)
        return output.getvalue()

    return run


def leaves(value, path=()):
    if isinstance(value, dict | list) and value:
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def changed(document, path, value):
    copied = copy.copy(document)
    copied[path[0]] = changed(document[path[0]], path[1:], value) if path[1:] else value
    return copied


def test_changing_any_value_is_found_and_placed(download):
    receipt = download()
    for path, value in leaves(receipt):
        other = value + 1 if type(value) in (int, float) else f"{value}x"
        with pytest.raises(seals.BrokenSeal) as caught:
            seals.verify(changed(receipt, path, other))
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
        if path[0] == "events":
            assert caught.value.where == f"event {path[1] + 1}"
        elif path[0] == "signature":
            assert caught.value.where.startswith(("signature", "public_key"))
        else:
            assert caught.value.where == place


def test_dropping_reordering_or_adding_any_event_is_found_and_placed(download, verify):
    receipt = download()
    events = receipt["events"]
    for at in range(len(events)):
        forgeries = [events[:at] + events[at + 1 :]]
        if at + 1 < len(events):
            forgeries.append([*events[:at], events[at + 1], events[at], *events[at + 2 :]])
        for forged in forgeries:
            with pytest.raises(CommandError, match=f"event {at + 1} is missing"):
                verify(receipt | {"events": forged})
    with pytest.raises(CommandError, match=f"event {len(events) + 1} was added"):
        verify(receipt | {"events": events + events[-1:]})

    head, rewritten = "", []
    for event in changed(events, (3, "actor"), "person:root"):
        rewritten.append(event | {"hash": (head := seals.link(head, event))})
    with pytest.raises(CommandError, match="hashes were computed again"):
        verify(receipt | {"events": rewritten})


def test_rotating_the_key_orphans_no_receipt_and_the_trusted_key_is_named(download, verify):
    old = download()
    call_command("keys", "--rotate", stdout=(listed := StringIO()))
    new, (retired, current) = download(), keys.public_keys()
    assert listed.getvalue() == f"{retired}  retired\n{current}  current\n"
    assert Event.objects.get(kind="key.rotated").data == {"retired": retired, "public_key": current}
    assert f"{retired} (from --key)" in verify(old, "--key", retired)
    assert "Warning" not in verify(new, "--key", current)
    assert f"{current} (from the receipt itself)" in (said := verify(new)) and "Warning" in said
    with pytest.raises(CommandError, match="not the key you trust"):
        verify(old, "--key", current)


def test_the_command_needs_no_server_home_or_database_and_exits_non_zero(download, new_installation):
    receipt, file = download(), new_installation.folder / "receipt.json"
    file.write_text(json.dumps(receipt, indent=2), "utf-16")
    assert "as they were signed" in new_installation.run("verify", file).stdout
    file.write_text(json.dumps(changed(receipt, ("effects", 0, "amount"), "2.00")))
    done = new_installation.run("verify", file, check=False)
    assert done.returncode == 1 and "effects[0].amount was changed" in done.stderr
    assert not new_installation.home.exists()
