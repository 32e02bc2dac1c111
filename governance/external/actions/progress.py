"""What an agent that runs elsewhere says about its run as a whole."""

from typing import Any

from approvals.actions import ending
from governance.external.actions.contact import hearing, own_run, require_begun
from runs import payloads
from runs.actions import checkpoints
from runs.actors import Actor
from runs.connections import learn_secrets
from runs.models import Checkpoint, Run
from runs.refusals import Conflict, Invalid


def heartbeat(run_id: int, *, actor: Actor) -> Run:
    with hearing(own_run(run_id, actor, "external", "gateway"), actor) as change:
        return change.run


def checkpoint(run_id: int, statement: checkpoints.Statement, *, actor: Actor) -> tuple[Checkpoint, bool]:
    """The checkpoint, and whether it is new. The same statement again is the same checkpoint."""
    run = own_run(run_id, actor, "external", "gateway")
    if statement.depends_on:
        raise Invalid(
            "invalid_input", "Rienda cannot read again for this agent, so it takes no depends_on.", "depends_on"
        )
    learn_secrets()
    with hearing(run, actor) as change:
        if same := run.checkpoints.filter(name=statement.name, digest=statement.digest, superseded=False).first():
            return same, False
        require_begun(change)
        return checkpoints.record(change, statement, trust_text=run.agent.kind == "external"), True


def complete(run_id: int, result: Any, *, actor: Actor) -> Run:
    """It has no verifier, so its owner accepts the outcome, unless policy lets it complete as unverified."""
    seen = own_run(run_id, actor, "external")
    learn_secrets()
    payload = payloads.whatever("result", result)
    with hearing(seen, actor) as change:
        run = change.run
        returned = run.events.filter(kind="run.returned").last()
        if returned is not None and returned.data["result"] == payload.digest:
            return run
        require_begun(change)
        if run.held:
            raise Conflict(run.reason_code or "paused", f"The run is {run.state}, until a person acts.", advice="wait")
        if unresolved := ending.unresolved(run):
            detail = f"Nobody knows yet how this ended: {unresolved[0].headline}."
            raise Conflict("effects_unresolved", detail, effects=[each.pk for each in unresolved], advice="wait")
        ending.conclude(change, payload, None)
    return run


def give_up(run_id: int, reason: str, *, actor: Actor) -> Run:
    seen = own_run(run_id, actor, "external", "gateway")
    learn_secrets()
    with hearing(seen, actor) as change:
        if (change.run.ending or {}).get("by") != str(actor):
            change.require_live()
            ending.end(change, "failed", payloads.sentence(reason, 2000) or "The agent gave up.")
    return change.run
