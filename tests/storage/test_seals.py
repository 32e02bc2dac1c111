import copy
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from runs import seals
from runs.seals import BrokenSeal

KEY, OTHER_KEY = (Ed25519PrivateKey.from_private_bytes(bytes([byte]) * 32) for byte in (1, 2))


def chained(events):
    head, linked = "", []
    for event in events:
        head = seals.link(head, event)
        linked.append(event | {"hash": head})
    return linked


def sealed(key=KEY):
    events = chained({"number": number, "actor": "reviewer"} for number in (1, 2, 3))
    effects = [{"amount": "420.00", "id": 2**53 + 1, "ok": True}, {"note": "año", "result": None}]
    body = {"effects": effects, "chain": {"events": 3, "head": events[-1]["hash"]}}
    return seals.seal(body, key) | {"events": events}


def places(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(inner, (*path, key))


def broken_at(document):
    with pytest.raises(BrokenSeal) as broken:
        seals.verify(document)
    return broken.value.where


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_receipt_verifies_however_it_was_saved(encoding):
    saved = json.dumps(sealed(), indent=4, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    assert seals.verify(seals.read(saved), seals.public_key_of(KEY)) == seals.Verified(seals.public_key_of(KEY), 3)


def test_changing_or_removing_any_part_breaks_the_seal():
    original = sealed()
    for *parents, last in places(original):
        for replacement in ("removed", "changed", 7, None, []):
            holder = document = copy.deepcopy(original)
            for step in parents:
                holder = holder[step]
            if replacement == "removed":
                del holder[last]
            else:
                holder[last] = replacement
            assert document == original or broken_at(document)


def test_a_broken_seal_says_where():
    for change, where in [
        (lambda it: it["effects"][0].update(amount="42.00"), "effects[0].amount"),
        (lambda it: it["effects"][0].update(ok=1), "effects[0].ok"),
        (lambda it: it["effects"].pop(0), "effects[0]"),
        (lambda it: it.update({"\x1b[2J": 1}), '["\\u001b[2J"]'),
        (lambda it: it["events"][1].update(actor="admin"), "event 2"),
        (lambda it: it["events"].reverse(), "event 1"),
        (lambda it: it["events"].pop(), "event 3"),
        (lambda it: it.update(events=chained([*it["events"], {"number": 4}])), "event 4"),
        (lambda it: it.update(events=chained(each | {"actor": "admin"} for each in it["events"])), "events"),
    ]:
        document = sealed()
        change(document)
        assert broken_at(document) == where


def test_a_receipt_signed_by_another_key_is_refused_once_a_key_is_named():
    assert seals.verify(sealed(OTHER_KEY)).public_key == seals.public_key_of(OTHER_KEY)
    with pytest.raises(BrokenSeal, match="not the key you trust"):
        seals.verify(sealed(OTHER_KEY), seals.public_key_of(KEY))


@pytest.mark.parametrize(("data", "cause"), [(b'{"a": 1, "a": 2}', "appears twice"), (b"[1e999]", "not a finite")])
def test_a_file_with_two_readings_is_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        seals.read(data)
