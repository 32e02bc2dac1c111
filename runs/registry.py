"""The agents whose code this process has."""

import hashlib
import importlib
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import rienda
from rienda import canonical
from rienda.failures import describe
from runs import specs
from runs.models import Definition, Run


@dataclass(frozen=True)
class Loaded:
    agent: rienda.Agent
    spec: dict[str, Any]
    digest: str


loaded: dict[str, Loaded] = {}
problems: list[str] = []
# For the kinds of agent that are defined by data rather than by a file.
builders: dict[str, Callable[[Definition], rienda.Agent]] = {}
# Those of them whose tools are borrowed from connections and hosted agents, and change when these do.
borrowers: set[str] = set()

_LIBRARIES = (
    *{sysconfig.get_path(name) for name in ("stdlib", "purelib")},
    str(Path(rienda.__file__).parent),
    __file__,
)


def add(agent: rienda.Agent) -> None:
    spec = specs.of_agent(agent)
    canonical.check(spec, agent.name)
    loaded[agent.name] = Loaded(agent, spec, canonical.digest(spec))


def code(kind: str, name: str, definition: Definition) -> Loaded | None:
    """Today's code for an agent. One that is defined by data keeps the definition given, with today's tools."""
    if kind == "hosted":
        return loaded.get(name)
    agent = builders[kind](definition)
    spec = specs.of_agent(agent, definition.spec["config"] or {})
    return Loaded(agent, spec, canonical.digest(spec))


def code_of(run: Run) -> Loaded | None:
    return code(run.agent.kind, run.agent.name, run.definition)


def load(sources: list[str]) -> list[str]:
    """Import modules and `.py` files. One that fails is reported with file and line, and the others still load."""
    found = []
    origins: dict[str, rienda.Agent] = {}
    for source in sources:
        try:
            agents = [item for item in vars(_import(source)).values() if isinstance(item, rienda.Agent)]
            if not agents:
                found.append(f"{source}: it defines no @agent.")
            for agent in agents:
                if origins.setdefault(agent.name, agent) is agent:
                    add(agent)
                else:
                    found.append(f"{source}: another agent is already called {agent.name}.")
        except (Exception, SystemExit) as error:
            found.append(f"{place(error) or source}: {describe(error)}")
    problems[:] = found
    return found


def place(error: BaseException) -> str:
    """The last file and line of the author's own that an exception passed through."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}, line {error.lineno}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith((*_LIBRARIES, "<")) and "/governance/engine/" not in frame.filename:
            return f"{frame.filename}, line {frame.lineno}"
    return ""


def _import(source: str) -> ModuleType:
    if not source.endswith(".py"):
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return importlib.import_module(source)
    path = Path(source).expanduser().resolve()
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    # Its folder goes last, so that it can import its neighbours but not shadow a library.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    name = path.stem
    taken = importlib.util.find_spec(name) if name.isidentifier() else None
    if taken is None or taken.origin != str(path):
        name = f"rienda_agents_{path.stem.replace('.', '_')}"
    if name in sys.modules:
        if sys.modules[name].__file__ == str(path):
            return sys.modules[name]
        name += hashlib.sha256(bytes(path)).hexdigest()[:8]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
