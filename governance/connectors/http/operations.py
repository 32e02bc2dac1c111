"""An operation as an admin declares it. Titles and descriptions label its form."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from governance.connectors import placeholders
from governance.connectors.kinds import Settings
from governance.connectors.placeholders import KEY
from rienda.tools import Risk
from runs import resources

TYPES: dict[str, dict[str, Any]] = {
    "text": {"type": "string"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "decimal as text": {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$(?!\n)"},
    "yes or no": {"type": "boolean"},
    "list": {"type": "array"},
    "object": {"type": "object"},
}
_SCALARS = ("text", "integer", "number", "decimal as text", "yes or no")


def check_path(path: str) -> str:
    bare = placeholders.fill(path, dict.fromkeys(placeholders.named(path), "x"))
    if path and (not re.fullmatch(r"/(?!/)[^\s#{}\\]*", bare) or ".." in bare.partition("?")[0].split("/")):
        raise ValueError("Write a path under the base URL, such as /orders/{order}")
    return path


def _identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,49}", name):
        raise ValueError("Use up to 50 letters, digits, '_' or '-', starting with a letter")
    return name


Path = Annotated[str, AfterValidator(check_path), Field(max_length=2000)]
Name = Annotated[str, AfterValidator(_identifier)]


class Parameter(Settings):
    name: Name
    type: Literal["text", "integer", "number", "decimal as text", "yes or no", "list", "object"] = "text"
    required: bool = True
    goes_in: Literal["body", "query"] = "body"
    help: str = Field("", max_length=2000, title="Meaning")


class Lookup(Settings):
    """A GET that finds what a call made. Without it, a person settles every interrupted call."""

    path: Path = Field(description="It must hold {key}, as in /refunds?reference={key}.")
    found_in: str = Field("", description="The field of the answer that holds the record or the list, such as data.")
    absent_on: Literal["nothing", "404", "an empty list"] = Field(
        "nothing",
        title="What proves that the call did not happen",
        description="On that answer the call is made again. Check that the service really answers so.",
    )


class Operation(Settings):
    name: Name = Field(description="Such as refund. The tool's name is the connection's, then this.")
    description: str = Field("", max_length=4000, description="What it does, for the agent and the reviewer.")
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "POST"
    path: Path = Field(min_length=1, description="Under the base URL, such as /orders/{order}/refunds.")
    risk: Risk = Field("high", description="High needs an approval for each call, low a lease. Read changes nothing.")
    parameters: list[Parameter] = Field(
        [], max_length=50, description="One that the path names goes there, and the others of a GET in its query."
    )
    encoding: Literal["JSON", "form"] = Field("JSON", title="Encoding of the body")
    amount: str = Field("", description="The parameter that holds the value moved, so that limits can count it.")
    currency: str = Field("", max_length=50, description="A code such as EUR, or the parameter that holds one.")
    resource: str = Field("", description="What it touches, such as order:{order}. Otherwise its path stands for that.")
    observe: Path = Field(
        "",
        title="State to review",
        description="A GET, such as /orders/{order}. The reviewer sees its answer, and a change voids the approval.",
    )
    observed_fields: list[str] = Field([], description="Keep only these fields of that answer. Leave out timestamps.")
    key_field: str = Field(
        "",
        max_length=100,
        title="Also send the key as",
        description="A field such as reference, for a service that ignores the Idempotency-Key header.",
    )
    remembers: int | None = Field(
        None,
        ge=1,
        le=10**9,
        title="Seconds for which the service remembers an Idempotency-Key",
        description="Only if its documentation promises so. An interrupted call is then sent again with the same key.",
    )
    lookup: Lookup | None = Field(None, title="Look-up")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        names = [parameter.name for parameter in self.parameters]
        if len(set(names)) < len(names) or KEY in names or self.key_field in names:
            raise ValueError(f"Each parameter needs a name of its own, and none may be {KEY} or the key's field")
        if self.risk == "read" and self.method not in ("GET", "POST"):
            raise ValueError(f"A {self.method} changes something, so its risk cannot be read")
        if self.risk == "read" and (self.lookup or self.observe or self.remembers or self.key_field):
            raise ValueError("A read has no look-up, key or state to review")
        always = [item.name for item in self.parameters if item.required and item.type in _SCALARS]
        for template in (self.observe, self.resource):
            placeholders.require_known(template, always)
        for template in (self.path, self.lookup.path if self.lookup else ""):
            placeholders.require_known(template, always if self.risk == "read" else [*always, KEY])
        if self.resource:
            resources.normalise(placeholders.fill(self.resource, dict.fromkeys(always, "x")))
        if self.amount and self.amount not in always:
            raise ValueError(f"The amount must name a required parameter, and {self.amount} is not one")
        if self.lookup and KEY not in placeholders.named(self.lookup.path):
            raise ValueError("The look-up's path must hold {key}, or it could find what another call made")
        for item in self.parameters:
            if item.type == "object" and (self.encoding == "form" or self.place(item) == "query"):
                raise ValueError(f"{item.name} is an object, which only a JSON body can carry")
        return self

    def place(self, parameter: Parameter) -> str:
        if parameter.name in placeholders.named(self.path):
            return "path"
        return "query" if self.method == "GET" else parameter.goes_in

    def json_schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {
                item.name: TYPES[item.type] | ({"description": item.help} if item.help else {})
                for item in self.parameters
            },
            "required": [item.name for item in self.parameters if item.required],
            "additionalProperties": False,
        }
