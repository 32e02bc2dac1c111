import sys

import pytest

from rienda import tool
from runs import registry, specs

GOOD = "import rienda\n\n@rienda.agent\ndef {name}(run, order: int = 1):\n    return order\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes agent files, and forgets afterwards whatever was loaded from them."""
    monkeypatch.setattr(registry, "loaded", {})
    monkeypatch.setattr(registry, "problems", [])
    monkeypatch.setattr(sys, "path", [*sys.path])

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return str(path)

    yield write
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("def broken(:\n    pass", "SyntaxError"),
        ("import a_library_that_is_missing", "ModuleNotFoundError"),
        ("import json; json.loads('{')", "JSONDecodeError"),
        ("raise SystemExit('Set the key')", "SystemExit: Set the key"),
        ("@rienda.tool(risk='medium')\ndef pay(call): ...", "'read', 'low' or 'high'"),
        ("@rienda.tool\ndef pay(call, order: 'Ordre'): ...", "'Ordre' is not defined"),
    ],
)
def test_a_mistake_is_reported_with_file_and_line_and_the_others_load(write, mistake, cause):
    broken = write("broken.py", f"import rienda\n\n{mistake}\n")
    [problem] = registry.load(
        [write("first.py", GOOD.format(name="a")), broken, write("last.py", GOOD.format(name="b"))]
    )
    assert problem.startswith(f"{broken}, line 3: ")
    assert cause in problem
    assert (list(registry.loaded), registry.problems) == (["a", "b"], [problem])


def test_a_mistake_in_a_neighbour_is_reported_there(write):
    neighbour = write("neighbouring_tools.py", "\n1 / 0\n")
    [problem] = registry.load([write("main.py", "import neighbouring_tools\n")])
    assert problem == f"{neighbour}, line 2: ZeroDivisionError: division by zero"


def test_a_source_that_gives_no_agent_is_reported(write, tmp_path):
    sources = [write("one.py", GOOD.format(name="a")), write("two.py", GOOD.format(name="a")), write("none.py", "")]
    taken, empty, no_file, no_module = registry.load([*sources, str(tmp_path / "gone.py"), "no_such_agents"])
    assert taken.endswith("two.py: another agent is already called a.")
    assert empty.endswith("none.py: it defines no @agent.")
    assert "there is no file" in no_file
    assert no_module.startswith("no_such_agents: ModuleNotFoundError")


def test_files_load_whatever_they_are_called_and_however_they_were_saved(write):
    windows = "\ufeff" + GOOD.format(name="e").replace("\n", "\r\n")
    names = {"x/agent.py": "a", "y/agent.py": "b", "email.py": "c", "my agent.v2.py": "d"}
    sources = [write(path, GOOD.format(name=name)) for path, name in names.items()]
    assert registry.load([*sources, write("notepad.py", windows), sources[0]]) == []
    assert list(registry.loaded) == ["a", "b", "c", "d", "e"]
    assert hasattr(__import__("email"), "message_from_string")


def test_the_digest_follows_the_code_and_not_where_it_is_kept(write):
    def digest(path, text):
        assert registry.load([write(path, text)]) == []
        return registry.loaded["a"].digest

    text = GOOD.format(name="a")
    assert digest("here.py", text) == digest("there.py", text) != digest("changed.py", text + "LIMIT = 5\n")


def test_only_a_new_optional_parameter_keeps_a_schema_compatible():
    def schema(function):
        return tool(function, name="pay").schema

    def before(call, title: int): ...
    def optional(call, title: int, note: str = ""): ...
    def required(call, title: int, note: str): ...
    def retyped(call, title: str): ...
    def removed(call): ...

    verdicts = [specs.compatible(schema(before), schema(after)) for after in (optional, required, retyped, removed)]
    assert verdicts == [True, False, False, False]


def test_prose_is_no_part_of_a_schema_but_values_that_look_like_it_are():
    rule = {"default": {"title": "kept"}}
    assert specs.bare({"title": "Pay", "properties": {"title": {"description": "Gone", **rule}}}) == {
        "properties": {"title": rule}
    }
