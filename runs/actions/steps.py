"""Storing the outcomes of named calls that are not effects."""

from collections.abc import Collection
from typing import Any

import rienda
from rienda import canonical
from runs.actions import checkpoints, ledger
from runs.actors import Actor
from runs.changes import Change, acting_on, update
from runs.connections import holds_secret
from runs.models import Artifact, Effect, Step
from runs.notes import for_record
from runs.refusals import Conflict, Invalid, words

_COUNTED = ("step", "read")


def record(
    change: Change,
    step: Step,
    *,
    old: Step | None = None,
    replayed: Collection[str] = (),
    spent: ledger.Spent | None = None,
    seconds: float = 0,
) -> None:
    """Store `step` in place of `old`. `replayed` names the calls that came before it in this pass."""
    run = change.run
    about: dict[str, Any] = {"name": step.name, "type": step.kind} | ({"tool": step.tool} if step.tool else {})
    if old is not None and old.state in ("waiting", "stuck"):
        Step.objects.filter(run=run, name=old.name, superseded=False).delete()
    elif old is not None:
        about["changed"] = sorted(
            key for key in old.inputs | step.inputs if old.inputs.get(key) != step.inputs.get(key)
        )
        supersede(change, old, replayed)
    if step.error:
        about["cause"] = step.error.get("cause", "exception")
    retrying = step.state == "waiting" and step.kind in _COUNTED
    step.position = change.record("step.retrying" if retrying else f"step.{step.state}", **about)
    step.run_id, step.created_at = run.pk, change.now
    step.effects_before, step.fingerprint_position = run.effects_started, step.position
    change.add(step)
    ledger.settle(change, ledger.CALL, step.name, spent, used=step.state in ("done", "failed"))
    run.crashes, run.activity = 0, ""
    if step.state in ("done", "failed"):
        run.spent_steps += step.kind in _COUNTED
        run.failures += step.state == "failed"
        run.denials += bool(step.error and step.error.get("cause") == "denied")
        checkpoints.count_work(change, seconds)


def supersede(change: Change, step: Step, replayed: Collection[str] = ()) -> None:
    """The step will run again. Effects that started after it stay done, and are kept until they are replayed."""
    Step.objects.filter(run=change.run, name=step.name, superseded=False).update(superseded=True)
    later = Effect.objects.filter(run=change.run, position__gt=step.position, attempt__gt=0, kept=False)
    kept = [pk for pk, name in later.exclude(state="failed").values_list("pk", "name") if name not in replayed]
    Effect.objects.filter(pk__in=kept).update(kept=True)


def refingerprint(change: Change, name: str, fingerprint: str, why: str) -> None:
    """Take the outside world as it is now for the one that a read stands for, keeping the read's result."""
    position = change.record("step.fingerprinted", name=name, why=why)
    steps = Step.objects.filter(run=change.run, name=name, superseded=False)
    steps.update(fingerprint=fingerprint, fingerprint_position=position, tries=0)


def recheck_failed(change: Change, step: Step, cause: str, *, again: bool) -> None:
    """A read could not be checked on resuming. Once a person is asked, the count starts afresh."""
    change.record("step.retrying" if again else "step.stuck", name=step.name, type="read", tool=step.tool, cause=cause)
    Step.objects.filter(run=change.run, name=step.name, superseded=False).update(tries=step.tries + 1 if again else 0)


def attach(change: Change, artifact: rienda.Artifact | None) -> None:
    """The run holds this file, whose content is stored already."""
    if artifact is None:
        return
    held = Artifact.objects.filter(run=change.run, sha256=artifact.sha256).first()
    if held is None:
        position = change.record("artifact.kept", name=artifact.name, sha256=artifact.sha256, size=artifact.size)
        Artifact.objects.create(run=change.run, position=position, created_at=change.now, **artifact.model_dump())
    else:
        update(held, superseded=False)


def answer(run_id: int, text: str, *, actor: Actor, name: str | None = None, reason: str = "") -> None:
    """`name` is the question's, so that an answer typed for one cannot be taken for the next."""
    with acting_on(run_id, actor, "owner") as change:
        change.require_live()
        asked = Step.objects.filter(run_id=run_id, kind="ask", state="waiting", superseded=False)
        question = asked.order_by("position").last()
        if question is None or name not in (None, question.name):
            raise Conflict("no_question", "The run is not waiting for this answer any more.")
        text = words(text, "answer", required=True)
        if holds_secret(text):
            said = "The answer contains a connection's secret. Tools get those from the connection."
            raise Invalid("invalid_input", said, "answer")
        choices = question.arguments["choices"]
        if choices:
            chosen = next((choice for choice in choices if choice.strip() == text), None)
            if chosen is None:
                raise Invalid("invalid_input", f"The answer must be one of: {', '.join(choices)}.", "answer")
            text = chosen
        update(question, state="done", stored_result=text, result_digest=canonical.digest(text))
        change.record(
            "question.answered", name=question.name, digest=question.result_digest, reason=for_record(reason, "reason")
        )
        change.carry_on()
