"""The addresses of mail servers."""

import ipaddress
from typing import NamedTuple
from urllib.parse import urlsplit

from governance.addresses import SMTP_PORTS

IMAP_PORTS = {"imap": 143, "imap+starttls": 143, "imaps": 993}
SECONDS = 60


class Server(NamedTuple):
    host: str
    port: int
    tls: bool
    starttls: bool

    @property
    def private(self) -> bool:
        """Whether a password sent there stays out of sight."""
        try:
            loopback = ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            loopback = self.host == "localhost"
        return self.tls or self.starttls or loopback


def server(address: str, protocol: str) -> Server:
    """`protocol` is "smtp" or "imap". Raises ValueError."""
    ports = SMTP_PORTS if protocol == "smtp" else IMAP_PORTS
    try:
        parts = urlsplit(address)
        port = parts.port or ports[parts.scheme]
        if parts.scheme not in ports or not parts.hostname or parts.path.strip("/") or set("@?# ") & set(address):
            raise ValueError
    except (KeyError, ValueError):
        forms = f"{protocol}s://host, {protocol}+starttls://host or, unencrypted, {protocol}://host"
        raise ValueError(f"Write it as {forms}, with :port if it is not the usual one.") from None
    return Server(parts.hostname, port, parts.scheme == f"{protocol}s", parts.scheme.endswith("+starttls"))
