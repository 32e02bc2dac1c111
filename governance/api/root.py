"""The one API. Routes are declared on it directly, since django-ninja cannot share a path between two routers."""

from typing import Any

from django.http import Http404
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError

from governance.api import bodies, callers, problems
from rienda.parameters import MAX_PROBLEMS, explain
from runs.refusals import Invalid

DESCRIPTION = """Start and steer runs, decide approvals, and manage authority.

Make a token at `/tokens` or with `rienda token NAME`, and paste it under **Authorize**.
Lists are paged with `cursor`. Decimals travel as strings.
Errors are `application/problem+json` with a stable `code`."""

_REFUSED = {
    "description": "Refused. Nothing was changed.",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Any) -> str:
        return str(operation.view_func.__name__)

    def validation_error_from_error_contexts(self, error_contexts: list[Any]) -> ValidationError:
        for context in error_contexts:
            if context.pydantic_validation_error.error_count() > MAX_PROBLEMS:
                raise Invalid("invalid_input", explain(context.pydantic_validation_error))
        return super().validation_error_from_error_contexts(error_contexts)

    def get_openapi_schema(self, *args: Any, **kwargs: Any) -> Any:
        schema = super().get_openapi_schema(*args, **kwargs)
        shapes = schema["components"]["schemas"]
        shapes["Problem"] = problems.Problem.model_json_schema()
        for operation in (each for methods in schema["paths"].values() for each in methods.values()):
            operation["responses"]["4XX"] = _REFUSED
            body = operation.get("requestBody", {})
            if name := body.get("content", {}).get("application/json", {}).get("schema", {}).get("$ref"):
                body["required"] = "required" in shapes[name.rpartition("/")[2]]
        return schema


api = Api(
    title="Rienda",
    version="1",
    description=DESCRIPTION,
    urls_namespace="api",
    auth=callers.agents_read,
    parser=bodies.StrictParser(),
    renderer=bodies.Renderer(),
    docs=Swagger(settings={"validatorUrl": None, "persistAuthorization": False, "defaultModelsExpandDepth": 0}),
)
for _kind in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(_kind, problems.present)
