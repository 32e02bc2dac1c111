import base64
import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote, quote_plus

import pytest

from rienda import values
from runs import keys, secrets
from runs.seals import public_key_of

SECRET = 'sk live/"9f8é7+d6c5b4a3'


def test_rivals_for_the_first_keys_end_up_with_the_same_ones(home):
    with ThreadPoolExecutor(8) as pool:
        signers = set(pool.map(lambda _: public_key_of(keys.signing_key()), range(8)))
        encrypted = list(pool.map(keys.encrypt, [SECRET] * 8))
    assert list(signers) == keys.public_keys()
    assert {keys.decrypt(text) for text in encrypted} == {SECRET}
    modes = {path.name: path.stat().st_mode & 0o777 for path in [home / "keys", *(home / "keys").iterdir()]}
    assert modes == {"keys": 0o700, "signing-0001.pem": 0o600, "secrets.key": 0o600}


def test_rotation_signs_with_a_new_key_and_remembers_the_old(home):
    [old] = keys.public_keys()
    new = keys.rotate()
    assert (keys.public_keys(), public_key_of(keys.signing_key())) == ([old, new], new)
    assert old != new


def test_a_damaged_or_missing_key_is_reported_and_not_replaced(home):
    keys.signing_key()
    encrypted = keys.encrypt(SECRET)
    for path in (home / "keys").iterdir():
        path.write_text("damaged")
    with pytest.raises(keys.UnusableKey, match=r"signing-0001\.pem is not an Ed25519 private key"):
        keys.signing_key()
    with pytest.raises(keys.UnusableKey, match=r"secrets\.key is damaged"):
        keys.encrypt(SECRET)
    (home / "keys/secrets.key").unlink()
    with pytest.raises(keys.UnusableKey, match="Restore the key that it was saved with"):
        keys.decrypt(encrypted)
    assert [path.read_text() for path in (home / "keys").iterdir()] == ["damaged"]


@pytest.fixture
def remembered():
    secrets.forget()
    secrets.remember([SECRET, "short"])
    yield
    secrets.forget()


@pytest.mark.parametrize(
    "echo",
    [
        SECRET,
        quote(SECRET, safe=""),
        quote(SECRET),
        quote_plus(SECRET),
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET, ensure_ascii=False)[1:-1],
        repr(SECRET.encode())[2:-1],
    ],
)
def test_a_secret_is_redacted_as_a_target_would_echo_it(remembered, echo):
    assert secrets.redact(f"A short note: {echo}.") == "A short note: [secret]."


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_redacted_inside_basic_authentication(remembered, user):
    redacted = secrets.redact(base64.b64encode(f"{user}:{SECRET}".encode()).decode())
    assert len(redacted.replace(secrets.MARK, "")) <= 12


def test_a_stored_value_is_scrubbed_throughout(remembered):
    def value(text):
        return {text: [(f"Bearer {text}", 7)], "raw": f"x{text}".encode()}

    assert values.decode(secrets.scrub(values.encode(value(SECRET)))) == value(secrets.MARK)


def test_a_secret_is_found_wherever_a_stream_is_cut(remembered):
    data = f"before {SECRET} between {SECRET}".encode()
    for size in range(1, len(data) + 1):
        chunks = [data[start : start + size] for start in range(0, len(data), size)]
        assert b"".join(secrets.scrub_stream(chunks)) == b"before [secret] between [secret]"
