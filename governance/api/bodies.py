"""Reading requests strictly, and writing replies exactly."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.http import HttpRequest
from ninja.parser import Parser
from ninja.renderers import BaseRenderer
from pydantic import BaseModel, ConfigDict, model_validator

from rienda import canonical
from rienda.errors import UnfitValue
from rienda.money import spelt
from runs.refusals import Invalid, Refusal, storable


class Body(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        """For a field in which null has no meaning of its own."""
        if not isinstance(data, dict):
            return data
        fields = cls.model_fields
        # A few are enough to name the cause.
        unknown = [name for name in data if name not in fields][:10]
        given = [name for name in fields if name in data and (data[name] is not None or _takes_null(cls, name))]
        return {name: data[name] for name in given + unknown}


class Reason(Body):
    reason: str = ""


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> dict[str, Any]:
        return document(request)

    def parse_querydict(self, data: Any, list_fields: list[str], request: HttpRequest) -> dict[str, Any]:
        """An empty parameter is one that was not given."""
        given = super().parse_querydict(data, list_fields, request)
        for name, value in given.items():
            storable(value, canonical.storable(name))
        return {name: value for name, value in given.items() if value != ""}


class Renderer(BaseRenderer):
    media_type = "application/json"

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> str:
        return json.dumps(data, ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_text)


def document(request: HttpRequest) -> dict[str, Any]:
    try:
        parsed = canonical.parse(request.body)
    except UnfitValue as error:
        raise Refusal("invalid_json", str(error)) from None
    if not isinstance(parsed, dict):
        raise Invalid("invalid_input", "The body should be a JSON object.")
    return parsed


def _takes_null(shape: type[BaseModel], name: str) -> bool:
    field = shape.model_fields[name]
    return field.is_required() or field.default is None


def _text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Decimal):
        return spelt(value)
    raise TypeError(f"A reply cannot hold a {type(value).__name__}.")
