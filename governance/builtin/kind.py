"""The model kind of connection."""

from urllib.parse import urlsplit

from django.conf import settings as deployment

from governance.builtin.providers import Model
from governance.builtin.settings import ModelSettings
from governance.connectors.kinds import Kind
from rienda import Connection
from rienda.money import spelt

_PROBE = {
    "name": "ready",
    "description": "Say that you are ready.",
    "parameters_json_schema": {"type": "object", "properties": {}},
}


def _check_address(address: str) -> str:
    if not address:
        return address
    try:
        parts = urlsplit(address)
        fits = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        fits = False
    if not fits or not address.isprintable() or " " in address:
        raise ValueError("Give an address such as http://localhost:11434/v1, or leave it empty.")
    if parts.query or parts.fragment or parts.username:
        raise ValueError("The address must have no '?', '#' or '@'. Enter a key as the secret.")
    # Servers' manuals often give the whole endpoint, which the client adds by itself.
    return address.rstrip("/").removesuffix("/chat/completions")


def _test(connection: Connection) -> str:
    model = Model(connection)
    question = {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Call the tool named ready."}]}
    reply = model.request([question], [_PROBE])
    if any(part["part_kind"] == "tool-call" for part in reply.message["parts"]):
        said = f"{model.settings.model} answered and called a tool."
    else:
        said = (
            f"{model.settings.model} answered, but did not call the tool it was asked to. It may not work as an agent."
        )
    if reply.tokens is None:
        said += " It reports no usage, so tokens will be estimated."
    # Priced by the thousand, since a million tokens in one request would reach a dearer tier.
    reading, writing = model.cost(1000, 0), model.cost(0, 1000)
    if reading is None or writing is None:
        return f"{said} Its price is not known, so runs with a cost limit will wait until you enter one."
    costs = [f"{spelt((price * 1000).normalize())} {deployment.RIENDA_CURRENCY}" for price in (reading, writing)]
    return f"{said} A million tokens cost {costs[0]} to read and {costs[1]} to write."


KIND = Kind(
    name="model",
    label="Model",
    summary="A language model for built-in agents: a local server, OpenAI, Anthropic or another provider.",
    address_help="The server's base URL, such as http://localhost:11434/v1. Leave it empty for the provider's own.",
    check_address=_check_address,
    settings=ModelSettings,
    secrets={"api_key": "API key"},
    test=_test,
)
