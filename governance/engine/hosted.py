"""The `Run` that a hosted agent receives."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import pydantic
from django.db import connection

import rienda
from governance.engine import calls, statements, steps, waiting
from governance.engine.replay import Outcome, Replay, Unwind
from rienda.failures import describe
from rienda.loop import resolve
from rienda.parameters import explain
from rienda.protocols import Cost
from runs import limits, payloads, registry, rows, workdirs
from runs.actions import checkpoints
from runs.actions import steps as stored_steps
from runs.actions.claims import DATABASE_AWAY, ClaimLost
from runs.artifacts import StoreUnavailable
from runs.calls import Tab, checked_spend
from runs.changes import Change
from runs.connections import MissingConnection
from runs.models import Effect, Step
from runs.reasons import CODES, Wait

log = logging.getLogger(__name__)


def wait_for(error: BaseException) -> Wait:
    """The block that follows from an exception which the agent did not, or may not, handle."""
    if isinstance(error, StoreUnavailable):
        detail = f"{payloads.sentence(error, 1000)} Nothing is lost. Resume once the store works again."
        return Wait("missing_data", detail, about={"actions": ["resume", "fail"]})
    if isinstance(error, rienda.ArtifactDamaged | MissingConnection):
        return Wait("missing_data", payloads.sentence(error, 1000))
    if isinstance(error, rienda.Blocked) and error.code in CODES and CODES[error.code].state == "blocked":
        return Wait(
            error.code, payloads.sentence(error.detail, 1000), about={"actions": ["resume", "amend", "rewind", "fail"]}
        )
    what = describe(error)
    if isinstance(error, rienda.Blocked):
        what = f"The agent blocked with the unknown code {error.code!r}: {error.detail}"
    place = registry.place(error)
    # Resuming runs the step again, or it would only raise the same exception from the record.
    redo = {"redo": step} if (step := _failed_step(error)) else {}
    return Wait("agent_error", payloads.sentence(what, 2000) + (f" ({place})" if place else ""), about=redo)


def _failed_step(error: BaseException | None) -> str | None:
    for _ in range(20):
        if error is None or "__step__" in vars(error):
            break
        error = error.__cause__ or error.__context__
    return vars(error).get("__step__") if error else None


class Handle:
    def __init__(self, run: "HostedRun", name: str, work: Callable[[], Outcome | Wait]) -> None:
        self._run, self._name, self._work = run, name, work
        self._known = run.guarded(work)
        if isinstance(self._known, Wait):
            run.replay.waits[name] = self._known
        self._version = run.replay.run.version

    def result(self) -> Any:
        # Other calls have been made since, and may have freed it.
        if isinstance(self._known, Wait) and self._run.replay.run.version != self._version:
            self._run.replay.waits.pop(self._name)
            self._known = self._run.guarded(self._work)
        return self._run.settle(self._known)


class HostedRun:
    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        # Once set, an agent that swallowed it meets it again at every call.
        self.stopped: BaseException | None = None
        self._tab: Tab | None = None
        self._checkpoints: set[str] = set()

    @property
    def id(self) -> str:
        return str(self.replay.run_id)

    @property
    def contract(self) -> rienda.Contract:
        return self.replay.run.contract.model_copy(deep=True)

    @property
    def workdir(self) -> Path:
        def mark(change: Change) -> None:
            change.run.has_workdir = True

        folder = workdirs.path(self.replay.run.uid)
        folder.mkdir(parents=True, exist_ok=True)
        if not self.replay.run.has_workdir:
            self.guarded(lambda: self.replay.write(mark))
        return folder

    def step(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        def work() -> Outcome | Wait:
            if isinstance(function, rienda.Tool):
                raise rienda.DefinitionError(
                    f"{function.name} is a tool, and a step would run it ungoverned. Use run.call."
                )
            inputs = steps.digests({str(number): value for number, value in enumerate(args, 1)} | kwargs)
            self._tab = Tab()
            try:
                draft = rows.new(Step, name=name, kind="step", inputs=inputs)
                return steps.run_step(self.replay, draft, partial(self._in_step, function, args, kwargs), self._tab)
            finally:
                self._tab = None

        return self._named(name, work)

    def call(self, name: str, tool: rienda.Tool, /, **arguments: Any) -> Any:
        return self.propose(name, tool, **arguments).result()

    def propose(self, name: str, tool: rienda.Tool, /, **arguments: Any) -> Handle:
        self.guarded(lambda: self._enter(name, self.replay.named))
        return Handle(self, name, lambda: calls.call(self.replay, name, tool, arguments))

    def checkpoint(
        self,
        name: str,
        summary: str,
        *,
        evidence: Iterable[str | rienda.Artifact] = (),
        decisions: Iterable[str] = (),
        blockers: Iterable[str] = (),
        depends_on: Iterable[str] = (),
        next: str = "",
    ) -> None:
        def work() -> Outcome | Wait:
            self._enter(name, self._checkpoints)
            lists = {"evidence": evidence, "decisions": decisions, "blockers": blockers, "depends_on": depends_on}
            fields = {
                key: [given] if isinstance(given, str | rienda.Artifact) else list(given or ())
                for key, given in lists.items()
            }
            for key in ("decisions", "blockers"):
                fields[key] = [payloads.sentence(line) for line in fields[key]]
            try:
                words = {"name": name, "summary": payloads.sentence(summary), "next": payloads.sentence(next or "")}
                statement = checkpoints.Statement.model_validate(words | fields)
            except pydantic.ValidationError as error:
                raise rienda.DefinitionError(f"The checkpoint {name}: {explain(error)}") from None
            return statements.checkpoint(self.replay, statement)

        self.settle(self.guarded(work))

    def artifact(
        self, name: str, data_or_path: bytes | str | Path, *, media_type: str | None = None
    ) -> rienda.Artifact:
        if self._tab is None:
            made: rienda.Artifact = self._named(
                name, lambda: statements.artifact(self.replay, name, data_or_path, media_type)
            )
            return made
        # Inside a step it is part of that step's work, and is replayed with its result.
        limits.check_name(name)
        try:
            made = statements.put(name, data_or_path, media_type)
        except StoreUnavailable as error:
            self.stop(Unwind(wait_for(error)))
        self.guarded(lambda: self.replay.write(lambda change: stored_steps.attach(change, made)))
        return made

    def now(self, name: str) -> datetime:
        moment: datetime = self._named(name, lambda: waiting.now(self.replay, name))
        return moment

    def sleep(self, name: str, *, seconds: float | None = None, until: datetime | None = None) -> None:
        self._named(name, lambda: waiting.sleep(self.replay, name, seconds, until))

    def ask(self, name: str, question: str, *, choices: Sequence[str] | None = None) -> str:
        answer: str = self._named(name, lambda: waiting.ask(self.replay, name, question, choices))
        return answer

    def reserve(self, cost: Cost = 0, tokens: int = 0) -> None:
        self._step_tab("reserve")
        amounts = checked_spend(cost, tokens)
        if wait := self.guarded(lambda: steps.reserve(self.replay, *amounts)):
            self.stop(Unwind(wait))

    def spend(self, cost: Cost = 0, tokens: int = 0) -> None:
        self._step_tab("spend").spend(cost, tokens)

    def connection(self, name: str) -> rienda.Connection:
        return self.replay.connections.get(name)

    def effect(self, name: str) -> rienda.EffectRecord | None:
        effect = self.replay.effects.get(name)
        return _record(effect) if effect else None

    def kept(self) -> list[rienda.EffectRecord]:
        kept = Effect.objects.filter(run_id=self.replay.run_id, kept=True).order_by("position")
        return [_record(effect) for effect in self.guarded(lambda: list(kept))]

    def rewinds(self) -> list[str]:
        if not self.replay.run.generation:
            return []
        events = self.replay.run.events.filter(kind="run.rewound").order_by("number")
        return [event.data["reason"] for event in self.guarded(lambda: list(events))]

    # What follows is for the engine.

    def guarded(self, work: Callable[[], Any]) -> Any:
        """Do the engine's part of a call. Whatever goes wrong there ends the pass: an agent may catch only outcomes."""
        if self.stopped is not None:
            raise self.stopped
        try:
            return work()
        except (Unwind, ClaimLost, rienda.GiveUp) as error:
            self.stop(error)
        except DATABASE_AWAY:
            connection.close()
            self.stop(Unwind())
        except Exception as error:
            if not isinstance(error, rienda.RiendaError | StoreUnavailable):
                log.exception("A call of run %s failed in the engine.", self.replay.run_id)
            self.stop(Unwind(wait_for(error)))

    def settle(self, known: Outcome | Wait) -> Any:
        if self.stopped is not None:
            raise self.stopped
        if isinstance(known, Wait):
            self.stop(Unwind(known))
        return known.get()

    def stop(self, error: BaseException) -> NoReturn:
        self.stopped = self.stopped or error
        raise self.stopped from None

    def _named(self, name: str, work: Callable[[], Outcome | Wait]) -> Any:
        self.guarded(lambda: self._enter(name, self.replay.named))
        return self.settle(self.guarded(work))

    def _enter(self, name: str, used: set[str]) -> None:
        limits.check_name(name)
        if self._tab is not None:
            raise rienda.DefinitionError(f"{name} is called inside a step, where a replay would never reach it.")
        if threading.get_ident() != self.replay.thread:
            raise rienda.DefinitionError(
                f"{name} is called from another thread. For calls side by side, use run.propose."
            )
        if name in used:
            raise rienda.DefinitionError(
                f"The name {name!r} is used twice. Each call of a run needs a name of its own."
            )
        used.add(name)

    def _in_step(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        try:
            return resolve(function(*args, **kwargs))
        finally:
            # A step that swallowed the end of the pass has not done its work.
            if self.stopped is not None:
                raise self.stopped

    def _step_tab(self, method: str) -> Tab:
        if self._tab is None:
            error = rienda.DefinitionError(f"run.{method} works only inside a step, or a replay would count it again.")
            self.stop(Unwind(wait_for(error)))
        return self._tab


def _record(effect: Effect) -> rienda.EffectRecord:
    return rienda.EffectRecord(effect.name, effect.tool, effect.state, effect.arguments, effect.result, effect.edited)
