"""Webhooks, signed to the Standard Webhooks specification."""

import base64
import json
import re
import secrets
import ssl
from datetime import UTC, datetime
from functools import cache
from uuid import UUID

from governance import addresses
from governance.notifications.channels import TIMEOUT, NotSent
from governance.notifications.models import Message
from governance.notifications.wording import Wording

LONGEST_WAIT = 3600


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def service_of(address: str) -> str:
    """What may be shown of this address. Raises ValueError if it cannot be used."""
    import httpx

    try:
        parts = addresses.web(address)
        httpx.URL(address)
    except ValueError as fault:
        raise ValueError(f"The address {fault}.") from None
    except httpx.InvalidURL:
        raise ValueError("The address is not a valid URL.") from None
    return "Webhook" if parts.scheme == "https" else "Webhook, not encrypted"


def send(address: str, signing: list[str], uid: UUID, message: Message, wording: Wording, now: datetime) -> str:
    import httpx
    from standardwebhooks import Webhook

    data = {"summary": wording.summary, "url": wording.url} | wording.data
    body = json.dumps({"type": message.kind, "timestamp": message.at.astimezone(UTC).isoformat(), "data": data})
    name = f"msg_{uid.hex}"
    headers = {
        "content-type": "application/json",
        "user-agent": "Rienda",
        "webhook-id": name,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Webhook(secret).sign(name, now, body) for secret in signing),
    }
    try:
        # Streamed, so that the answer's body is never read. Redirects are not followed.
        with httpx.stream("POST", address, content=body, headers=headers, timeout=TIMEOUT, verify=_trust()) as response:
            status, retry_after = response.status_code, response.headers.get("retry-after", "")
    except httpx.TimeoutException:
        raise NotSent(f"The receiver did not answer within {TIMEOUT} seconds.") from None
    except httpx.HTTPError as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise NotSent("The receiver's certificate was not accepted.") from None
        raise NotSent("The receiver could not be reached, or hung up.") from None
    outcome = f"The receiver answered {status}."
    if 200 <= status < 300:
        return outcome
    if 300 <= status < 400:
        outcome += " Redirects are not followed."
    wait = min(int(retry_after), LONGEST_WAIT) if re.fullmatch("[0-9]{1,9}", retry_after) else 0
    raise NotSent(outcome, final=status == 410, wait=wait)


@cache
def _trust() -> ssl.SSLContext:
    """Loading the certificates costs more than the rest of a delivery."""
    import httpx

    return httpx.create_ssl_context()
