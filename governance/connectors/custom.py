"""A connection for tools that people write themselves: an address, settings and secrets under a name."""

import pydantic

from governance.connectors.kinds import Kind, Settings
from rienda import Connection


class FreeSettings(Settings):
    model_config = pydantic.ConfigDict(extra="allow")


def _test(connection: Connection) -> str:
    return "Its secrets can be read. Only your own tools know how to reach the system, so nothing was contacted."


KIND = Kind(
    name="custom",
    label="Credentials for your own tools",
    summary="Keeps an address and secrets for Python tools, which get them from call.connection(name).",
    address_help="Whatever your tools expect. It is shown to reviewers, so put no password in it.",
    settings=FreeSettings,
    other_secrets=True,
    test=_test,
)
