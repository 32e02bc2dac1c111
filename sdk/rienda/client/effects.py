"""Taking one effect as far as it can go now. The tool runs only after Rienda has answered a start with yes."""

import threading
import time
import uuid
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from rienda import failures
from rienda.client.calls import LocalCall, beating
from rienda.client.transport import Json, plain
from rienda.errors import Denied, InvalidArguments, NotApplied, Refused, ToolFailed, Waiting
from rienda.findings import Absent, CannotTell, Differs, Found
from rienda.money import spelt
from rienda.tools import Tool

if TYPE_CHECKING:
    from rienda.client.runs import Client

# Set for a thread whose async caller may be cancelled. Once it is, nothing more may start.
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_TURNS = 10


class Driver:
    def __init__(self, client: "Client", run_id: int, tool: Tool) -> None:
        self.transport, self.connections, self.unsent = client.transport, client.connections, client.unsent
        self.run_id, self.tool = run_id, tool
        self.effect: Json = {}

    def prepare(self, name: str, arguments: dict[str, Any]) -> None:
        """Returns if the effect may start or has succeeded. Otherwise it raises what the agent should be told."""
        try:
            self._propose(name, arguments)
        except InvalidArguments as error:
            raise ToolFailed("invalid_input", str(error)) from None
        except Refused as refusal:
            if refusal.status in (413, 422):
                raise ToolFailed("invalid_input", str(refusal)) from None
            if refusal.advice != "wait":
                raise
            raise Waiting(refusal.code, str(refusal), "owner", f"{self.transport.url}/runs/{self.run_id}") from None
        self._settle()

    def carry_out(self) -> Any:
        """After `prepare`. The result is always the stored one, so that a first call and a replay give the same."""
        for _ in range(_TURNS):
            if self.effect["advice"] == "done":
                return self.effect["result"]
            if started := self._start():
                self.unsent[started["id"]] = self._perform(started)
            else:
                self.effect = self.transport.get(f"/effects/{self.effect['id']}")
            self._settle()
        raise self._waiting()

    def _propose(self, name: str, arguments: dict[str, Any]) -> None:
        tool, call = self.tool, LocalCall(self.connections)
        validated = tool.parameters.validate(arguments)
        if call.redact(validated) != validated:
            raise InvalidArguments(
                "The arguments contain a connection's secret. A tool gets those from call.connection()."
            )
        body = {"name": name, "tool": tool.name, "arguments": validated, "reported": self._facts(call, validated)}
        if (asked := plain(arguments)) != validated:
            body["asked"] = asked
        # A replay must not meet the hooks: a check would refuse what has been done already.
        if tool.hooks.keys() & {"check", "observe", "describe"} and self._is_new(name):
            body |= self._look(call, validated)
            if "describe" in tool.hooks:
                body["why"] = tool.ask("describe", validated, call=call)
        body["why"] = call.redact(plain(str(tool.why or body.get("why") or "")))
        self.effect = self.transport.post(f"/runs/{self.run_id}/effects", body)

    def _is_new(self, name: str) -> bool:
        return not self.transport.get(f"/runs/{self.run_id}/effects", name=name)["items"]

    def _facts(self, call: LocalCall, arguments: dict[str, Any]) -> Json:
        """What the tool works out with a function, which the server does not have."""
        tool, facts = self.tool, dict[str, Any]()
        if callable(tool.declared.get("resource")):
            facts["resource"] = tool.resources(call, arguments)
        if callable(tool.declared.get("amount")) and (amount := tool.amount(call, arguments)) is not None:
            facts["amount"] = spelt(amount)
        if callable(tool.declared.get("currency")):
            facts["currency"] = tool.currency(call, arguments)
        return facts

    def _look(self, call: LocalCall, arguments: dict[str, Any]) -> Json:
        if objection := self.tool.objection(call, arguments):
            raise Denied(call.redact(plain(objection)))
        if "observe" not in self.tool.hooks:
            return {}
        return {"observed": call.redact(plain(self.tool.ask("observe", arguments, call=call)))}

    def _settle(self) -> None:
        if report := self.unsent.get(self.effect["id"]):
            self.effect = self._post("finish", report)
            self.unsent.pop(self.effect["id"], None)
        if self.effect["state"] in ("started", "uncertain") and self.effect["advice"] != "start":
            self._reconcile()
        effect = self.effect
        if effect["advice"] in ("start", "done"):
            return
        if effect["state"] == "failed":
            raise ToolFailed(effect["error"]["cause"], effect["error"]["message"])
        if effect["advice"] == "stop":
            run = self.transport.get(f"/runs/{self.run_id}")
            if effect["state"] != "denied" and (run["finished_at"] or run["state"] == "cancelling"):
                raise Refused({"status": 409, "code": "run_ended", "detail": f"The run is already {run['state']}."})
            raise Denied(effect["error"]["reason"])
        raise self._waiting()

    def _reconcile(self) -> None:
        effect, call = self.effect, LocalCall(self.connections, self.effect)
        asked = effect["advice"] == "look"
        finding: Any = CannotTell(f"{self.tool.name} has no look-up.")
        if "reconcile" in self.tool.hooks:
            try:
                finding = self.tool.ask("reconcile", effect["arguments"], call=call)
            except Exception as error:
                finding = CannotTell(failures.describe(error))
        elif not asked:
            return
        if isinstance(finding, Found):
            said = {"finding": "found", "result": finding.result}
        elif effect["state"] == "started":
            return  # Whoever started it may still be sending it.
        elif isinstance(finding, Absent):
            said = {"finding": "absent"}
        elif isinstance(finding, Differs):
            said = {"finding": "differs", "observed": finding.observed}
        else:
            why = finding.why if isinstance(finding, CannotTell) else f"It returned {type(finding).__name__}."
            said = {"finding": "cannot_tell", "message": why}
        about = {"attempt": effect["attempt"], "began": effect["as_of"]}
        self.effect = self._post("finding", {key: _told(call, key, value) for key, value in said.items()} | about)

    def _start(self) -> Json | None:
        effect = self.effect
        body: Json = {"start_id": uuid.uuid4().hex}
        # Sending again repeats what was authorised, and the first attempt may have changed what there is to see.
        if effect["state"] == "proposed":
            try:
                seen = self._look(LocalCall(self.connections, effect), effect["arguments"])
            except Denied as objection:
                self._post("withdraw", {"reason": objection.reason})
                return None
            body |= seen | ({"turns": effect["turns"]} if seen else {})
        if (caller := abandoned.get()) is not None and caller.is_set():
            raise self._waiting()
        try:
            while True:
                asked = time.time()  # The wall clock, since it also counts the time that a machine was asleep.
                started = self._post("start", body)
                # An answer that was long on its way may be about an attempt that has been given up since.
                if time.time() - asked < max(started["silence_seconds"] / 2, 1):
                    return started
        except Refused as refusal:
            if refusal.status != 409:
                raise
            return None

    def _perform(self, started: Json) -> Json:
        tool, call = self.tool, LocalCall(self.connections, started)
        try:
            try:
                tool.parameters.revive(started["arguments"])
            except InvalidArguments as error:
                raise NotApplied("invalid_input", f"The approved arguments do not fit the tool. {error}") from None
            with beating(self.transport, started, call, tool.handling.timeout):
                said = {"outcome": "applied", "result": tool.perform(call, started["arguments"])}
        except Exception as error:
            failure = failures.classify(error, tool.not_applied)
            said = {"outcome": "not_applied" if failure.certain else "uncertain", "cause": failure.cause}
            said |= {
                "message": failure.message[:20_000],
                "retry_after": failure.retry_after and min(failure.retry_after, 86400),
            }
        return {key: _told(call, key, value) for key, value in said.items()} | call.spent | {"attempt": call.attempt}

    def _post(self, verb: str, body: Json) -> Json:
        path = f"/effects/{self.effect['id']}/{verb}"
        try:
            return self.transport.post(path, body)
        except Refused as refusal:
            # That it happened must be recorded, even if what it returned cannot be.
            if refusal.status not in (400, 413) or "result" not in body:
                raise
            return self.transport.post(path, body | {"result": f"The result could not be stored. {refusal}"})

    def _waiting(self) -> Waiting:
        effect = self.effect
        unreported = {"code": "in_flight", "detail": f"Not reported on yet: {effect['headline']}.", "who": "nobody"}
        reason = effect["reason"] or unreported
        page = f"approvals/{reason['approval']}" if "approval" in reason else f"runs/{self.run_id}"
        return Waiting(reason["code"], reason["detail"], reason["who"], f"{self.transport.url}/{page}", effect["id"])


def _told(call: LocalCall, key: str, value: Any) -> Any:
    return call.redact(plain(value)) if key in ("result", "observed", "message") else value
