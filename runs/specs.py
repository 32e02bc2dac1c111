"""An agent's definition as data, for pages, for other processes, and for noticing that it changed."""

import hashlib
import inspect
from typing import Any

import rienda

_PROSE = frozenset({"title", "description", "examples", "$comment"})
_NAMED = frozenset({"properties", "$defs", "definitions", "patternProperties", "dependentSchemas"})
_LITERAL = frozenset({"default", "const", "enum"})


def of_agent(agent: rienda.Agent, config: dict[str, Any] | None = None) -> dict[str, Any]:
    """`config` is what an agent defined in the browser or the API is built from. It stands in for source code."""
    return {
        "version": agent.version,
        "model": agent.model,
        "description": agent.description,
        "schema": agent.parameters.schema,
        "tools": {name: of_tool(tool) for name, tool in agent.tools.items()},
        "verifier": agent.verifier is not None,
        "source": "" if config is not None else _source(agent),
        "config": config,
    }


def of_tool(tool: rienda.Tool) -> dict[str, Any]:
    return {"description": tool.description, "schema": tool.schema} | handling(tool)


def handling(tool: rienda.Tool) -> dict[str, Any]:
    return {"hooks": sorted(tool.hooks) + (["undo"] if tool.undoer else [])} | tool.handling.model_dump(mode="json")


def bare(schema: Any) -> Any:
    """A schema without its prose, so that a better docstring changes no digest."""
    if isinstance(schema, list):
        return [bare(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {}
    for key, value in schema.items():
        if key in _NAMED and isinstance(value, dict):
            kept[key] = {name: bare(item) for name, item in value.items()}
        elif key not in _PROSE:
            kept[key] = value if key in _LITERAL else bare(value)
    return kept


def compatible(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Whether the new schema only adds optional parameters."""
    before, after = bare(old), bare(new)
    for part in ("properties", "$defs"):
        known, now = before.pop(part, {}), after.pop(part, {})
        if any(now.get(name) != rule for name, rule in known.items()):
            return False
    return bool(before == after)


def _source(agent: rienda.Agent) -> str:
    """The whole file counts, since an agent's logic is rarely all in one function."""
    function = inspect.unwrap(agent.function)
    try:
        text = inspect.getsource(inspect.getmodule(function) or function)
    except (OSError, TypeError):
        text = ""
    code = getattr(function, "__code__", None)
    return hashlib.sha256(f"{getattr(code, 'co_firstlineno', 0)}:{text}".encode()).hexdigest()
