"""The client, and a run as its external agent holds it."""

import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import quote

from rienda import values
from rienda.client.effects import Driver
from rienda.client.transport import Json, Transport, plain
from rienda.errors import Refused, Waiting
from rienda.protocols import Connection
from rienda.tools import Tool


class Client:
    """`url` and `token` default to RIENDA_URL and RIENDA_TOKEN. A request is retried for `retry_seconds`, and then
    raises `Unreachable`. `connections` are what tools get from `call.connection()`."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        connections: Iterable[Connection] = (),
        retry_seconds: float = 60,
        poll_seconds: float = 1,
    ) -> None:
        self.transport = Transport(url, token, retry_seconds)
        self.connections = {connection.name: connection for connection in connections}
        self.poll_seconds = poll_seconds
        # Outcomes that Rienda has not acknowledged, by effect. Making the call again sends them.
        self.unsent: dict[int, Json] = {}

    def register(
        self,
        name: str,
        tools: Iterable[Tool | Json],
        *,
        owner: str | None = None,
        description: str = "",
        unlisted: bool = True,
    ) -> Json:
        """With an admin's token. A tool is a `@tool`, or a dictionary such as {"name": "search", "risk": "read"}."""
        specs = [_registration(each) if isinstance(each, Tool) else each for each in tools]
        body = {"tools": specs, "owner": owner, "description": description, "unlisted": unlisted}
        return self.transport.send("PUT", f"/agents/{quote(name, safe='')}", plain(body))

    def start(self, agent: str, objective: str = "", *, key: str | None = None, **contract: Any) -> "ExternalRun":
        """The same `key` gives the same run, so a program that is started again finds its run again."""
        body = {"agent": agent, "objective": objective, "key": key or uuid.uuid4().hex} | contract
        return ExternalRun(self, self.transport.post("/runs", values.plain(values.encode(body))))

    def run(self, id: int) -> "ExternalRun":
        """A run that has been started already, perhaps by its owner."""
        return ExternalRun(self, self.transport.get(f"/runs/{int(id)}"))

    def close(self) -> None:
        self.transport.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ExternalRun:
    """Calls are matched by name, as in a hosted run: a name with a stored outcome returns it at once."""

    def __init__(self, client: Client, state: Json) -> None:
        self.client, self._transport = client, client.transport
        self.id: int = state["id"]
        self.agent: str = state["agent"]
        self.objective: str = state["objective"]
        self.input: Json = state["input"]
        self.url = f"{self._transport.url}/runs/{self.id}"
        # Of each call that was told to wait, its effect as it stood then.
        self._waiting: dict[str, Json] = {}

    def call(self, name: str, tool: Tool, /, **arguments: Any) -> Any:
        """Call a tool, waiting for as long as authority takes. Raises `Denied` or `ToolFailed`."""
        while True:
            try:
                return self.try_call(name, tool, **arguments)
            except Waiting:
                self.wait(name)

    def try_call(self, name: str, tool: Tool, /, **arguments: Any) -> Any:
        """The same, but it raises `Waiting` rather than wait."""
        with self._driving(name, tool) as driver:
            driver.prepare(name, arguments)
            return driver.carry_out()

    def propose(self, name: str, tool: Tool, /, **arguments: Any) -> "Proposal":
        """Ask for authority now, so that reviewers see it, and execute nothing until `.result()`."""
        try:
            with self._driving(name, tool) as driver:
                driver.prepare(name, arguments)
        except Waiting as waiting:
            return Proposal(self, name, tool, arguments, waiting)
        return Proposal(self, name, tool, arguments, None)

    def wait(self, *names: str, timeout: float | None = None) -> bool:
        """Until one of these calls, or of all that were told to wait, is worth making again. False after `timeout`."""
        end = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            time.sleep(max(min(self.client.poll_seconds, end - time.monotonic()), 0))
            if self.moved(*names):
                return True
            if time.monotonic() >= end:
                return False

    def moved(self, *names: str) -> bool:
        """What `wait` waits for, asked once."""
        watched = {name: effect for name, effect in self._waiting.copy().items() if not names or name in names}
        for name, was in watched.items():
            now = was and self._transport.get(f"/effects/{was['id']}")
            if not now or now["advice"] != "wait" or now["state"] != was["state"]:
                self._waiting.pop(name, None)
                return True
        return not watched

    def checkpoint(
        self,
        name: str,
        summary: str,
        *,
        evidence: Iterable[str] = (),
        decisions: Iterable[str] = (),
        blockers: Iterable[str] = (),
        next: str = "",
    ) -> None:
        """State progress. `evidence` holds names of calls, or facts in your own words."""
        lists = {"evidence": evidence, "decisions": decisions, "blockers": blockers}
        body: Json = {key: [given] if isinstance(given, str) else list(given) for key, given in lists.items()}
        self._post("checkpoints", plain(body | {"name": name, "summary": summary, "next": next}))

    def complete(self, result: Any = None) -> Json:
        """Gives the run: completed, or waiting for its owner to accept the outcome. It waits while a pause lasts."""
        while True:
            try:
                return self._post("complete", {"result": plain(result)})
            except Refused as refusal:
                if refusal.code != "paused":
                    raise
                time.sleep(self.client.poll_seconds)

    def give_up(self, reason: str = "") -> Json:
        return self._post("give_up", {"reason": plain(reason)})

    def heartbeat(self) -> Json:
        """Tell Rienda that the agent is still at work. Gives the run as it stands."""
        return self._post("heartbeat", {})

    def _post(self, verb: str, body: Json) -> Json:
        return self._transport.post(f"/runs/{self.id}/{verb}", body)

    @contextmanager
    def _driving(self, name: str, tool: Tool) -> Iterator[Driver]:
        driver = Driver(self.client, self.id, tool)
        self._waiting.pop(name, None)
        try:
            yield driver
        except Waiting:
            self._waiting[name] = driver.effect
            raise


class Proposal:
    """`waiting` says why it could not have started when it was proposed, or is None."""

    def __init__(self, run: ExternalRun, name: str, tool: Tool, arguments: Json, waiting: Waiting | None) -> None:
        self._run, self._name, self._tool, self._arguments = run, name, tool, arguments
        self.waiting = waiting

    def result(self) -> Any:
        return self._run.call(self._name, self._tool, **self._arguments)


def _registration(tool: Tool) -> Json:
    facts = {fact: tool.declared[fact] for fact in ("resource", "amount", "currency") if fact in tool.declared}
    return (
        {"name": tool.name, "description": tool.description, "schema": tool.schema}
        | tool.handling.model_dump(mode="json", exclude={"connections"})
        | {fact: declared for fact, declared in facts.items() if not callable(declared)}
        | {"reported": [fact for fact, declared in facts.items() if callable(declared)]}
        | {"reconcile": "reconcile" in tool.hooks}
    )
