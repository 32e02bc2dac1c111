"""Reading a JSON Schema for what kind of thing it asks for."""

from typing import Any

Schema = dict[str, Any]

_MOST_HOPS = 12
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}


def simplify(schema: Any, root: Schema, value: Any = None, hops: int = 0) -> Schema:
    """The schema with references followed and unions reduced to a single `type`, plus `nullable`.

    The types "enum" and "decimal" are added. `type` is None where no one kind of field fits. A `value` already in
    hand chooses among alternatives, and prevails over a schema that it contradicts.
    """
    found = _flattened(schema, root, hops)
    options = found.pop("anyOf", None) or found.pop("oneOf", None)
    if isinstance(found.get("type"), list):
        options = [{"type": name} for name in found.pop("type")]
    if isinstance(options, list) and hops < _MOST_HOPS:
        found = _united(found, [simplify(option, root, None, hops + 4) for option in options], value)
    if "const" in found:
        found["enum"] = [found["const"]]
    if isinstance(found.get("enum"), list):
        return {**found, "type": "enum", "nullable": found.get("nullable") or None in found["enum"]}
    found.setdefault("type", "object" if "properties" in found else None)
    if value is not None and not _fits(found, value):
        kept: Schema = {key: found[key] for key in ("title", "description", "nullable") if key in found}
        return {**kept, "type": _TYPES.get(type(value))}
    return found


def _flattened(schema: Any, root: Schema, hops: int) -> Schema:
    if not isinstance(schema, dict) or hops > _MOST_HOPS:
        return {}
    own = dict(schema)
    parts = list(own.pop("allOf")) if isinstance(own.get("allOf"), list) else []
    if isinstance(reference := own.pop("$ref", None), str):
        parts.append(_referred(reference, root))
    merged: Schema = {}
    for part in (*(_flattened(part, root, hops + 2) for part in parts), own):
        properties, required = part.get("properties"), part.get("required")
        merged = {
            **merged,
            **{key: item for key, item in part.items() if key not in ("properties", "required")},
            **({"properties": merged.get("properties", {}) | properties} if isinstance(properties, dict) else {}),
            **({"required": merged.get("required", []) + required} if isinstance(required, list) else {}),
        }
    return merged


def _referred(reference: str, root: Schema) -> Any:
    """Only references within the schema are followed. Nothing is fetched."""
    origin, *steps = reference.split("/")
    target: Any = root if origin == "#" else None
    for step in steps:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    # A definition's title names its type, which says less than the name of the field.
    return {**target, "title": None} if isinstance(target, dict) else None


def _united(outer: Schema, options: list[Schema], value: Any) -> Schema:
    real = [option for option in options if option["type"] != "null"]
    outer = {**outer, "nullable": len(real) < len(options)}
    types = {str(option["type"]) for option in real}
    if types == {"enum"}:
        return {**outer, "enum": [choice for option in real for choice in option["enum"]]}
    if types == {"number", "string"}:
        return {**outer, "type": "decimal"}
    if types == {"number", "integer"}:
        return {**outer, "type": "number"}
    fitting = real if value is None else [option for option in real if _fits(option, value)]
    if len(fitting) == 1:
        return {**fitting[0], **outer}
    return {**outer, "type": "string"} if value is None and "string" in types else outer


def _fits(schema: Schema, value: Any) -> bool:
    kind = schema["type"]
    if kind == "enum":
        return value in schema["enum"]
    if kind == "decimal":
        return type(value) in (str, int, float)
    return kind is not None and ("number" if kind == "integer" else kind) == _TYPES.get(type(value))
