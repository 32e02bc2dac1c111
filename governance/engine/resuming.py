"""What is checked before a run goes on after a crash or a wait."""

from typing import Any

from governance.engine import dependencies
from governance.engine.replay import Replay, Unwind
from runs import artifacts, registry, rows, specs, workdirs
from runs.connections import MissingConnection
from runs.models import Artifact, Definition, Run
from runs.reasons import Wait


def incompatibility(run: Run, definition: Definition, code: registry.Loaded | None) -> Wait | None:
    if code is None:
        return Wait("quarantined", f"No running worker has the code of {run.agent.name}, version {definition.version}.")
    if code.digest == definition.digest:
        return None
    was, now = definition.spec, code.spec
    for what in ("version", "model"):
        if was[what] != now[what]:
            return Wait(
                "quarantined", f"The agent's {what} was {was[what] or 'none'} and is now {now[what] or 'none'}."
            )
    for name in run.contract.tools:
        if name not in now["tools"]:
            return Wait("quarantined", f"The agent no longer has the tool {name}.")
        if not specs.compatible(was["tools"][name]["schema"], now["tools"][name]["schema"]):
            return Wait(
                "quarantined", f"The schema of the tool {name} has changed in a way that its calls may not fit."
            )
    return None


def check(replay: Replay) -> dict[str, Any]:
    """Gives what was checked, for the record, or unwinds. The agent's code has passed `incompatibility`."""
    run, agent = replay.run, replay.code.agent
    held = rows.select(Artifact, "run_id = %s AND NOT superseded", run.pk)
    for artifact in held:
        if fault := artifacts.fault(artifact.sha256):
            raise Unwind(lost_artifact(artifact.sha256, f"The artifact {artifact.name} {fault}."))
    if run.has_workdir and not workdirs.path(run.uid).is_dir():
        detail = "The run's working folder is gone. Put it back and resume, or resume to go on with an empty one."
        raise Unwind(Wait("missing_data", detail, about={"workdir": True}))
    needed = sorted({name for tool in run.contract.tools for name in agent.tools[tool].handling.connections})
    for name in needed:
        try:
            replay.connections.get(name)
        except MissingConnection as missing:
            raise Unwind(Wait("missing_data", str(missing))) from None
    latest = max(replay.checkpoints.values(), key=lambda each: each.position, default=None)
    return {
        "after": "crash" if replay.claim.recovered else "wait",
        "checkpoint": latest and latest.name,
        "checked": {
            "version": agent.version,
            "model": agent.model,
            "tools": len(run.contract.tools),
            "artifacts": len(held),
            "workdir": run.has_workdir,
            "connections": needed,
            "dependencies": {} if replay.unproven else dependencies.check(replay),
        },
    }


def lost_artifact(sha256: str, detail: str) -> Wait:
    advice = "Put it back and resume, or resume to have the agent make it again."
    return Wait("missing_data", f"{detail} {advice}", about={"artifact": sha256})
