import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import reduce
from html.parser import HTMLParser
from typing import Literal

import pytest
from django.template import Context, Template
from jsonschema import Draft202012Validator
from pydantic import BaseModel

import rienda
from approvals.arguments import child
from runs import clock
from runs.pages.schema_forms import ABSENT, SchemaForm


class Browser(HTMLParser):
    """What a browser would send for a form that nobody touched."""

    def __init__(self, form):
        super().__init__()
        self.data, self.tags, self.open = {}, set(), None
        self.feed(Template("{% fields form %}").render(Context({"form": form})))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        given = dict(attrs)
        if tag == "input" and given["type"] != "checkbox":
            self.data[given["name"]] = given.get("value", "").replace("\r", "").replace("\n", "")
        elif tag in ("textarea", "select"):
            self.open = (tag, given["name"])
            self.data[given["name"]] = ""
        elif tag == "option" and "selected" in given:
            self.data[self.open[1]] = given["value"]

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.data[self.open[1]] = data.removeprefix("\n").replace("\r\n", "\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self.open = None


def send(schema, value=ABSENT, typed=None):
    shown = Browser(SchemaForm(schema, value=value)).data
    form = SchemaForm(schema, shown | (typed or {}), value=value)
    form.is_valid()
    return form


class Line(BaseModel):
    sku: str
    count: int = 1


@rienda.tool
def order(
    call,
    amount: Decimal,
    lines: list[Line],
    speed: Literal["slow", "fast"] = "slow",
    gift: bool = False,
    day: date | None = None,
    at: datetime | None = None,
    hold: timedelta | None = None,
    ids: list[int] | None = None,
): ...


@pytest.fixture(autouse=True)
def _frozen(monkeypatch):
    monkeypatch.setattr(clock, "frozen", datetime(2031, 3, 4, 12, tzinfo=UTC))


def test_what_people_type_becomes_what_the_tool_takes():
    typed = {"amount": "1.234,50", "lines.0.sku": "A", "gift": "true", "day": "tomorrow", "at": "in 2h", "hold": "10m"}
    form = send(order.schema, typed=typed | {"ids": "1\r\n\r\n9007199254740993"})
    assert order.parameters.validate(form.value) == {
        "amount": "1234.50",
        "lines": [{"sku": "A", "count": 1}],
        "speed": "slow",
        "gift": True,
        "day": "2031-03-05",
        "at": "2031-03-04T14:00:00Z",
        "hold": "PT10M",
        "ids": [1, 9007199254740993],
    }


@pytest.mark.parametrize(
    ("typed", "field", "cause"),
    [
        ({"amount": ""}, "amount", "required"),
        ({"amount": "1,234"}, "amount", "two ways"),
        ({"speed": "sideways"}, "speed", "Choose one"),
        ({"lines.0.count": "2"}, "lines.0.sku", "required"),
        ({"ids": "1\n1.5"}, "ids", "whole number"),
    ],
)
def test_a_mistake_is_shown_at_its_field_with_what_was_typed(typed, field, cause):
    form = send(order.schema, typed={"amount": "5"} | typed)
    assert list(form.errors) == [field]
    assert cause in form.errors[field][0]
    assert Browser(form).data["amount"] == typed.get("amount", "5")


def test_a_rule_of_the_schema_is_shown_at_its_field():
    schema = {"properties": {"page": {"type": "integer", "maximum": 100}}}
    assert send(schema, typed={"page": "100"}).value == {"page": 100}
    assert "greater than the maximum of 100" in send(schema, typed={"page": "101"}).errors["page"][0]


@pytest.mark.parametrize(
    "other",
    [
        2**70,
        1.0,
        1.234,
        "007",
        "",
        " a ",
        "\na\r\nb\n",
        None,
        True,
        [],
        {},
        [1, "1"],
        ["a\nb", ""],
        {"a.b": {"": [{}]}},
    ],
    ids=repr,
)
def test_editing_one_argument_leaves_another_exactly_as_it_was(other):
    schema = {"properties": {"title": {"type": "string"}, "unsent": {"type": "integer", "default": 3}}}
    form = send(schema, {"title": "old", "other": other}, {"title": "new"})
    assert (form.errors, repr(form.value)) == ({}, repr({"title": "new", "other": other}))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_edited_text_keeps_its_line_endings(ending):
    form = send({"type": "object"}, {"body": f"a{ending}b"}, {"body": "a\r\nc"})
    assert form.value == {"body": f"a{ending}c"}


def test_a_schemas_own_words_stay_text():
    markup = '"><script>alert(1)</script>'
    words = {"title": markup, "description": markup}
    choice = {"enum": [markup], **words}
    properties = {
        markup: choice,
        "list": {"type": "array", "items": choice},
        "group": {"properties": {"a": {}}, **words},
    }
    form = send({"properties": properties, "required": [markup]})
    assert form.errors
    assert "script" not in Browser(form).tags


@pytest.mark.parametrize(
    "schema",
    [
        {"properties": {"a": {"type": "string"}, "next": {"$ref": "#"}}},
        {"properties": {"a": {"type": "string"}, "b": {"$ref": "#/$defs/missing"}}},
        {"properties": {"a": {"type": "string"}, "b": True, "c": {"type": "nonsense"}, "d": {"anyOf": []}}},
    ],
)
def test_an_odd_schema_still_gives_a_form(schema):
    assert send(schema, typed={"a": "typed"}).value == {"a": "typed"}


def example_of(schema):
    """A value that fills every part of a schema."""
    if options := schema.get("oneOf") or schema.get("anyOf"):
        return example_of({**{key: schema[key] for key in schema if key not in ("oneOf", "anyOf")}, **options[0]})
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[-1]
    kind = schema.get("type", "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            return {name: example_of(inner) for name, inner in schema.get("properties", {}).items()}
        case "array":
            return [example_of(schema.get("items", {}))]
        case "number" | "integer":
            return schema.get("minimum", 7)
        case "boolean":
            return not schema.get("default")
    return "text"


def test_every_tool_of_githubs_server_can_be_filled_in_and_edited(shared_data):
    tools = [json.loads(line) for line in shared_data("github-tools.jsonl").read_text().splitlines()]
    assert len(tools) == 117
    for tool in tools:
        schema = tool["inputSchema"]
        value = example_of(schema)
        Draft202012Validator(schema).validate(value)
        filled = Browser(SchemaForm(schema, value=value)).data
        # With no value to choose among several shapes of object, a blank form asks for JSON.
        places = {leaf.name: reduce(child, map(str, path), value) for path, leaf in SchemaForm(schema).leaves.items()}
        as_json = {name: json.dumps(part) for name, part in places.items() if isinstance(part, dict)}
        for original, data in ((value, filled), (ABSENT, filled | as_json)):
            form = SchemaForm(schema, data, value=original)
            assert form.is_valid(), (tool["name"], form.errors)
            # A field left at its default stays out of a new value.
            defaults = {name: rule["default"] for name, rule in schema["properties"].items() if "default" in rule}
            assert defaults | form.value == value, tool["name"]
