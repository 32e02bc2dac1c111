"""Statements of progress, how often they are due, and what happens when they stop coming."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field

import rienda
from rienda import canonical
from rienda.contracts import Closed
from runs import limits, payloads
from runs.actions import ledger, pausing
from runs.changes import Change
from runs.models import Checkpoint, Effect, Evidence, Step
from runs.reasons import Wait

STALLS = 2
Lines = Annotated[list[str], Field(max_length=1000)]


class Statement(Closed):
    name: Annotated[str, Field(min_length=1, max_length=limits.MAX_NAME)]
    summary: str
    evidence: Annotated[list[str | rienda.Artifact], Field(max_length=10_000)] = []
    decisions: Lines = []
    blockers: Lines = []
    depends_on: Lines = []
    next: str = ""

    @property
    def digest(self) -> str:
        return canonical.digest(payloads.plain(self))


def record(change: Change, statement: Statement, *, trust_text: bool = False) -> Checkpoint:
    """`trust_text` is for agents whose reads Rienda never sees: evidence in their own words counts if it is new."""
    run = change.run
    replaced = run.checkpoints.filter(name=statement.name, superseded=False).update(superseded=True)
    evidence = _weigh(change, statement.evidence, trust_text)
    material = run.effects_since_checkpoint > 0 or any(item["new"] for item in evidence)
    checkpoint = Checkpoint.objects.create(
        run=run,
        name=statement.name,
        position=change.record("checkpoint.recorded", name=statement.name, material=material),
        digest=statement.digest,
        summary=payloads.sentence(statement.summary),
        evidence=evidence,
        decisions=[payloads.sentence(line) for line in statement.decisions],
        blockers=[payloads.sentence(line) for line in statement.blockers],
        depends_on=statement.depends_on,
        next=payloads.sentence(statement.next),
        spend=ledger.summary(run),
        material=material,
        created_at=change.now,
    )
    run.effects_since_checkpoint = 0
    restart_cadence(change)
    if material:
        run.stalls = 0
        note_progress(change)
    elif not replaced:
        _stall(change)
    return checkpoint


def note_progress(change: Change) -> None:
    change.run.progress_count += 1
    change.run.progress_at = change.now


def count_work(change: Change, seconds: float) -> None:
    """One more call was made, after this much working time."""
    run = change.run
    run.steps_since_checkpoint += 1
    run.seconds_since_checkpoint += seconds
    stop = run.contract.stop
    if (
        run.steps_since_checkpoint > stop.checkpoint_steps
        or run.seconds_since_checkpoint > stop.checkpoint_minutes * 60
    ):
        change.record(
            "checkpoint.missed", steps=run.steps_since_checkpoint, seconds=round(run.seconds_since_checkpoint)
        )
        restart_cadence(change)
        _stall(change)


def restart_cadence(change: Change) -> None:
    change.run.steps_since_checkpoint, change.run.seconds_since_checkpoint = 0, 0.0


def _stall(change: Change) -> None:
    run = change.run
    run.stalls += 1
    if run.stalls < STALLS or not run.may_work:
        return
    detail = f"{run.stalls} checkpoints in a row were missed or showed no progress."
    response = run.contract.stop.on_stall
    change.record("run.stalled", response=response, checkpoints=run.stalls)
    if response == "slow":
        run.slowed_until = change.now + timedelta(minutes=min(2 ** min(run.stalls - STALLS, 6), 60))
    elif response == "pause":
        pausing.suspend(change, detail)
    else:
        change.stop(Wait("no_progress", detail))


def _weigh(change: Change, cited: list[str | rienda.Artifact], trust_text: bool) -> list[dict[str, Any]]:
    """Each piece of evidence, with what it names and whether this run has shown its content before."""
    run = change.run
    names = [payloads.sentence(item) for item in cited if isinstance(item, str)]
    known: dict[str, tuple[str, Any, str]] = {}
    for step in Step.objects.filter(run=run, name__in=names, superseded=False):
        if step.kind == "artifact" and step.state == "done":
            known[step.name] = ("artifact", step.result["sha256"], step.result["sha256"])
        else:
            # The clock and a timer give something new each time, and prove nothing.
            known[step.name] = ("step", step.pk, "" if step.kind in ("now", "sleep") else step.result_digest)
    for pk, name, key, state in Effect.objects.filter(run=run, name__in=names).values_list(
        "pk", "name", "key", "state"
    ):
        known[name] = ("effect", pk, key if state == "succeeded" else "")
    pieces = []
    for item in cited:
        if isinstance(item, str):
            name = payloads.sentence(item)
            pieces.append((name, *known.get(name, ("text", None, canonical.digest(name) if trust_text else ""))))
        else:
            held = run.artifacts.filter(sha256=item.sha256).exists()
            pieces.append((payloads.sentence(item.name), "artifact", item.sha256, item.sha256 if held else ""))
    digests = {digest for *_, digest in pieces if digest}
    new = digests - set(Evidence.objects.filter(run=run, digest__in=digests).values_list("digest", flat=True))
    Evidence.objects.bulk_create([Evidence(run=run, digest=digest) for digest in new])
    return [{"name": name, "kind": kind, "id": id, "new": digest in new} for name, kind, id, digest in pieces]
