"""Why an action did nothing. Pages, the API and commands each present these in their own way."""

from typing import Any, TypeVar

import pydantic

from rienda import canonical
from rienda.errors import UnfitValue
from rienda.parameters import explain

Shape = TypeVar("Shape", bound=pydantic.BaseModel)
MAX_WORDS = 10_000


class Refusal(Exception):
    status = 400

    def __init__(self, code: str, message: str, field: str = "", **extra: Any) -> None:
        super().__init__(message)
        self.code, self.field, self.extra = code, field, extra


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    """Also for what exists but may not be seen."""

    status = 404

    def __init__(self, what: str = "page") -> None:
        super().__init__("not_found", f"There is no such {what}, or you may not see it.")


class Conflict(Refusal):
    status = 409


class Invalid(Refusal):
    status = 422


def shaped(shape: type[Shape], data: Any, code: str = "invalid_input") -> Shape:
    """The data as a validated model, or a refusal that names the field."""
    try:
        return shape.model_validate(data)
    except pydantic.ValidationError as error:
        raise Invalid(code, explain(error), ".".join(str(part) for part in error.errors()[0]["loc"])) from None


def storable(value: Any, field: str) -> None:
    try:
        canonical.check(value, field)
    except UnfitValue as error:
        raise Invalid("invalid_input", str(error), field) from None


def words(text: str, field: str, *, required: bool = False) -> str:
    """A text that a person typed, checked."""
    storable(text, field)
    if required and not text.strip():
        raise Invalid("invalid_input", f"Give a {field}.", field)
    if len(text) > MAX_WORDS:
        raise Invalid("too_long", f"The {field} is longer than {MAX_WORDS:,} characters.", field)
    return text.strip()
