"""The examples' services, started in the home's `demo` folder, with the connections and the policy that they need."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from governance.connectors.actions import save_connection
from governance.examples.services import mail, web
from governance.examples.services.home_server import HomeServer
from governance.examples.services.shop import Shop
from runs import actors
from runs.models import Agent, Connection
from runs.refusals import Conflict

AGENTS = {name: f"governance.examples.{name}" for name in ("report", "refunds", "home_server")}
CONNECTIONS = ("mail", "reports", "shop", "home-server")
_OURS = {"made_by": "rienda demo"}


def folder() -> Path:
    """All that the services hold. Deleting it resets them."""
    return Path(settings.RIENDA_HOME) / "demo"


def refuse_taken_names() -> None:
    for row in Connection.objects.filter(name__in=CONNECTIONS):
        if not _OURS.items() <= row.settings.items():
            raise taken(f"a connection called {row.name}")
    for agent in Agent.objects.filter(name__in=AGENTS):
        example = getattr(import_module(AGENTS[agent.name]), agent.name)
        if agent.kind != "hosted" or not agent.spec["tools"].keys() & example.tools.keys():
            raise taken(f"an agent called {agent.name}")


def taken(what: str) -> Conflict:
    advice = "Give the demo a home of its own: RIENDA_HOME=~/rienda-demo rienda demo"
    return Conflict("name_taken", f"This deployment has {what} that the demo did not make. {advice}")


@contextmanager
def running(mail_arrived: Callable[[Path], None]) -> Iterator[None]:
    with ExitStack() as stack:

        def start(name: str, service: Callable[[int], AbstractContextManager[str]]) -> str:
            # On its old port if it can be: a look-up counts only if it goes where the effect went.
            known = Connection.objects.filter(name=name).first()
            try:
                return stack.enter_context(service((known and urlsplit(known.address).port) or 0))
            except OSError:
                return stack.enter_context(service(0))

        mailbox = folder() / "mail"
        address = start("mail", partial(mail.serving, folder=mailbox, arrived=mail_arrived))
        _connect("mail", address, {"mailbox": str(mailbox)})
        _connect("reports", str(folder() / "reports"))
        for name, service in (("shop", Shop), ("home-server", HomeServer)):
            token = secrets.token_urlsafe()
            address = start(name, partial(web.serving, service, folder=folder() / name, token=token))
            _connect(name, address, token=token)
        (folder() / "shop").mkdir(parents=True, exist_ok=True)
        yield


def _connect(name: str, address: str, more: dict[str, Any] | None = None, **given: str) -> None:
    save_connection(name, "custom", address, _OURS | (more or {}), given, actor=actors.operator())
