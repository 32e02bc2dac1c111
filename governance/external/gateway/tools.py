"""The tools that an MCP client sees for one run, and what calling each does."""

import threading
from dataclasses import replace
from time import monotonic, sleep
from typing import Any

from pydantic import Field, StrictInt

from governance import config
from governance.external.actions import progress
from governance.external.gateway import actions, outcomes
from governance.external.gateway.agent import CHECKPOINT, FINISH, OUTCOME, REPEAT
from governance.external.gateway.outcomes import Outcome
from governance.external.models import GatewayCall
from rienda import canonical
from rienda.contracts import Closed
from runs.actions import checkpoints
from runs.actors import Actor
from runs.models import Run
from runs.refusals import Invalid, Refusal, shaped, storable

# Some clients give up after five seconds.
PATIENCE_SECONDS = 3.0
# Waiting holds one of the web server's threads, so only some of them may.
_waiting = threading.Semaphore(max(config.current().web_threads // 2, 1))


class Numbered(Closed):
    call: StrictInt = Field(description="The number that an earlier answer gave.")


class Progress(Closed):
    summary: str = Field(description="What is done so far.")
    evidence: list[str] = Field([], description="Calls that show it, such as call:3.")
    next: str = Field("", description="What you will do next.")


class Ending(Closed):
    summary: str = Field(description="What was done, for the run's owner.")


_OWN: dict[str, tuple[type[Closed], str]] = {
    OUTCOME: (Numbered, "Get the outcome of a call that was pending or not finished. It changes nothing."),
    REPEAT: (
        Numbered,
        "Make a finished call once more, on purpose. Sending the same call again only gets its outcome.",
    ),
    CHECKPOINT: (Progress, "Tell the run's owner how far the work is."),
    FINISH: (Ending, "End the run when its objective is met. Calls that still wait for approval are withdrawn."),
}


def instructions(run: Run) -> str:
    contract = run.contract
    parts = {
        "Objective": contract.objective,
        "Input": canonical.text(contract.input) if contract.input else "",
        "Expected outcome": contract.expected_outcome,
    }
    rules = (
        "People oversee these tools through Rienda. A call that needs a person answers that it is pending: "
        f"tell your user, and get its outcome later with {OUTCOME}. When the work is done, call {FINISH}."
    )
    return "\n".join([rules, *(f"{label}: {text}" for label, text in parts.items() if text)])


def listed(run: Run) -> list[dict[str, Any]]:
    specs = run.definition.spec["tools"]
    found = [
        (name, specs[name]["description"], specs[name]["schema"], specs[name]["risk"] == "read")
        for name in run.contract.tools
    ]
    found += [(name, about, shape.model_json_schema(), name == OUTCOME) for name, (shape, about) in _OWN.items()]
    return [
        {
            "name": name,
            "description": about,
            "inputSchema": schema | {"type": "object"},
            "annotations": {"readOnlyHint": reads},
        }
        for name, about, schema, reads in found
    ]


def call(run: Run, name: str, arguments: dict[str, Any], *, actor: Actor) -> dict[str, Any]:
    """The result of `tools/call`. Whatever is not done is an error, so that no client takes it for success."""
    try:
        storable([name, arguments], "call")
        outcome, notes = _call(run, name, arguments, actor)
    except Refusal as refusal:
        outcome, notes = Outcome("refused", str(refusal), {"code": refusal.code}), []
    return {
        "content": [{"type": "text", "text": text} for text in (outcome.text, *notes)],
        "structuredContent": {"status": outcome.status} | outcome.facts | _said(outcome, notes),
        "isError": outcome.status != "done",
    }


def _said(outcome: Outcome, notes: list[str]) -> dict[str, str]:
    """Some clients show a model only the structured content."""
    message = " ".join(notes if "result" in outcome.facts else [outcome.text, *notes])
    return {"message": message} if message else {}


def _call(run: Run, name: str, arguments: dict[str, Any], actor: Actor) -> tuple[Outcome, list[str]]:
    if name == CHECKPOINT:
        said = dict(shaped(Progress, arguments))
        statement = shaped(checkpoints.Statement, said | {"name": f"checkpoint:{canonical.digest(said)[:8]}"})
        progress.checkpoint(run.pk, statement, actor=actor)
        return Outcome("done", "The checkpoint is recorded."), []
    if name == OUTCOME:
        progress.heartbeat(run.pk, actor=actor)
        return _await(actions.numbered(run, shaped(Numbered, arguments).call)), []
    if name == REPEAT:
        made, new = actions.repeat(run.pk, shaped(Numbered, arguments).call, actor=actor)
    elif name == FINISH:
        made, new = actions.ask(run.pk, name, arguments, Ending.model_json_schema(), actor=actor)
    elif name in run.contract.tools:
        made, new = actions.ask(run.pk, name, arguments, run.definition.spec["tools"][name]["schema"], actor=actor)
    else:
        raise Invalid("unknown_tool", f"The contract does not include the tool {name[:110]}.")
    outcome = _await(made)
    if new or not outcome.final or outcome.is_read or name == FINISH:
        return outcome, []
    again = f'To make it once more on purpose, call {REPEAT} with {{"call": {made.number}}}.'
    return outcome, [f"This is the outcome of the same call, made earlier. Nothing was sent again. {again}"]


def _await(made: GatewayCall) -> Outcome:
    outcome = outcomes.of(made)
    if outcome.status == "working" and _waiting.acquire(blocking=False):
        try:
            end, pause = monotonic() + PATIENCE_SECONDS, 0.02
            while outcome.status == "working" and monotonic() < end:
                sleep(pause)
                outcome, pause = outcomes.of(made), min(pause * 1.5, 0.25)
        finally:
            _waiting.release()
    if outcome.is_read:
        actions.note_answered(made)
    return replace(outcome, facts={"call": made.number} | outcome.facts)
