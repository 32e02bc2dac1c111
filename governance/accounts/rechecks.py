"""Asking the identity provider again about people who signed in earlier, so that a lost group is noticed."""

import logging
from typing import Any

from django.conf import settings

from governance.accounts import claims
from governance.accounts.actions import vouching
from governance.accounts.models import ProviderPerson
from runs import keys
from runs.refusals import Refusal

logger = logging.getLogger(__name__)
TIMEOUT_SECONDS = 10
AT_ONCE = 100


def ask_about_due() -> None:
    """A duty of every worker. After a failure the rest wait for its next turn, since the provider may be down."""
    if not settings.RIENDA_OIDC["issuer"]:
        return
    import jwt
    import requests

    for _ in range(AT_ONCE):
        if (person := vouching.take_due()) is None:
            return
        try:
            with requests.Session() as session:
                _ask(session, person)
        except (requests.RequestException, jwt.PyJWTError, keys.UnusableKey, Refusal, KeyError, TypeError) as error:
            logger.warning("The identity provider did not confirm %s: %r", person.user.username, error)
            return


def _ask(session: Any, person: ProviderPerson) -> None:
    import jwt

    provider = _json(session.get(settings.RIENDA_OIDC["discovery"], timeout=TIMEOUT_SECONDS))
    reply = _refresh(session, provider, keys.decrypt(person.refresh_token))
    if reply.status_code in (400, 401, 403) and reply.json()["error"] == "invalid_grant":
        vouching.doubt(person)
        return
    granted = _json(reply)
    if granted.get("refresh_token"):
        vouching.keep_token(person, granted["refresh_token"])
    bearer = {"Authorization": f"Bearer {granted['access_token']}"}
    userinfo = _json(session.get(provider["userinfo_endpoint"], headers=bearer, timeout=TIMEOUT_SECONDS))
    # It came straight from the token endpoint, which OpenID Connect accepts in place of checking the signature.
    id_token = jwt.decode(granted["id_token"], options={"verify_signature": False}) if granted.get("id_token") else {}
    said = claims.read(id_token, userinfo)
    if said.subject != person.subject:
        vouching.doubt(person)
    # With no new ID token, a missing claim may only mean that this provider puts it there. That confirms nothing.
    elif said.groups is not None or id_token:
        vouching.confirm(person, said)


def _refresh(session: Any, provider: dict[str, Any], refresh_token: str) -> Any:
    client, secret = settings.RIENDA_OIDC["client_id"], settings.RIENDA_OIDC["client_secret"]
    form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
    endpoint = provider["token_endpoint"]
    named = {"client_id": client} | ({"client_secret": secret} if secret else {})
    reply = session.post(endpoint, data=form | named, timeout=TIMEOUT_SECONDS)
    if reply.status_code in (400, 401) and "invalid_grant" not in reply.text:
        # Whatever they advertise, some providers take a client's secret only in the header.
        reply = session.post(endpoint, data=form, auth=(client, secret), timeout=TIMEOUT_SECONDS)
    return reply


def _json(reply: Any) -> dict[str, Any]:
    reply.raise_for_status()
    return {**reply.json()}
