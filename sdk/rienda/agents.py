"""A hosted agent: a plain function that a worker calls from the top each time its run goes on."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypedDict, Unpack, overload

from rienda.errors import DefinitionError
from rienda.parameters import Parameters, Signature
from rienda.protocols import Run
from rienda.tools import NAME, Function, Hook, Tool


class Options(TypedDict, total=False):
    tools: Iterable[Tool]
    version: str | int
    model: str
    name: str
    description: str
    schema: dict[str, Any]


class Agent:
    """Made by `@agent`."""

    def __init__(self, function: Function, **options: Unpack[Options]) -> None:
        if not callable(function):
            raise DefinitionError(f"@agent decorates a function. To name the agent, write @agent(name={function!r}).")
        if unknown := sorted(set(options) - set(Options.__annotations__)):
            raise DefinitionError(f"{unknown[0]!r} is not an option of an agent.")
        self.function = function
        self.name = options.get("name") or function.__name__
        if not NAME.fullmatch(self.name):
            raise DefinitionError(f"{self.name!r} cannot name an agent. Use letters, digits, '_', '.' or '-'.")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise DefinitionError(f"Agent {self.name} must be a plain function. Its tools and steps may be async.")
        self.version = str(options.get("version", "1"))
        self.model = options.get("model", "")
        self.description = options.get("description", inspect.getdoc(function) or "")
        self.parameters = Parameters(options["schema"]) if "schema" in options else Signature(function, "run")
        self.verifier: Function | None = None
        self._tools: dict[str, Tool] = {}
        for item in options.get("tools", ()):
            if not isinstance(item, Tool):
                raise DefinitionError(f"Agent {self.name} lists {item!r}, which is not a @tool.")
            if self._tools.setdefault(item.name, item) is not item:
                raise DefinitionError(f"Agent {self.name} has two tools called {item.name}.")

    def __call__(self, run: Run, /, *args: Any, **kwargs: Any) -> Any:
        return self.function(run, *args, **kwargs)

    def __repr__(self) -> str:
        return f"<agent {self.name} version {self.version}>"

    @property
    def tools(self) -> dict[str, Tool]:
        """The listed tools by name, with those that undo them."""
        return self._tools | {item.undoer.name: item.undoer for item in self._tools.values() if item.undoer}

    def verify(self, hook: Hook) -> Hook:
        """Check the outcome, given the run and its result. Only `True` completes the run; a text says why not."""
        self.verifier = hook
        return hook


@overload
def agent(function: Function, /, **options: Unpack[Options]) -> Agent: ...
@overload
def agent(**options: Unpack[Options]) -> Callable[[Function], Agent]: ...
def agent(function: Function | None = None, /, **options: Unpack[Options]) -> Agent | Callable[[Function], Agent]:
    """Declare an agent. Its keyword parameters are filled from the contract's input."""
    if function is None:
        return lambda decorated: Agent(decorated, **options)
    return Agent(function, **options)
