"""A Django form made from a JSON Schema, which gives back a JSON value.

A field whose text comes back as it was shown is never parsed: its original value is reused, or its key stays absent.
So editing one argument cannot round a big integer, change line endings or add a key elsewhere.
"""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from runs.pages.schema_controls import SCALARS, Control, Lines, Text, control_for, unix_lines
from runs.pages.schemas import Schema, simplify
from runs.visible import visible

ABSENT: Any = object()
DEEPEST = 6
DEEPEST_UNFILLED = 4
MOST_ITEMS = 50
SPARE_ITEMS = 3
# Django refuses a request with over 1,000 fields, so a value with more parts than this is edited as JSON.
MOST_PARTS = 300

Path = tuple[str | int, ...]


class SchemaForm(forms.Form):
    """`SchemaForm(schema, request.POST or None, value=arguments)`; once valid, `.value` is the result.

    A field is named by its path (`address.city`, `lines.0.sku`), after the form's `prefix` if it has one.
    """

    def __init__(
        self, schema: Schema, data: Mapping[str, Any] | None = None, *, value: Any = ABSENT, prefix: str | None = None
    ) -> None:
        super().__init__(data, prefix=prefix, use_required_attribute=False)
        self.schema = schema
        self.value: Any = None
        self.leaves: dict[Path, Leaf] = {}
        self.schema_root = self.node(schema, (), ABSENT if value is None else value, required=True)

    def node(self, schema: Any, path: Path, original: Any, *, required: bool) -> "Node":
        known = None if original is ABSENT else original
        if original is ABSENT and path:
            known = simplify(schema, self.schema).get("default")
        simple = simplify(schema, self.schema, known)
        place = (self, simple, path, original, known, required)
        if len(path) >= (DEEPEST_UNFILLED if known is None else DEEPEST):
            return Leaf(*place, control=control_for(simple, "", known))
        if simple["type"] == "object" and (not path or simple.get("properties") or known):
            fields = simple.get("properties") or known or simple.get("additionalProperties") in (None, False)
            if fields and (_parts(known) <= MOST_PARTS or (not path and len(known or ()) <= MOST_ITEMS)):
                return Group(*place)
        elif simple["type"] == "array":
            item = simplify(simple.get("items"), self.schema, known[0] if known else None)
            lines = Lines(control_for(item, "", None), known) if item["type"] in (*SCALARS, "enum") else None
            if lines and lines.can_hold(known or []):
                return Leaf(*place, control=lines)
            if item["type"] and len(known or ()) <= MOST_ITEMS and _parts(known) <= MOST_PARTS:
                return Items(*place)
        return Leaf(*place, control=control_for(simple, str(path[-1:]), known))

    def clean(self) -> None:
        self.value = self.schema_root.read()
        if self.errors:
            return
        try:
            checker = validator_for(self.schema, default=Draft202012Validator)
            checker.check_schema(self.schema)
            # An empty registry, so that a reference in someone else's schema never makes us fetch anything.
            faults = list(checker(self.schema, registry=Registry()).iter_errors(self.value))
        except (SchemaError, Unresolvable, RecursionError):
            return  # A broken schema is not the typist's fault. The action checks the value in any case.
        for fault in (best_match([fault]) for fault in faults):
            path = tuple(fault.absolute_path)
            leaf = next((self.leaves[path[:n]] for n in range(len(path), -1, -1) if path[:n] in self.leaves), None)
            where = f"{'.'.join(map(str, path))}: " if path and not leaf else ""
            self.add_error(leaf.name if leaf else None, f"{where}{fault.message[-300:]}.")


def _parts(value: Any) -> int:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(_parts, children))


def _name(path: Path) -> str:
    steps = (re.sub("[^A-Za-z0-9_]", lambda odd: f"-{ord(odd[0]):x}-", str(step)) or "-" for step in path)
    return ".".join(steps) or "value"


class Node:
    """One place in the value. `original` is what was there, and `shown` is that or else the schema's default."""

    is_leaf = is_spare = False
    remover: forms.BoundField | None = None

    def __init__(self, form: SchemaForm, schema: Schema, path: Path, original: Any, shown: Any, required: bool) -> None:
        self.form, self.schema, self.path = form, schema, path
        self.original, self.shown, self.required = original, shown, required
        self.name = _name(path)
        self.html_name = form.add_prefix(self.name)
        step = path[-1] if path else "value"
        words = f"item {step + 1}" if isinstance(step, int) else step.replace("_", " ")
        title = str(schema.get("title") or words)
        self.label = words[:1].upper() + words[1:] if title.lower() == words.lower() else title
        self.help = visible(str(schema.get("description") or ""))
        self.children = self.build()

    def build(self) -> list["Node"]:
        return []

    def touched(self) -> bool:
        return any(child.touched() or child.removed() for child in self.children)

    def removed(self) -> bool:
        return bool(self.remover is not None and self.remover.data)

    def read(self) -> Any:
        if self.touched() or (self.original is ABSENT and self.required):
            return self.assemble()
        return self.original

    def assemble(self) -> Any:
        raise NotImplementedError


class Leaf(Node):
    is_leaf = True

    def __init__(self, *place: Any, control: Control) -> None:
        super().__init__(*place)
        self.control = control
        self.text = "" if self.shown is None else control.write(self.shown)
        hint = f"{self.help} {visible(control.hint)}".strip()
        needed = self.required and not self.schema.get("nullable")
        field = _Unchecked(
            label=self.label, help_text=hint, initial=self.text, widget=control.widget(), required=needed
        )
        self.form.fields[self.name] = field
        self.form.leaves[self.path] = self
        self.bound = self.form[self.name]

    def touched(self) -> bool:
        return self.bound.data is not None and unix_lines(self.bound.data) != unix_lines(self.text)

    def assemble(self) -> Any:
        if not self.touched() and self.shown is not None:
            return self.shown
        text = self.bound.data or ""
        is_text = type(self.control) is Text
        try:
            return self.control.read(text) if text.strip() or (text and is_text) else self.emptied(is_text)
        except ValidationError as error:
            self.form.add_error(self.name, error)
            return ABSENT

    def emptied(self, is_text: bool) -> Any:
        if self.schema.get("nullable"):
            return None
        # Leaving the key out would bring back a default that the person has just deleted.
        keeps_key = self.required or "default" in self.schema
        if isinstance(self.control, Lines) and (self.shown or self.required):
            return []
        if is_text and self.shown and keeps_key:
            return ""
        if keeps_key:
            raise ValidationError("This field is required.")
        return ABSENT


class _Unchecked(forms.Field):
    """Whether a value is needed depends on its neighbours, so the tree decides and the field does not."""

    def validate(self, value: Any) -> None:
        pass

    def bound_data(self, data: Any, initial: Any) -> Any:
        return initial if data is None else data


class Group(Node):
    def build(self) -> list[Node]:
        known, properties = self.shown or {}, self.schema.get("properties", {})
        required, other = self.schema.get("required", []), self.schema.get("additionalProperties")
        keys = sorted({**properties, **known}, key=lambda key: key not in required)
        return [
            self.form.node(
                properties.get(key, other), (*self.path, key), known.get(key, ABSENT), required=key in required
            )
            for key in keys
        ]

    def assemble(self) -> Any:
        values = {**(self.shown or {}), **{child.path[-1]: child.read() for child in self.children}}
        return {key: value for key, value in values.items() if value is not ABSENT}


class Items(Node):
    """A list with fields for each item, and spare ones that count only if they are filled in."""

    def build(self) -> list[Node]:
        known = self.shown or []
        pattern = re.compile(rf"{re.escape(self.html_name)}\.([0-9]{{1,3}})(\.|$)")
        sent = [int(match[1]) + 1 for key in self.form.data if (match := pattern.match(key))]
        nested = any(isinstance(step, int) for step in self.path)
        count = max([len(known) + (1 if nested else SPARE_ITEMS), *sent])
        children = []
        for index in range(count):
            original = known[index] if index < len(known) else ABSENT
            child = self.form.node(self.schema.get("items"), (*self.path, index), original, required=True)
            child.is_spare = original is ABSENT
            if not child.is_spare:
                name = f"{child.name}:remove"
                self.form.fields[name] = forms.BooleanField(label=f"Remove item {index + 1}", required=False)
                child.remover = self.form[name]
            children.append(child)
        return children

    def assemble(self) -> Any:
        kept = (child for child in self.children if (child.touched() if child.is_spare else not child.removed()))
        return [value for child in kept if (value := child.read()) is not ABSENT]
