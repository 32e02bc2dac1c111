"""The tools of an MCP server, over stdio or streamable HTTP, with their schemas pinned."""

import shlex
from collections.abc import Mapping
from typing import Any

from governance.connectors import placeholders, web
from governance.connectors.kinds import Kind, configured
from governance.connectors.mcp import pins
from governance.connectors.mcp.calls import ToolError, call_tool, live_tools
from governance.connectors.mcp.pins import Choices
from governance.connectors.mcp.sessions import is_web
from governance.connectors.placeholders import KEY
from governance.connectors.toolkits import Toolkit
from rienda import Absent, Call, CannotTell, Connection, Differs, Finding, Found, NotApplied, canonical
from rienda.errors import InvalidArguments
from rienda.loop import resolve
from rienda.parameters import Parameters
from runs.payloads import sentence
from runs.secrets import redact

MOST_SHOWN = 20_000


def tools(name: str, catalog: Mapping[str, Any], **options: Any) -> Toolkit:
    """A tool for each pin in the catalog. Options such as `settle` apply to those that are not reads."""
    kit = Toolkit(name, **options)
    for verb in catalog.get("tools", {}):
        _declare(kit, name, catalog["tools"], verb)
    return kit


def _declare(kit: Toolkit, name: str, catalog: Mapping[str, Any], verb: str) -> None:
    pin, choices = catalog[verb], Choices(**catalog[verb]["choices"])
    changes, lookup = choices.risk != "read", choices.lookup

    def ask(call: Call, which: Mapping[str, Any], arguments: dict[str, Any], changes: bool) -> Any:
        connection = configured(call, name, KIND)[0]
        return resolve(call_tool(connection, call, which["name"], which["schema"], arguments, changes=changes))

    def perform(call: Call, /, **arguments: Any) -> Any:
        try:
            return ask(call, pin, arguments, changes)
        except ToolError as error:
            if changes and not choices.errors_change_nothing:
                raise
            raise NotApplied("invalid_input", str(error)) from None

    def resource(_call: Call, /, **arguments: Any) -> str:
        return placeholders.fill(choices.resource, arguments) or f"mcp:{name}/{verb}"

    def headline(_call: Call, /, **arguments: Any) -> str:
        return _headline(name, pin, arguments)

    def state(_call: Call, /, **arguments: Any) -> dict[str, Any]:
        """Read before the call too, so that text which was already there is not taken for the call's work."""
        assert lookup is not None
        values, reader = {KEY: _call.key} | arguments, catalog[lookup.tool]
        try:
            given = {item: placeholders.fill_value(template, values) for item, template in lookup.arguments.items()}
            answer = ask(_call, reader, Parameters(reader["schema"]).validate(given), False)
            text = answer["text"] or (canonical.text(answer["data"]) if "data" in answer else "")
        except InvalidArguments as error:
            raise NotApplied("bug", f"The look-up's arguments do not fit {lookup.tool}: {error}") from None
        except ToolError as error:
            if not (lookup.missing_error and lookup.missing_error in str(error)):
                raise NotApplied("invalid_input", f"The look-up, {lookup.tool}, failed: {error}") from None
            text = None
        wanted = placeholders.fill(lookup.shows, values).strip()
        # As it is, or as it would stand inside JSON.
        spellings = {wanted, canonical.text(wanted)[1:-1]} if wanted else set()
        found: dict[str, Any] = {"matches": max(map((text or "").count, spellings), default=0)}
        if lookup.absent_on == "an unchanged answer":
            whole = None if text is None else canonical.storable(redact(text))
            found |= {"answer": whole and sentence(whole, MOST_SHOWN), "sha256": canonical.digest(whole)}
        return found

    def find(_call: Call, /, **arguments: Any) -> Finding:
        assert lookup is not None
        before, now = _call.observed, state(_call, **arguments)
        if not isinstance(before, dict) or "matches" not in before:
            return CannotTell(f"What {lookup.tool} answered before the call is not on record.")
        if now["matches"] > before["matches"]:
            return Found({"text": f"The call was interrupted, and {lookup.tool} shows that it happened."})
        if lookup.absent_on == "an unchanged answer":
            return Absent() if now.get("sha256") == before.get("sha256") else Differs(now)
        if before["matches"] or not placeholders.fill(lookup.shows, {KEY: KEY} | arguments).strip():
            return CannotTell(f"{lookup.tool} would show the same with or without this call.")
        if lookup.absent_on == "the text is missing":
            return Absent()
        return CannotTell(f"{lookup.tool} does not show it, which is not known to prove that it did not happen.")

    # With the look-up in the destination, one that was changed after an attempt is not believed about that attempt.
    looked_up = (
        f"{pin['name']}, looked up by {lookup.tool} ({canonical.digest(lookup.model_dump())[:8]})" if lookup else ""
    )
    tool = kit.declare(
        perform,
        verb,
        description=pin["description"],
        schema=pin["schema"],
        risk=choices.risk,
        resource=resource,
        destination=looked_up,
        example={"text": ""},
    )
    tool.describe(headline)
    if lookup is not None:
        tool.observe(state)
        tool.reconcile(find)


def _headline(connection: str, pin: Mapping[str, Any], arguments: dict[str, Any]) -> str:
    """From the tool's real name, not from a title that the server could word as it likes."""
    words = pin["name"].replace("_", " ").replace("-", " ")
    names = [*pins.required(pin), *arguments]
    short = {
        name: arguments[name]
        for name in names
        if isinstance(arguments.get(name), str | int | float) and len(str(arguments[name]).splitlines()) == 1
    }
    details = [f"{name.replace('_', ' ')} {sentence(placeholders.spelt(value), 40)}" for name, value in short.items()]
    return f"{words[:1].upper()}{words[1:]} on {connection}" + (f": {', '.join(details[:4])}" if details else "")


def _check_address(address: str) -> str:
    if is_web(address):
        return web.check_base(address, query=True)
    try:
        words = shlex.split(address)
    except ValueError as error:
        raise ValueError(f"The command cannot be read: {str(error).lower()}.") from None
    if not words or "://" in words[0]:
        raise ValueError("Give an http:// or https:// address, or the command that starts the server.")
    if "=" in words[0] or {"|", "&&", ";", ">", "<"} & set(words):
        raise ValueError("No shell runs the command. Give one program with its arguments, and variables as secrets.")
    return address


def _test(connection: Connection, catalog: dict[str, Any]) -> str:
    old = catalog.get("tools", {})
    live = resolve(live_tools(connection))
    drift = pins.differences(old, pins.pinned(live, old)[0])
    if broken := drift["changed"] + drift["removed"]:
        raise NotApplied("conflict", f"The server changed or removed {', '.join(broken)}. Import its tools again.")
    said = f"The server offers {len(live)} {'tool' if len(live) == 1 else 'tools'}"
    return f"{said}, {len(drift['added'])} not yet imported." if drift["added"] else f"{said}."


KIND = Kind(
    name="mcp",
    label="MCP server",
    summary="Import the tools of a program or a URL that speaks the Model Context Protocol.",
    address_label="URL or command",
    address_help=(
        "Such as https://mcp.example.com/mcp, or mcp-server-git --repository /srv/site. "
        "A command runs on Rienda's hosts, under Rienda's account, with no sandbox."
    ),
    check_address=_check_address,
    secrets={"token": "Bearer token, for a URL"},
    other_secrets=True,
    # One session shows both that the server answers and that the pins hold.
    test=lambda connection: "",
    test_catalog=_test,
    tools=lambda connection, catalog: list(tools(connection.name, catalog)),
)
