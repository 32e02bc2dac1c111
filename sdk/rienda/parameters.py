"""What a tool or an agent accepts: a JSON Schema, validation to plain JSON, and the way back to Python."""

import copy
import dataclasses
import inspect
import typing
from collections.abc import Callable
from itertools import islice
from typing import Annotated, Any

import pydantic

from rienda import canonical, values
from rienda.errors import DefinitionError, InvalidArguments, UnfitValue

# pydantic lists all of its errors or none, and a million of them take most of a gigabyte.
MAX_PROBLEMS = 10_000


class Parameters:
    """Parameters given as a JSON Schema. The function receives plain JSON."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema = schema
        self._validator: Any = None

    @property
    def names(self) -> set[str]:
        return set(self.schema.get("properties", ()))

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments after validation and defaults, as plain JSON. Raises `InvalidArguments`."""
        try:
            validated = self._validate(arguments)
            canonical.check(validated)
        except UnfitValue as error:
            raise InvalidArguments(str(error)) from None
        return validated

    def revive(self, validated: dict[str, Any]) -> dict[str, Any]:
        """Validated arguments as the function takes them: a fresh copy each time."""
        return copy.deepcopy(validated)

    def check_schema(self) -> None:
        import jsonschema

        try:
            canonical.check(self.schema)
            jsonschema.validators.validator_for(self.schema).check_schema(self.schema)
        except (jsonschema.SchemaError, UnfitValue, TypeError, AttributeError) as error:
            raise DefinitionError(f"The schema is not valid: {getattr(error, 'message', error)}") from None

    def _validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        import jsonschema
        import referencing.exceptions

        if self._validator is None:
            # With an empty registry a $ref is never fetched from the network.
            kind = jsonschema.validators.validator_for(self.schema)
            self._validator = kind(self.schema, registry=referencing.Registry())
        given: dict[str, Any] = values.plain(values.encode(arguments))
        try:
            error = jsonschema.exceptions.best_match(islice(self._validator.iter_errors(given), 100))
            if error is not None:
                raise InvalidArguments(_problem(error.absolute_path, error.message[:500]))
            for name, rule in self.schema.get("properties", {}).items():
                # Some servers declare a default that their own schema refuses.
                default = rule.get("default") if isinstance(rule, dict) and name not in given else None
                if default is not None and self._validator.is_valid(given | {name: default}):
                    given[name] = default
        except (referencing.exceptions.Unresolvable, RecursionError):
            raise InvalidArguments("The schema has a reference that cannot be followed.") from None
        return given


class Signature(Parameters):
    """Parameters read from a function's annotations, after its first (the call or the run)."""

    def __init__(self, function: Callable[..., Any], first: str) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters or parameters[0].kind not in (_KIND.POSITIONAL_ONLY, _KIND.POSITIONAL_OR_KEYWORD):
            raise DefinitionError(f"{function.__name__} must take the {first} as its first parameter.")
        # Fields are numbered and aliased so that a parameter may be called `json`, `schema` or `_from`.
        fields: dict[str, Any] = {}
        self._names: dict[str, str] = {}
        self._open = any(parameter.kind is _KIND.VAR_KEYWORD for parameter in parameters)
        try:
            for parameter in parameters[1:]:
                if parameter.kind in (_KIND.VAR_POSITIONAL, _KIND.POSITIONAL_ONLY):
                    raise DefinitionError(f"{parameter.name} must be a keyword parameter.")
                if parameter.kind is not _KIND.VAR_KEYWORD:
                    field = f"rienda_field_{len(fields)}"
                    self._names[field] = parameter.name
                    default = ... if parameter.default is parameter.empty else parameter.default
                    alias = pydantic.Field(alias=parameter.name)
                    fields[field] = (Annotated[_annotation(function, parameter), alias], default)
            config = pydantic.ConfigDict(
                extra="allow" if self._open else "forbid", allow_inf_nan=False, validate_default=False
            )
            self._model = pydantic.create_model(function.__name__, __config__=config, **fields)
            super().__init__(self._model.model_json_schema())
        except (pydantic.PydanticUserError, NameError, DefinitionError) as error:
            reason = str(error).splitlines()[0]
            raise DefinitionError(f"The parameters of {function.__name__} cannot be used: {reason}") from None

    def revive(self, validated: dict[str, Any]) -> dict[str, Any]:
        model = self._parse(super().revive(validated))
        return {name: getattr(model, field) for field, name in self._names.items()} | (model.model_extra or {})

    def _validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        values.encode(arguments)
        validated = self._dump(self._parse(arguments))
        # A validator that changes a value each time it runs would hand the tool something nobody reviewed.
        if self._dump(self._parse(validated)) != validated:
            raise InvalidArguments("The arguments change each time they are validated, so they cannot be reviewed.")
        return validated

    def _parse(self, arguments: dict[str, Any]) -> pydantic.BaseModel:
        try:
            parsed: pydantic.BaseModel = self._model.model_validate(arguments)
        except pydantic.ValidationError as error:
            raise InvalidArguments(explain(error)) from None
        return parsed

    def _dump(self, model: pydantic.BaseModel) -> dict[str, Any]:
        try:
            dumped = model.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
        except ValueError as error:
            raise InvalidArguments(f"The arguments cannot be written as JSON: {error}") from None
        _sort_sets(model, dumped)
        return dumped


def _sort_sets(value: Any, dumped: Any) -> None:
    """A set has no order of its own, and its digest must be the same in every process."""
    if not isinstance(dumped, dict | list):
        return
    if isinstance(value, pydantic.RootModel):
        return _sort_sets(value.root, dumped)
    if isinstance(value, pydantic.BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # A serializer of the author's own may have changed the shape, and then the parts cannot be paired.
    if isinstance(value, dict | list | tuple | set | frozenset) and len(value) == len(dumped):
        parts = (each.values() if isinstance(each, dict) else each for each in (value, dumped))
        for part, dumped_part in zip(*parts, strict=True):
            _sort_sets(part, dumped_part)
        if isinstance(value, set | frozenset) and isinstance(dumped, list):
            dumped.sort(key=canonical.text)


_KIND = inspect.Parameter


def explain(error: pydantic.ValidationError) -> str:
    """A validation error as sentences that name each field."""
    if error.error_count() > MAX_PROBLEMS:
        return f"{error.error_count():,} values have the wrong type or are not expected."
    problems = [_problem(item["loc"], item["msg"].removeprefix("Value error, ")) for item in error.errors()[:10]]
    return canonical.storable(" ".join(problems))


def _problem(path: typing.Iterable[Any], message: str) -> str:
    where = ".".join(str(part) for part in path)[:200]
    return f"{where}: {message.rstrip('.')}." if where else f"{message.rstrip('.')}."


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Resolved one at a time, so that names imported only for type checkers may annotate the rest."""
    if parameter.annotation is parameter.empty:
        return Any
    holder = type("Holder", (), {"__annotations__": {"it": parameter.annotation}})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return typing.get_type_hints(holder, namespace, include_extras=True)["it"]
