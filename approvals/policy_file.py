"""A policy as TOML and as JSON, with errors that say where the mistake is and what was probably meant."""

import difflib
import json
import re
import tomllib
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

import tomlkit
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from approvals.arguments import MISSING, child
from approvals.conditions import AmountCondition, ArgumentCondition
from approvals.policy import Policy, Rule, ToolPolicy
from rienda import canonical
from rienda.contracts import Budget
from runs.refusals import Invalid
from runs.resources import wildcard

MAX_BYTES = 256 * 1024
MAX_SHOWN = 5

Place = tuple[str | int, ...]

_STATEMENT = re.compile(r"""\s*(?:\[|(?:[\w .-]|"[^"]*"|'[^']*')+=)""")
_EXPECTED = {
    "int_type": "should be a whole number, without quotes",
    "bool_type": "should be true or false, without quotes",
    "string_type": "should be text in quotes",
    "list_type": "should be a list in square brackets",
    "model_type": "should be a table",
    "dict_type": "should be a table",
    "too_short": "should not be empty",
    "decimal_parsing": "should be a number such as 1200.50",
    "string_pattern_mismatch": "should be a code such as USD",
    "missing": "is missing",
}


class _Mistake(NamedTuple):
    place: Place
    what: str


def read(data: bytes | str, tools: Collection[str]) -> Policy:
    """The policy in a TOML file, for an agent with these tools."""
    text = decode(data)
    try:
        parsed = tomllib.loads(text, parse_float=_exact)
    except tomllib.TOMLDecodeError as error:
        raise Invalid("invalid_policy", _syntax(str(error), text)) from None
    except (RecursionError, ValueError, ArithmeticError):
        raise Invalid("invalid_policy", "The policy has a value that is too large or nested too deeply.") from None
    return _validate(parsed, tools, text)


def from_document(document: dict[str, Any], tools: Collection[str]) -> Policy:
    """The policy in a JSON object, for an agent with these tools."""
    return _validate(document, tools, None)


def document(policy: Policy) -> dict[str, Any]:
    return policy.model_dump(mode="json", exclude_defaults=True)


def write(policy: Policy) -> str:
    content = document(policy)
    for rule in content.get("rules", []):
        if "amount" in rule:
            rule["amount"] = _inline(rule["amount"])
        if "arguments" in rule:
            rule["arguments"] = {path: _inline(condition) for path, condition in rule["arguments"].items()}
    return tomlkit.dumps(content)


def _inline(values: dict[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def decode(data: bytes | str) -> str:
    if len(data) > MAX_BYTES:
        raise Invalid("invalid_policy", f"A policy may be at most {MAX_BYTES // 1024} KiB.")
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid("invalid_policy", f"Line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _exact(literal: str) -> float | Decimal:
    """A float where that loses nothing, so that a long amount keeps every digit."""
    return float(literal) if Decimal(repr(float(literal))) == Decimal(literal) else Decimal(literal)


def _syntax(error: str, text: str) -> str:
    lines = text.rstrip().split("\n")
    at = re.search(r"at line (\d+)", error)
    number = min(int(at[1]), len(lines)) if at else len(lines)
    line, what = lines[number - 1].strip(), error.rpartition(" (at ")[0]
    hint = ""
    if re.search("[\u2018\u2019\u201c\u201d]", line):
        hint = " Use straight quotes."
    elif unseen := next((character for character in line if not character.isprintable() and character != "\t"), ""):
        hint = f" Remove the invisible character U+{ord(unseen):04X}."
    elif word := re.search(r"=\s*([A-Za-z][\w:*-]*)\s*(?:#.*)?$", line):
        meant = {"true": "true", "yes": "true", "false": "false", "no": "false"}.get(word[1].lower(), f'"{word[1]}"')
        hint = f" Did you mean {meant}?" if meant != word[1] else ""
    return f"Line {number}: {what}, in {line[:80]!r}.{hint}"


def _validate(content: Any, tools: Collection[str], text: str | None) -> Policy:
    try:
        policy = Policy.model_validate(content)
    except ValidationError as error:
        # A misspelt key is also a missing one; the suggestion says it better.
        details = error.errors()
        misspelt = {detail["loc"][:-1] for detail in details if detail["type"] == "extra_forbidden"}
        mistakes = [_explain(each) for each in details if each["type"] != "missing" or each["loc"][:-1] not in misspelt]
    else:
        mistakes = list(_misnamed(policy, tools))
        if not mistakes:
            return _storable(policy)
    shown = [(_line(text, each.place) if text else 0, each) for each in mistakes[:MAX_SHOWN]]
    shown.sort(key=lambda pair: pair[0])
    sentences = [f"{f'Line {line}: ' if line else ''}{_name(each.place)} {each.what}" for line, each in shown]
    if len(mistakes) > MAX_SHOWN:
        sentences.append(f"There are {len(mistakes) - MAX_SHOWN} more.")
    raise Invalid("invalid_policy", "\n".join(sentences), field=_name(shown[0][1].place))


def _storable(policy: Policy) -> Policy:
    try:
        canonical.check(document(policy))
    except ValueError as error:
        raise Invalid("invalid_policy", f"The policy cannot be stored: {error}") from None
    return policy


def _misnamed(policy: Policy, tools: Collection[str]) -> Iterator[_Mistake]:
    for tool in policy.tools:
        if tool not in tools:
            yield _Mistake(("tools", tool), f"is not a tool of this agent. {_suggest(tool, tools)}".strip())
    names = set()
    for index, rule in enumerate(policy.rules):
        if rule.tool != "*" and not any(wildcard(rule.tool, tool) for tool in tools):
            what = f"is {rule.tool[:80]!r}, which matches no tool of this agent. {_suggest(rule.tool, tools)}"
            yield _Mistake(("rules", index, "tool"), what.strip())
        if rule.name in names:
            yield _Mistake(("rules", index, "name"), f"is {rule.name!r}, which an earlier rule already uses.")
        names.add(rule.name)


def _explain(error: ErrorDetails) -> _Mistake:
    place, kind = tuple(part for part in error["loc"] if part != "[key]"), error["type"]
    if kind == "extra_forbidden":
        model, key = _model_at(place[:-1]), str(place[-1])
        if model is not Policy and key in Policy.model_fields:
            return _Mistake(place, "is not a setting here. Move it above the first [table].")
        if model is ArgumentCondition and isinstance(error["input"], dict):
            return _Mistake(place, f'is not a condition. Put a nested path in quotes, as in "{place[-2]}.{key}".')
        return _Mistake(place, f"is not a setting. {_suggest(key, model.model_fields)}")
    if kind == "literal_error":
        given, choices = str(error["input"])[:80], re.findall(r"'(\w+)'", error["msg"])
        return _Mistake(place, f"cannot be {given!r}. {_suggest(given, choices)}")
    if place == ("rules",) and kind == "list_type":
        return _Mistake(place, "should be a list. Start each rule with [[rules]].")
    what = _EXPECTED.get(kind) or re.sub(r"^(Value error,|Decimal input|Input|String|List) ", "", error["msg"])
    return _Mistake(place, f"{'is not valid. ' if what[0].isupper() else ''}{what.rstrip('.')}.")


def _model_at(place: Place) -> type[BaseModel]:
    match place:
        case ("budget",):
            return Budget
        case ("tools", _):
            return ToolPolicy
        case ("rules", _):
            return Rule
        case ("rules", _, "amount"):
            return AmountCondition
        case ("rules", _, "arguments", _):
            return ArgumentCondition
    return Policy


def _suggest(given: str, choices: Iterable[str]) -> str:
    known = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(given[:200].lower(), known, n=1):
        return f'Did you mean "{known[close[0]]}"?'
    return f"Choose from {', '.join(sorted(known.values())[:20])}." if known else ""


def _name(place: Place) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{repr(part[:80])[1:-1]}" for part in place)
    return "".join(parts).removeprefix(".") or "The policy"


def _line(text: str, place: Place) -> int:
    """Where a value is set. tomllib keeps no positions, so find the shortest beginning of the file that holds it."""
    lines = text.split("\n")
    cuts = [index for index, line in enumerate(lines) if _STATEMENT.match(line)] + [len(lines)]

    def beginning(cut: int) -> tuple[int, dict[str, Any]]:
        for end in reversed(cuts[: cut + 1]):
            try:
                return end, tomllib.loads("\n".join(lines[:end]))
            except tomllib.TOMLDecodeError:
                continue
        return 0, {}

    def depth(cut: int) -> int:
        value: Any = beginning(cut)[1]
        for reached, part in enumerate(place):
            if (value := child(value, str(part))) is MISSING:
                return reached
        return len(place)

    after = bisect_left(range(len(cuts)), depth(len(cuts) - 1), key=depth)
    return beginning(max(after - 1, 0))[0] + 1
