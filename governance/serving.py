"""The web server, with the worker inside it when there is no Redis."""

import errno
import ipaddress
import socket
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from governance import addresses, config, home, lifetime

DRAIN_SECONDS = 10


class ServerCommand(lifetime.LongRunningCommand):
    """A command that calls `serve`."""

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=_port, default=8000, help="0 picks a free one (default: %(default)s)")

    @contextmanager
    def prepared(self) -> Iterator[None]:
        # The home comes first: a server that will be refused must not migrate or register under the one that runs.
        with home.sole_server(settings.RIENDA_HOME) if settings.RIENDA_EMBEDDED else nullcontext(), super().prepared():
            yield


def serve(host: str, port: int, *, ready: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C. `ready` gets the server's address once requests to it will be answered."""
    import uvicorn

    from governance.asgi import Application

    with _listen(host, port) as listener:
        url = _adopt_address(host, listener)
        server = uvicorn.Server(
            uvicorn.Config(
                Application(),
                interface="asgi3",
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                forwarded_allow_ips=config.current().trusted_proxies,
                # Longer than clients and proxies keep an idle connection, so that they never reuse one as it closes.
                timeout_keep_alive=125,
                timeout_graceful_shutdown=DRAIN_SECONDS,
            )
        )
        lifetime.on_stop_signal(lambda: setattr(server, "should_exit", True))
        with lifetime.working() if settings.RIENDA_EMBEDDED else nullcontext():
            ready(url)
            connection.close()
            server.run([listener])


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError("should be a number from 0 to 65535")
    return int(text)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise CommandError(f"Port {port} is in use. Choose another with --port.") from None
        raise CommandError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None
    # Connections inherit this. asyncio sets it only on sockets that it made, and without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _adopt_address(host: str, listener: socket.socket) -> str:
    """Accept requests for the address that we listen on, and link to it unless RIENDA_URL names a better one."""
    bound, port = listener.getsockname()[:2]
    if ipaddress.ip_address(bound).is_unspecified:
        host = "::1" if ":" in bound else "127.0.0.1"
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, addresses.host(host)]
    url = f"http://{addresses.host(host)}:{port}"
    if config.current().url is None:
        settings.RIENDA_URL = url
    return url
