"""The client of an agent that runs elsewhere and executes its own effects."""

from rienda.client.asynchronous import AsyncClient, AsyncExternalRun
from rienda.client.runs import Client, ExternalRun

__all__ = ["AsyncClient", "AsyncExternalRun", "Client", "ExternalRun"]
