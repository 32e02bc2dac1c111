"""Who is calling. Only a bearer token says so: cookies, headers and fields that name someone count for nothing."""

from django.http import HttpRequest
from ninja.security import HttpBearer

from governance.accounts import bearer
from governance.api import rates
from runs.actors import Actor
from runs.refusals import Forbidden


class ApiRequest(HttpRequest):
    auth: Actor


class Token(HttpBearer):
    """Actions check roles themselves. This turns an agent away before its request is even read."""

    def __init__(self, *agents_may: str) -> None:
        super().__init__()
        self.agents_may = agents_may

    def __call__(self, request: HttpRequest) -> Actor:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise bearer.Unauthenticated("Send a token in the header Authorization: Bearer TOKEN")
        return self.authenticate(request, secret)

    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        actor = bearer.authenticate(token)
        rates.limiter.admit(str(actor))
        if actor.kind == "agent" and request.method not in self.agents_may:
            raise Forbidden("person_required", "Only a person can do this, and this token is an agent's.")
        return actor


agents_read = Token("GET")
agents_too = Token("GET", "POST", "PUT", "PATCH")
people_only = Token()
