"""What a call would do, worked out before anyone is asked: arguments, resources, destination, amount and digest."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import rienda
from rienda import canonical, values
from rienda.errors import InvalidArguments, UnfitValue
from rienda.money import spelt
from runs import limits, payloads, resources, secrets, specs
from runs.calls import ToolCall
from runs.connections import Connections
from runs.models import Artifact, Run


@dataclass(frozen=True)
class Intent:
    tool: str
    arguments: dict[str, Any]
    resources: list[str]
    amount: Decimal | None
    currency: str
    cost: Decimal
    headline: str
    text: str
    handling: dict[str, Any]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def key(run: Run, name: str) -> str:
    return hashlib.sha256(f"{run.uid}:{name}".encode()).hexdigest()[:32]


def asked_digest(tool: str, arguments: dict[str, Any]) -> str:
    """Of the arguments before validation, so that a default such as "now" cannot make a replay look different."""
    return canonical.digest([tool, values.plain(values.salvage(arguments)[0])])


def validate(run: Run, tool: rienda.Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """Raises `InvalidArguments`."""
    validated = tool.parameters.validate(arguments)
    if len(canonical.text(validated).encode()) > limits.MAX_ARGUMENT_BYTES:
        raise InvalidArguments(
            f"The arguments are over the limit of {limits.MAX_ARGUMENT_BYTES:,} bytes. Use an artifact."
        )
    if secrets.scrub(validated) != validated:
        raise InvalidArguments("The arguments contain a connection's secret. A tool gets those from call.connection().")
    for artifact in artifacts_in(validated):
        if not Artifact.objects.filter(run=run, sha256=artifact["sha256"], size=artifact["size"]).exists():
            raise InvalidArguments(f"{artifact['name']} is not an artifact of this run.")
    return validated


def artifacts_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        if value.keys() == rienda.Artifact.model_fields.keys() and isinstance(value["size"], int):
            yield value
        else:
            yield from artifacts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from artifacts_in(item)


def resources_of(tool: rienda.Tool, call: ToolCall, arguments: dict[str, Any]) -> list[str]:
    declared = tool.resources(call, arguments)
    if len(declared) > limits.MAX_RESOURCES:
        raise InvalidArguments(f"A call may name at most {limits.MAX_RESOURCES:,} resources.")
    try:
        canonical.check(declared, "resource")
        return sorted({resources.normalise(name) for name in declared})
    except (UnfitValue, ValueError) as error:
        raise InvalidArguments(str(error)) from None


def destination(tool: rienda.Tool, call: ToolCall, arguments: dict[str, Any], connections: Connections) -> Any:
    own = tool.destination(call, arguments)
    return payloads.plain(connections.destination(tool) | ({"to": own} if own else {}))


def build(tool: rienda.Tool, call: ToolCall, arguments: dict[str, Any], connections: Connections) -> Intent:
    """From validated arguments. It runs the tool's own functions, so never call it inside a transaction."""
    named = resources_of(tool, call, arguments)
    amount, currency = tool.amount(call, arguments), payloads.sentence(tool.currency(call, arguments), 20)
    content = {
        "tool": tool.name,
        "schema": canonical.digest(specs.bare(tool.schema)),
        "destination": destination(tool, call, arguments, connections),
        "resources": named,
        "arguments": arguments,
        "amount": None if amount is None else f"{spelt(amount)} {currency}".strip(),
    }
    described = tool.ask("describe", arguments, call=call) if "describe" in tool.hooks else None
    headline = payloads.sentence(described or _headline(tool.name, content["amount"], named), 300)
    text = canonical.text(content)
    return Intent(
        tool.name, arguments, named, amount, currency, tool.handling.cost, headline, text, specs.handling(tool)
    )


def refusal(tool: rienda.Tool, call: ToolCall, arguments: dict[str, Any]) -> str | None:
    """What the tool's `check` has against the call, fit to be stored."""
    objection = tool.objection(call, arguments)
    return objection and payloads.sentence(objection)


def _headline(tool: str, amount: Any, named: list[str]) -> str:
    verb = tool.removesuffix(".undo").replace("_", " ")
    verb = f"Undo {verb}" if tool.endswith(".undo") else verb[:1].upper() + verb[1:]
    more = f" and {len(named) - 2} more" if len(named) > 2 else ""
    return " ".join(filter(None, [verb, amount, f"on {', '.join(named[:2])}{more}" if named else ""]))
