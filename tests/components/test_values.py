from datetime import UTC, datetime, timedelta
from decimal import Decimal
from html.parser import HTMLParser

import pytest
from django.template import Context, Template

from runs import clock
from runs.visible import visible

MARKUP = '"><script>alert(1)</script>\u202e'
NOON = datetime(2031, 3, 4, 12, tzinfo=UTC)


class Drawn(HTMLParser):
    def __init__(self, source, **context):
        super().__init__()
        self.tags, self.text = [], ""
        self.html = Template(source).render(Context(context))
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("invoice\u202efdp.exe", "invoice⟨U+202E⟩fdp.exe"),
        ("pay\u200bpal\u200d", "pay⟨U+200B⟩pal⟨U+200D⟩"),
        ("ok\U000e0068\U000e0069", "ok⟨U+E0068⟩⟨U+E0069⟩"),
        ("\U0001f3f4\U000e0068\U000e007f", "\U0001f3f4⟨U+E0068⟩⟨U+E007F⟩"),
        ("a\x1b[2K\rb", "a⟨U+001B⟩[2K⟨U+000D⟩b"),
        ("a\u3164\u2800\ufe01", "a⟨U+3164⟩⟨U+2800⟩⟨U+FE01⟩"),
        ("ls" + " " * 400 + "; rm", "ls⟨400 spaces⟩; rm"),
        ("ls" + "\u00a0 " * 200 + "; rm", "ls⟨400 spaces⟩; rm"),
        ("ls" + "\t" * 30 + "; rm", "ls⟨30 tabs⟩; rm"),
        ("Hi" + "\n" * 200 + "PS", "Hi⟨200 line breaks⟩\nPS"),
        ("Hi" + " \r\n" * 50 + "PS", "Hi⟨50 line breaks, 50 spaces⟩\nPS"),
        ("e" + "\u0301" * 5, "e" + "\u0301" * 4 + "⟨U+0301⟩"),
    ],
)
def test_what_would_hide_is_spelt_out(text, shown):
    assert visible(text) == shown == visible(shown)
    assert Drawn("{{ text|visible }}", text=text).text == shown


@pytest.mark.parametrize(
    "text",
    ["Año, 東京, Ελλάδα", "👩\u200d👩\u200d👧 ❤\ufe0f", "می\u200cخواهم", "def f():\r\n        pass\r\n\r\n", "a\tb  c"],
)
def test_ordinary_text_is_left_alone(text):
    assert visible(text) == text


@pytest.mark.parametrize(
    "source",
    [
        "{{ text|visible }}",
        "{{ text|plain }}",
        "{% tree value %}",
        "{% tree deep %}",
        "{% raw_json value %}",
        "{% raw_json text=text %}",
        "{% tree artifact artifacts='/artifacts/' %}",
        "{% arguments value schema=schema %}",
        "{% arguments email %}",
        "{% arguments edit %}",
        "{% arguments refund currency=text %}",
        "{% diff 'plain' text %}",
        "{% changes email value %}",
    ],
)
def test_an_agents_markup_stays_text_and_nothing_in_it_hides(source):
    deep = MARKUP
    for _ in range(20):
        deep = [deep]
    drawn = Drawn(
        source,
        text=MARKUP,
        deep=deep,
        value={MARKUP: [MARKUP, {MARKUP: MARKUP}]},
        schema={"properties": {MARKUP: {"title": f"{MARKUP} title"}}},
        artifact={"sha256": "a" * 64, "name": MARKUP, "size": 1, "media_type": MARKUP},
        email={"to": [MARKUP], "subject": MARKUP, "body": MARKUP},
        edit={"old_string": "a", "new_string": MARKUP, "patch": f"+{MARKUP}\n {MARKUP}"},
        refund={"amount": "5"},
    )
    assert "<script>alert(1)</script>⟨U+202E⟩" in drawn.text
    assert "script" not in drawn.tags
    assert "\u202e" not in drawn.html


def test_labels_of_containers_stay_text():
    source = (
        "{% card text note=text id=text %}{% endcard %}{% banner title=text %}{% endbanner %}{% badge text %}"
        "{% empty text %}{% endempty %}{% disclosure text %}{% enddisclosure %}{% fact text %}{% endfact %}"
        "{% meter text 1 2 %}{% endmeter %}{% tab text text %}{% copy text %}{{ text|money }}"
    )
    drawn = Drawn(source, text=MARKUP)
    assert "script" not in drawn.tags
    assert drawn.text.count(MARKUP) == 10


def test_recognising_a_shape_leaves_no_argument_out():
    values = {
        "to": "first",
        "bcc": ["second"],
        "subject": "third",
        "body": "fourth",
        "headers": {"Reply-To": "fifth"},
        "edits": [{"oldText": "sixth", "newText": "seventh", "also": "eighth"}],
        "file": {"sha256": "a" * 64, "name": "ninth", "size": 1, "media_type": "text/plain", "also": "tenth"},
    }
    text = Drawn("{% arguments values %}", values=values).text
    words = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
    assert [word for word in words if word not in text] == []


def test_a_schemas_title_never_replaces_an_arguments_name():
    schema = {"properties": {"command": {"title": "Comment"}}}
    assert Drawn("{% arguments values schema %}", values={"command": "ls"}, schema=schema).text == "Comment commandls"


@pytest.mark.parametrize(
    ("value", "shown"),
    [("", "empty text"), (" a", "⟨1 space⟩a"), ("a  ", "a⟨2 spaces⟩"), (None, "null"), (2**70, str(2**70))],
)
def test_edges_of_a_value_show(value, shown):
    assert Drawn("{% tree value %}", value=value).text == shown


def test_a_diff_folds_what_is_unchanged_but_keeps_it():
    before = "".join(f"line {number}\n" for number in range(40))
    drawn = Drawn("{% diff before after %}", before=before, after=before.replace("line 20\n", "line 20\r\n"))
    assert (drawn.tags.count("del"), drawn.tags.count("ins"), drawn.tags.count("details")) == (1, 1, 2)
    assert "+line 20⟨CRLF⟩" in drawn.text
    assert all(f"line {number}" in drawn.text for number in range(40))


def test_changes_tell_one_from_true():
    assert Drawn("{% changes a b %}", a={"x": [1], "y": 2}, b={"x": [True], "y": 2}).text == "x[0]\u22121+true"


@pytest.mark.parametrize(
    ("source", "value", "shown"),
    [
        ('{{ value|money:"EUR" }}', Decimal("1234.5"), "1,234.50 EUR"),
        ("{{ value|money }}", Decimal("0.00042"), "0.00042"),
        ("{{ value|money }}", None, "\u2014"),
        ("{{ value|duration }}", timedelta(hours=2, minutes=5, seconds=9), "2 h 5 min"),
        ("{{ value|duration }}", 0.25, "250 ms"),
        ("{{ value|size }}", 1_500_000, "1.5 MB"),
        ("{% when value %}", NOON - timedelta(minutes=3), "3 min ago 4 Mar 2031, 11:57:00 UTC"),
        ('{% when value "left" %}', NOON + timedelta(hours=5), "5 h left until 4 Mar 2031, 17:00:00 UTC"),
        ('{% when value "left" %}', NOON, "time is up until 4 Mar 2031, 12:00:00 UTC"),
    ],
)
def test_quantities(monkeypatch, source, value, shown):
    monkeypatch.setattr(clock, "frozen", NOON)
    assert Drawn(source, value=value).text == shown
