import fnmatch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runs.resources import covered, matches, might_match, normalise, wildcard, within
from tests.support.properties import seeded

INSIDE = {
    "file:reports/*": "file:reports/2031/march.csv",
    "mail:*@example.com": "mail:billing@example.com",
    "https://*.example.com/v1/*": "https://api.example.com/v1/orders?page=2",
    "https://example.com*": "https://example.com/",
    "postgres://*.example.com/*": "postgres://db.example.com/shop",
    "order:1": "order:1",
}


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("file:reports/*", "file:reports/../keys"),
        ("file:reports/*", "file:reports/a/../.."),
        ("file:reports/*", "file:reports/%2e%2e/keys"),
        ("file:reports/*", "file:reports/..%2fkeys"),
        ("file:reports/*", "file:reports/%252e%252e%252fkeys"),
        ("file:reports/*", "file:reports/..\\keys"),
        ("file:reports/*", "file:reports/\uff0e\uff0e/keys"),
        ("file:reports/*", "file:reports/.\u200b./keys"),
        ("file:reports/*", "file:reports/.. /keys"),
        ("file:reports/*", "file:reports/..;/keys"),
        ("file:reports/*", "file:reports/a\nfile:keys"),
        ("file:reports/*", "file:reports/*"),
        ("file:reports/*", "file:reports-old/a"),
        ("file:reports/*", "file:Reports/a"),
        ("mail:*@example.com", "mail:a@other.test,b@example.com"),
        ("mail:*@example.com", "mail:a@other.test b@example.com"),
        ("mail:*@example.com", "mail:a%40other.test@example.com"),
        ("mail:*@example.com", "mail:other.test!a@example.com"),
        ("mail:*@example.com", 'mail:"a@other.test"@example.com'),
        ("mail:*@example.com", "mail:a\uff20other.test@example.com"),
        ("mail:*@example.com", "mail:a@example.com.other.test"),
        ("mail:*@example.com", "mail:a@ex\u0430mple.com"),
        ("https://*.example.com/v1/*", "https://other.test/.example.com/v1/a"),
        ("https://*.example.com/v1/*", "https://other.test?.example.com/v1/a"),
        ("https://*.example.com/v1/*", "https://other.test#.example.com/v1/a"),
        ("https://*.example.com/v1/*", "https://other.test\\.example.com/v1/a"),
        ("https://*.example.com/v1/*", "https://other.test\uff0f.example.com/v1/a"),
        ("https://*.example.com/v1/*", "https://other.test:.example.com/v1/a"),
        ("https://*.example.com/v1/*", "https://api.example.com@other.test/v1/a"),
        ("https://*.example.com/v1/*", "https://api.example.com:8443/v1/a"),
        ("https://*.example.com/v1/*", "https://api.example.com/v1/%2E%2E/admin"),
        ("https://*.example.com/v1/*", "http://api.example.com/v1/a"),
        ("https://example.com*", "https://example.com@other.test/"),
        ("postgres://*.example.com/*", "postgres://other.test,db.example.com/shop"),
        ("order:1", "order:10"),
        ("order:1", "order:1\n"),
    ],
    ids=ascii,
)
def test_another_spelling_does_not_escape_a_pattern(pattern, name):
    assert matches(pattern, INSIDE[pattern])
    assert not matches(pattern, name)


@pytest.mark.parametrize(
    "name",
    [
        "file:secrets/key",
        "FILE:Secrets/key",
        "file:./secrets//key",
        "file:secrets",
        "file:secrets%2Fkey",
        "file:%73ecrets/key",
        "file:\uff53ecrets/key",
        "file:sec\u00adrets/key",
        "file:public/../secrets/key",
        "file: secrets/key",
        "file:.%2Fsecrets/key",
        "file: ./secrets/key",
    ],
    ids=ascii,
)
def test_another_spelling_does_not_escape_a_prohibition(name):
    assert might_match("file:secrets/*", name)
    assert not might_match("file:secrets/*", "file:public/key")


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("file:./a//b/", "file:a/b"),
        ("file:cafe\u0301", "file:café"),
        ("mail:Billing@EXAMPLE.com.", "mail:Billing@example.com"),
        ("mail:a@bücher.example", "mail:a@xn--bcher-kva.example"),
        ("HTTPS://Example.COM:443/a/./%7Eb", "https://example.com/a/~b"),
        ("https://example.com", "https://example.com/"),
    ],
)
def test_spellings_of_one_thing_share_a_name(name, spelt):
    assert normalise(name) == spelt == normalise(spelt)


@seeded
@given(
    st.lists(st.sampled_from(["file:", "https://", "a", "B", ".", "/", "%2e", "%2F", "@", ":", "é", " "]), max_size=8)
)
def test_a_name_is_refused_or_has_one_stable_spelling(parts):
    try:
        spelt = normalise("".join(parts))
    except ValueError:
        assert not matches("*", "".join(parts))
    else:
        assert normalise(spelt) == spelt
        assert matches(spelt, "".join(parts))


@seeded
@given(st.text("ab*", max_size=6), st.text("ab", max_size=6))
def test_a_star_stands_for_any_text(pattern, text):
    assert wildcard(pattern, text) == fnmatch.fnmatchcase(text, pattern)


def test_nothing_else_is_special():
    assert matches("row:[1]?", "row:[1]?")
    assert not matches("row:[1]?", "row:1a")


def test_every_name_must_be_covered_and_no_name_needs_everything():
    assert covered(["order:*", "user:1"], ["order:1", "user:1"])
    assert not covered(["order:*"], ["order:1", "user:1"])
    assert covered(["*"], [])
    assert not covered(["order:*"], [])


def test_patterns_can_only_be_narrowed():
    assert within(["order:1*", "order:2"], ["order:*"])
    assert not within(["order:*"], ["order:1*"])
    assert not within(["https://*/a"], ["https://*.example.com/*"])
    assert not within(["file:a/../*"], ["file:a/*"])
