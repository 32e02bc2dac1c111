"""What the pages of one agent share: its address, who may ask, and the heading's tabs."""

from typing import Any

from django.contrib.auth.models import User

from runs import access
from runs.models import Agent

# Other pages have these addresses, so an agent of such a name is reached with a slash at the end.
RESERVED = ("new", "external")


def agent_address(name: str) -> str:
    return f"/agents/{name}/" if name in RESERVED else f"/agents/{name}"


def agent_page(user: User, name: str, role: str, tab: str) -> tuple[Agent, dict[str, Any]]:
    """The agent, and what the heading of each of its pages needs."""
    agent = access.one(access.agents(user).select_related("definition", "owner"), name=name)
    roles = access.require(user, agent, role)
    parts = ["policy", "access", "tokens"] if "admin" in roles else ["policy"]
    addresses = {"about": agent_address(name)} | {part: f"/agents/{name}/{part}" for part in parts}
    tabs = [(part.capitalize(), address, part == tab) for part, address in addresses.items()]
    return agent, {"agent": agent, "roles": roles, "tab": tab, "tabs": tabs}
