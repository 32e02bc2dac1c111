"""Who the caller is, and the tokens that they manage."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Self

from ninja import Query, Status
from pydantic import BaseModel, Field, StrictInt

from governance.accounts.actions import tokens
from governance.accounts.models import Token
from governance.api import callers, lists
from governance.api.bodies import Body
from governance.api.callers import ApiRequest
from governance.api.root import api
from governance.api.routes import agents
from governance.api.shapes import Shape
from runs import access, clock

TAGS = ["Tokens"]


class Me(BaseModel):
    kind: str = Field(description="person or agent.")
    name: str
    admin: bool = Field(description="Holds every role on everything.")


class TokenOut(Shape):
    id: int
    state: str = Field(description="live, expired or revoked.")
    person: str | None
    agent: str | None
    label: str
    ending: str = Field(description="The token's last characters.")
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    used_at: datetime | None
    revoked_at: datetime | None

    @classmethod
    def of(cls, row: Token, now: datetime, **more: Any) -> Self:
        holder = {"person": row.user.username if row.user else None, "agent": row.agent.name if row.agent else None}
        return cls.copying(row, state=row.standing(now), **holder, **more)


class IssuedToken(TokenOut):
    token: str = Field(description="Shown this once, and stored nowhere.")


class NewToken(Body):
    agent: str = Field(description="The agent that will hold it.")
    label: str = ""
    seconds: Annotated[StrictInt, Field(ge=1, le=10**9)] | None = Field(None, description="Until it expires.")


@api.get("/me", response=Me, tags=TAGS)
def who_am_i(request: ApiRequest) -> Me:
    return Me(kind=request.auth.kind, name=request.auth.name, admin=bool(access.roles(request.auth, None)))


@api.get("/tokens", response=lists.Page[TokenOut], auth=callers.people_only, tags=TAGS)
def list_tokens(request: ApiRequest, query: Query[lists.Paging]) -> Any:
    """Yours, and those of the agents that you administer. Newest first."""
    now = clock.now()
    return query.page(tokens.managed_by(request.auth), lambda row: TokenOut.of(row, now), "newest")


@api.post("/tokens", response={201: IssuedToken}, tags=TAGS)
def issue_token(request: ApiRequest, body: NewToken) -> Status[IssuedToken]:
    """For an agent that you administer. A person's token cannot make them another, or revoking it would end nothing."""
    lifetime = None if body.seconds is None else timedelta(seconds=body.seconds)
    issued = tokens.issue(agents.seen(request, body.agent), actor=request.auth, label=body.label, lifetime=lifetime)
    return Status(201, IssuedToken.of(issued.token, clock.now(), token=issued.secret))


@api.post("/tokens/{id}/revoke", response=TokenOut, tags=TAGS)
def revoke_token(request: ApiRequest, id: int) -> TokenOut:
    return TokenOut.of(tokens.revoke(id, actor=request.auth), clock.now())
