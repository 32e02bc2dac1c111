"""How one JSON value is written into a form's control and read back from it."""

import json
import math
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone

from runs import clock, typed
from runs.pages.schemas import Schema
from runs.visible import visible

SCALARS = ("string", "integer", "number", "decimal")

_PROSE = re.compile("body|content|description|message|text|comment|note|prompt|instructions", re.IGNORECASE)


def unix_lines(text: str) -> str:
    """Browsers send every line break as CRLF, whatever they were given."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Control:
    """JSON text: the last resort, and the base of the others."""

    hint = "Written as JSON."

    def widget(self) -> forms.Widget:
        return forms.Textarea({"rows": 3, "class": "mono", "spellcheck": "false"})

    def write(self, value: Any) -> str:
        return json.dumps(value, indent=2, ensure_ascii=False)

    def read(self, text: str) -> Any:
        try:
            value = json.loads(text, object_pairs_hook=_without_repeats)
            json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise ValidationError(f"That is not valid JSON: {error}.") from error
        return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return dict(pairs)


class Text(Control):
    hint = ""

    def __init__(self, name: str, original: Any) -> None:
        text = original if isinstance(original, str) else ""
        self.long = bool(_PROSE.search(name)) or len(text) > 60 or "\n" in unix_lines(text)
        self.line_break = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"

    def widget(self) -> forms.Widget:
        return forms.Textarea({"rows": 5}) if self.long else forms.TextInput({"autocomplete": "off"})

    def write(self, value: Any) -> str:
        return str(value)

    def read(self, text: str) -> Any:
        return unix_lines(text).replace("\n", self.line_break)


class Number(Control):
    hint = ""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def widget(self) -> forms.Widget:
        return forms.TextInput({"autocomplete": "off", "class": "short"})

    def write(self, value: Any) -> str:
        text = str(value)
        return typed.write_number(Decimal(text)) if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) else text

    def read(self, text: str) -> Any:
        number = typed.parse_number(text, whole=self.kind == "integer")
        if self.kind == "decimal":
            return f"{number:f}"
        if number == int(number):
            return int(number)
        if not math.isfinite(number) or Decimal(repr(float(number))) != number:
            raise ValidationError("That has more digits than this field can hold.")
        return float(number)


class Choice(Control):
    hint = ""

    def __init__(self, choices: list[Any]) -> None:
        self.plain = all(isinstance(choice, str) and re.fullmatch(r"\S+( \S+)*", choice) for choice in choices)
        self.choices = {self.write(choice): choice for choice in choices}

    def widget(self) -> forms.Widget:
        words = {"true": "Yes", "false": "No"} if not self.plain else {}
        options = [(key, words.get(key) or visible(str(choice))) for key, choice in self.choices.items()]
        return forms.Select({"class": "short"} if words else {}, [("", "Not set"), *options])

    def write(self, value: Any) -> str:
        return value if self.plain and isinstance(value, str) else json.dumps(value)

    def read(self, text: str) -> Any:
        if text not in self.choices:
            raise ValidationError("Choose one of the options.")
        return self.choices[text]


class Day(Text):
    def widget(self) -> forms.Widget:
        return forms.TextInput({"autocomplete": "off", "class": "short", "placeholder": "YYYY-MM-DD"})

    def read(self, text: str) -> Any:
        return typed.parse_date(text, today=timezone.localdate(clock.now())).isoformat()


class Moment(Text):
    def widget(self) -> forms.Widget:
        return typed.MomentInput()

    def read(self, text: str) -> Any:
        moment: datetime = typed.parse_moment(text, now=clock.now(), zone=typed.zone_of(text))
        return moment.isoformat()


class Length(Text):
    def widget(self) -> forms.Widget:
        return typed.DurationField().widget

    def read(self, text: str) -> Any:
        if text.startswith("P"):
            return text
        return f"PT{typed.parse_duration(text).total_seconds():f}".rstrip("0").removesuffix(".") + "S"


class Lines(Control):
    """A list of scalars, one to a line."""

    def __init__(self, item: Control, original: Any) -> None:
        self.item = item
        self.hint = "One per line."
        if isinstance(item, Choice):
            self.hint = f"One per line, from: {', '.join(item.choices)}."
        self.originals = {item.write(value): value for value in original} if isinstance(original, list) else {}

    def widget(self) -> forms.Widget:
        return forms.Textarea({"rows": 3})

    def write(self, value: Any) -> str:
        return "\n".join(map(self.item.write, value))

    def read(self, text: str) -> Any:
        lines = filter(None, (line.strip() for line in unix_lines(text).split("\n")))
        return [self.originals[line] if line in self.originals else self.item.read(line) for line in lines]

    def can_hold(self, values: list[Any]) -> bool:
        lines = [None if isinstance(value, dict | list | None) else self.item.write(value) for value in values]
        whole = all(line and line == line.strip() and "\n" not in unix_lines(line) for line in lines)
        return whole and repr(self.read(self.write(values))) == repr(values)


def control_for(schema: Schema, name: str, original: Any) -> Control:
    """The control for a simplified schema. `original` is None when there is no value yet."""
    kind = schema["type"]
    if kind in ("boolean", "enum"):
        choices = [True, False] if kind == "boolean" else [choice for choice in schema["enum"] if choice is not None]
        return Choice(choices if original is None or original in choices else [*choices, original])
    if kind == "string":
        special = {"date": Day, "date-time": Moment, "duration": Length}.get(str(schema.get("format")), Text)
        return (Text if "\n" in unix_lines(original or "") else special)(name, original)
    return Number(kind) if kind in SCALARS else Control()
