"""Operations that an admin declares under one base URL."""

import base64
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

import pydantic
from pydantic import Field, model_validator

from governance.connectors import placeholders, web
from governance.connectors.http import lookups
from governance.connectors.http.operations import Operation, Path
from governance.connectors.kinds import Kind, Settings, configured
from governance.connectors.placeholders import KEY
from governance.connectors.toolkits import Toolkit
from rienda import Call, Connection, DefinitionError, Finding, NotApplied
from rienda.errors import InvalidArguments
from rienda.parameters import explain


class ServiceSettings(Settings):
    sign_in: Literal["bearer token", "header", "query parameter", "basic", "none"] = Field(
        "bearer token", title="How the token is sent", description="With basic, the token is the password."
    )
    sign_in_name: Annotated[str, Field(max_length=200)] = Field(
        "", title="Header, parameter or user name", description="For those ways of signing in, such as X-Api-Key."
    )
    test_path: Path = Field("", title="Path to test", description="A harmless GET that needs the token, such as /me.")

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.sign_in in ("header", "query parameter") and not re.fullmatch(r"[\w.-]+", self.sign_in_name, re.ASCII):
            raise ValueError(f"Name the {self.sign_in} that carries the token, such as X-Api-Key or api_key")
        if placeholders.named(self.test_path):
            raise ValueError("The path to test can hold no {placeholder}")
        return self


def tools(name: str, operations: Mapping[str, Mapping[str, Any]], **options: Any) -> Toolkit:
    """A tool for each operation, by its name. Options such as `settle` apply to those that are not reads."""
    kit = Toolkit(name, **options)
    for verb, operation in operations.items():
        try:
            _declare(kit, name, Operation.model_validate({**operation, "name": verb}))
        except pydantic.ValidationError as error:
            raise DefinitionError(f"Operation {verb}: {explain(error)}") from None
    return kit


def _declare(kit: Toolkit, name: str, operation: Operation) -> None:
    changes = operation.risk != "read"
    places = {parameter.name: operation.place(parameter) for parameter in operation.parameters}

    def service(call: Call) -> web.Service:
        return _service(*configured(call, name, KIND))

    def perform(call: Call, /, **arguments: Any) -> dict[str, Any]:
        query = {item: value for item, value in arguments.items() if places[item] == "query"}
        body = {item: value for item, value in arguments.items() if places[item] == "body"}
        if operation.key_field:
            (query if operation.method == "GET" else body)[operation.key_field] = call.key
        carries = bool(body) or operation.method not in ("GET", "DELETE")
        reply = service(call).request(
            operation.method,
            _filled(operation.path, call, arguments),
            changes=changes,
            query=query,
            headers={"Idempotency-Key": call.key} if changes else None,
            **({"json" if operation.encoding == "JSON" else "data": body} if carries else {}),
        )
        if 200 <= reply.status < 300:
            cut = {} if reply.whole else {"note": "The answer was cut off, or is over 20 MB."}
            return {"status": reply.status, "body": reply.body} | cut
        # To a key that it has seen, a service answers 409 while the first request is still at work.
        if changes and reply.status == 409 and call.attempt > 1:
            raise web.Unanswered(f"An earlier attempt may still be at work. The service answered {reply.said()}")
        raise web.failure(reply, changes=changes)

    def resource(_call: Call, /, **arguments: Any) -> str:
        path = operation.path.partition("?")[0]
        try:
            for template in (operation.path, operation.observe, operation.lookup.path if operation.lookup else ""):
                _filled(template, _call, arguments)
        except NotApplied as error:
            raise InvalidArguments(error.message) from None
        return placeholders.fill(operation.resource or f"api:{name}{path}", {KEY: KEY} | arguments)

    def state(_call: Call, /, **arguments: Any) -> Any:
        reply = service(_call).request("GET", _filled(operation.observe, _call, arguments), changes=False)
        if reply.status in (404, 410):
            return {"exists": False}
        if not 200 <= reply.status < 300:
            raise web.failure(reply, changes=False)
        kept = {path: lookups.field(reply.body, path) for path in operation.observed_fields}
        if kept and all(value is lookups.MISSING for value in kept.values()):
            raise NotApplied("bug", f"The state to review has none of the fields {', '.join(kept)}.")
        return {path: value for path, value in kept.items() if value is not lookups.MISSING} or reply.body

    def find(_call: Call, /, **arguments: Any) -> Finding:
        assert operation.lookup is not None
        reply = service(_call).request("GET", _filled(operation.lookup.path, _call, arguments), changes=False)
        sent = {item: value for item, value in arguments.items() if places[item] != "path"}
        return lookups.judge(operation.lookup, reply, _call.key, sent)

    # Part of the destination, so that editing how a call is sent voids approvals and look-ups of earlier attempts.
    where = f"{operation.method} {operation.path}"
    notes = [f"{item} in the query" for item, place in places.items() if place == "query" and operation.method != "GET"]
    notes += ["as a form"] * (operation.encoding == "form") + [f"key as {operation.key_field}"] * bool(
        operation.key_field
    )
    tool = kit.declare(
        perform,
        operation.name,
        description=operation.description or where,
        schema=operation.json_schema(),
        risk=operation.risk,
        resource=resource,
        destination=", ".join([where, *notes]),
        amount=operation.amount or None,
        currency=operation.currency or None,
        idempotent=operation.remembers,
        example={"status": 200, "body": {}},
    )
    if operation.observe:
        tool.observe(state)
    if operation.lookup:
        tool.reconcile(find)


def _filled(template: str, call: Call, arguments: dict[str, Any]) -> str:
    path, mark, query = template.partition("?")
    values = arguments | {KEY: call.key}
    try:
        filled = placeholders.fill(path, values, web.segment)
    except ValueError as error:
        raise NotApplied("invalid_input", str(error)) from None
    return filled + mark + placeholders.fill(query, values, lambda text: quote(text, safe=""))


def _service(connection: Connection, settings: ServiceSettings) -> web.Service:
    if settings.sign_in == "none":
        return web.Service(connection.address, {})
    if "token" not in connection.secrets:
        raise NotApplied("unauthorized", f"Connection {connection.name} has no token. Enter one, or send none.")
    token, name = connection.secrets["token"], settings.sign_in_name
    if settings.sign_in == "query parameter":
        return web.Service(connection.address, {}, {name: token})
    if settings.sign_in == "basic":
        pair = base64.b64encode(f"{name}:{token}".encode()).decode()
        return web.Service(connection.address, {"Authorization": f"Basic {pair}"})
    token = web.header_value(token, "token")
    headers = {name: token} if settings.sign_in == "header" else {"Authorization": f"Bearer {token}"}
    return web.Service(connection.address, headers)


def _test(connection: Connection) -> str:
    settings = ServiceSettings(**connection.settings)
    reply = _service(connection, settings).request("GET", settings.test_path, changes=False)
    if 200 <= reply.status < 300:
        return f"The service answered {reply.status} to GET {settings.test_path or '/'}."
    if reply.status in (404, 405) and not settings.test_path:
        return f"The service is there ({reply.status} at the base URL). Give a path to test, to check the token too."
    raise web.failure(reply, changes=False)


KIND = Kind(
    name="http",
    label="HTTP service",
    summary="Operations that you declare under one base URL, each sent with an Idempotency-Key.",
    address_label="Base URL",
    address_help="Such as https://api.example.com/v1. No argument or redirect can lead outside it.",
    check_address=web.check_base,
    settings=ServiceSettings,
    secrets={"token": "Token"},
    test=_test,
    tools=lambda connection, catalog: list(tools(connection.name, catalog.get("operations", {}))),
)
