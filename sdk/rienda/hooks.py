"""Calling a tool's hook with just what its signature asks for."""

import inspect
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

from rienda.errors import DefinitionError
from rienda.loop import resolve

_KIND = inspect.Parameter


def invoke(
    hook: Callable[..., Any], context: Mapping[str, Any], arguments: Mapping[str, Any], names: Collection[str]
) -> Any:
    """Call the hook. `names` are the tool's parameters; any other parameter takes the `context` value of its name,
    or else the next one not yet taken."""
    positional: list[Any] = []
    keywords: dict[str, Any] = {}
    spare = dict(context)
    parameters = _parameters(hook)
    for index, parameter in enumerate(parameters):
        name = parameter.name
        if parameter.kind is _KIND.VAR_KEYWORD:
            keywords |= arguments
            continue
        if parameter.kind is _KIND.VAR_POSITIONAL:
            continue
        is_argument = (name in names or name in arguments) and parameter.kind is not _KIND.POSITIONAL_ONLY
        if is_argument:
            keywords[name] = arguments.get(name, None if parameter.default is parameter.empty else parameter.default)
            continue
        if name.lstrip("_") in spare:
            value = spare.pop(name.lstrip("_"))
        elif parameter.default is not parameter.empty:
            continue
        elif spare and index == len(positional):
            value = spare.pop(next(iter(spare)))
        else:
            raise DefinitionError(f"{getattr(hook, '__name__', 'A hook')} takes {name!r}, which its tool does not.")
        if parameter.kind is not _KIND.KEYWORD_ONLY and index == len(positional):
            positional.append(value)
        else:
            keywords[name] = value
    return resolve(hook(*positional, **keywords))


@lru_cache(maxsize=2048)
def _parameters(hook: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(hook).parameters.values())
