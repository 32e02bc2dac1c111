"""A tool: a function that reads or changes the outside world, with what Rienda needs to govern it."""

import copy
import inspect
import re
import string
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, TypedDict, TypeVar, Unpack, overload

import pydantic

from rienda import hooks
from rienda.contracts import Closed
from rienda.errors import DefinitionError, Denied, InvalidArguments
from rienda.loop import resolve
from rienda.money import Money, money
from rienda.parameters import Parameters, Signature, explain
from rienda.protocols import Call

Risk = Literal["read", "low", "high"]
Function = Callable[..., Any]
Hook = TypeVar("Hook", bound=Function)
NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}")
_Seconds = Annotated[float, pydantic.Field(ge=0, le=10**9, allow_inf_nan=False)]


class Options(TypedDict, total=False):
    name: str
    description: str
    schema: dict[str, Any]
    risk: Risk
    resource: str | Sequence[str] | Function
    amount: str | Function
    currency: str | Function
    cost: Decimal | int | str
    timeout: float
    settle: float
    retries: int
    idempotent: float
    not_applied: type[BaseException] | Iterable[type[BaseException]]
    example: Any
    connections: Sequence[str]
    destination: str | Function


class Handling(Closed):
    """The options that are plain data, and so can be stored and sent."""

    risk: Risk = "high"
    cost: Money = Decimal(0)
    timeout: Annotated[_Seconds, pydantic.Field(gt=0)] | None = None
    settle: _Seconds = 30
    retries: Annotated[int, pydantic.Field(ge=0, le=1000)] = 3
    idempotent: Annotated[_Seconds, pydantic.Field(strict=True)] | None = None
    connections: tuple[str, ...] = ()


class Tool:
    """Made by `@tool`. Calling it directly runs the bare function, ungoverned, as a unit test would."""

    def __init__(self, function: Function, **options: Unpack[Options]) -> None:
        if not callable(function):
            raise DefinitionError(f"@tool decorates a function. To name the tool, write @tool(name={function!r}).")
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        if unknown := sorted(set(given) - set(Options.__annotations__)):
            raise DefinitionError(f"{unknown[0]!r} is not an option of a tool.")
        self.function = function
        self.declared = given
        self.name: str = given.get("name") or getattr(function, "__name__", "")
        if not NAME.fullmatch(self.name):
            raise DefinitionError(f"{self.name!r} cannot name a tool. Use up to 100 letters, digits, '_', '.' or '-'.")
        self.description: str = given.get("description", inspect.getdoc(function) or "")
        self.parameters = Parameters(given["schema"]) if "schema" in given else Signature(function, "call")
        try:
            self.handling = Handling(**{key: given[key] for key in Handling.model_fields if key in given})
        except pydantic.ValidationError as error:
            raise DefinitionError(f"Tool {self.name}: {explain(error)}") from None
        kinds = given.get("not_applied", ())
        self.not_applied: tuple[type[BaseException], ...] = (kinds,) if isinstance(kinds, type) else tuple(kinds)
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in self.not_applied):
            raise DefinitionError(f"Tool {self.name}: not_applied takes classes of exception.")
        self.example: Any = given.get("example")
        self.hooks: dict[str, Function] = {}
        self.undoer: Tool | None = None
        self.why = ""
        self._check_names()

    def __call__(self, call: Call, /, *args: Any, **arguments: Any) -> Any:
        return self.function(call, *args, **arguments)

    def __repr__(self) -> str:
        return f"<tool {self.name}>"

    @property
    def risk(self) -> Risk:
        return self.handling.risk

    @property
    def schema(self) -> dict[str, Any]:
        return self.parameters.schema

    def options(self, *, why: str) -> "Tool":
        """This tool for one call, with the agent's explanation for the reviewer."""
        twin = copy.copy(self)
        twin.why = why
        return twin

    def reconcile(self, hook: Hook) -> Hook:
        """Ask the target whether the effect happened: `Found`, `Absent`, `Differs` or `CannotTell`."""
        return self._hook("reconcile", hook)

    def observe(self, hook: Hook) -> Hook:
        """Read the state that an approval depends on. If it changes, the approval is void."""
        return self._hook("observe", hook)

    def check(self, hook: Hook) -> Hook:
        """Refuse before any reviewer is asked, by returning a reason or raising `Denied` or `ValueError`."""
        return self._hook("check", hook)

    def describe(self, hook: Hook) -> Hook:
        """Give the headline of the approval card."""
        return self._hook("describe", hook)

    def fingerprint(self, hook: Hook) -> Hook:
        """Give the part of a read's `result` that counts as a change."""
        return self._hook("fingerprint", hook)

    def undo(self, hook: Function) -> "Tool":
        """Reverse an effect. The hook becomes a high-risk tool of its own, `NAME.undo`, which may have hooks too.
        It takes the effect's arguments and, if it names it, its `result`."""

        def reverse(call: Call, arguments: dict[str, Any], result: Any) -> Any:
            context = {"call": call, "result": result}
            return hooks.invoke(hook, context, self.parameters.revive(arguments), self.parameters.names)

        self.undoer = Tool(
            reverse,
            name=f"{self.name}.undo",
            description=inspect.getdoc(hook) or f"Undo {self.name}.",
            resource=lambda call, arguments: self.resources(call, arguments),
            destination=lambda call, arguments: self.destination(call, arguments),
            connections=self.handling.connections,
            settle=self.handling.settle,
            not_applied=self.not_applied,
        )
        return self.undoer

    # What follows is for hosts. `arguments` are always validated, plain JSON.

    def perform(self, call: Call, arguments: dict[str, Any]) -> Any:
        return resolve(self.function(call, **self.parameters.revive(arguments)))

    def ask(self, hook: str, arguments: dict[str, Any], **context: Any) -> Any:
        return self._invoke(self.hooks[hook], arguments, **context)

    def objection(self, call: Call, arguments: dict[str, Any]) -> str | None:
        """What the tool's `check` has against the call."""
        if "check" not in self.hooks:
            return None
        try:
            verdict = self.ask("check", arguments, call=call)
        except (Denied, ValueError) as error:
            verdict = str(error) or False
        if verdict is False:
            return f"The check of {self.name} refused the call."
        return verdict if isinstance(verdict, str) and verdict else None

    def resources(self, call: Call, arguments: dict[str, Any]) -> list[str]:
        declared = self.declared.get("resource", ())
        if callable(declared):
            return [str(name) for name in _several(self._invoke(declared, arguments, call=call))]
        return [self._fill(template, arguments) for template in _several(declared)]

    def destination(self, call: Call, arguments: dict[str, Any]) -> str:
        declared = self.declared.get("destination", "")
        return str(self._invoke(declared, arguments, call=call)) if callable(declared) else declared

    def amount(self, call: Call, arguments: dict[str, Any]) -> Decimal | None:
        declared = self.declared.get("amount")
        if declared is None:
            return None
        value = self._invoke(declared, arguments, call=call) if callable(declared) else arguments.get(declared)
        try:
            return money(value)
        except ValueError as error:
            raise InvalidArguments(f"The amount {error}.") from None

    def currency(self, call: Call, arguments: dict[str, Any]) -> str:
        """A fixed code, or one from an argument or a function."""
        declared = self.declared.get("currency", "")
        if callable(declared):
            declared = self._invoke(declared, arguments, call=call)
        elif declared in self.parameters.names:
            declared = arguments.get(declared)
        return str(declared or "").upper()

    def _invoke(self, function: Function, arguments: dict[str, Any], **context: Any) -> Any:
        return hooks.invoke(function, context, self.parameters.revive(arguments), self.parameters.names)

    def _hook(self, name: str, hook: Hook) -> Hook:
        if not callable(hook):
            raise DefinitionError(f"{self.name}.{name} decorates a function.")
        self.hooks[name] = hook
        return hook

    def _fill(self, template: str, arguments: dict[str, Any]) -> str:
        filled = ""
        for literal, field, _, _ in string.Formatter().parse(template):
            filled += literal
            if field is not None:
                value: Any = arguments
                for part in field.split("."):
                    value = value.get(part) if isinstance(value, dict) else None
                if value is None or isinstance(value, dict | list):
                    raise InvalidArguments(f"{field} must be a text or a number, since it names the resource.")
                filled += str(value)
        return filled

    def _check_names(self) -> None:
        resource, amount = self.declared.get("resource", ()), self.declared.get("amount")
        try:
            templates = [] if callable(resource) else _several(resource)
            fields = [field for text in templates for _, field, _, _ in string.Formatter().parse(text)]
        except (ValueError, TypeError) as error:
            raise DefinitionError(f"Tool {self.name} has a broken resource template: {error}.") from None
        named = [field.split(".")[0] for field in fields if field is not None]
        for name in named + ([amount] if isinstance(amount, str) else []):
            if self.parameters.names and name not in self.parameters.names:
                raise DefinitionError(f"Tool {self.name} refers to {name!r}, which is not one of its parameters.")


def _several(value: Any) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, str | int) else list(value)


@overload
def tool(function: Function, /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Function], Tool]: ...
def tool(function: Function | None = None, /, **options: Unpack[Options]) -> Tool | Callable[[Function], Tool]:
    """Declare a tool. With no `risk` it is high risk: each call needs a lease and an approval."""
    if function is None:
        return lambda decorated: Tool(decorated, **options)
    return Tool(function, **options)
