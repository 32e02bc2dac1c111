"""A drill's verdicts, as a table for people and as JSON for programs."""

from collections import Counter
from typing import Any

from governance.drill.journal import Boundary
from governance.drill.snapshots import Snapshot
from governance.drill.trials import Plan, Trial
from governance.drill.verdicts import Verdict
from runs.visible import visible

_HEADINGS = ("Duplicates", "Lost outputs", "Steps redone", "Recovery", "End state", "Result")
_WIDEST = 60


class Table:
    """Its rows are printed one by one, as the trials end."""

    def __init__(self, boundaries: list[Boundary]) -> None:
        self.total = len(boundaries)
        self.width = min(max(len(_shown(name)) for name in ["Killed at", *boundaries]), _WIDEST)

    def heading(self) -> str:
        return self._line("", "Killed at", *_HEADINGS)

    def row(self, number: int, verdict: Verdict) -> str:
        drilled = verdict.drilled
        recovery = "-" if drilled.recovery_seconds is None else f"{drilled.recovery_seconds:.2f} s"
        counts = (verdict.duplicates, verdict.lost_outputs, len(verdict.redone))
        result = outcome(verdict).replace("fail", "FAIL")
        return self._line(f"{number}/{self.total}", drilled.boundary, *counts, recovery, verdict.end_state, result)

    def _line(self, progress: str, boundary: object, *cells: object) -> str:
        *numbers, end_state, result = cells
        figures = [str(cell).rjust(len(heading)) for cell, heading in zip(numbers, _HEADINGS, strict=False)]
        start = [progress.rjust(2 * len(str(self.total)) + 1), _shown(boundary).ljust(self.width)]
        return "  ".join([*start, *figures, f"{end_state:<10}", str(result)])


def outcome(verdict: Verdict) -> str:
    return "fail" if verdict.failures else "not reached" if verdict.drilled.at_kill is None else "pass"


def passed(verdicts: list[Verdict]) -> bool:
    """A drill in which no worker was killed has shown nothing."""
    outcomes = {outcome(verdict) for verdict in verdicts}
    return "pass" in outcomes and "fail" not in outcomes


def summary(plan: Plan, verdicts: list[Verdict]) -> list[str]:
    lines = [f"FAIL {verdict.drilled.boundary}: {failure}" for verdict in verdicts for failure in verdict.failures]
    notes = [note for verdict in verdicts for note in verdict.notes]
    for verdict in verdicts:
        if verdict.end_state == "person":
            unknown = (effect for effect in verdict.drilled.end.effects.values() if effect.state == "uncertain")
            notes += [f"{effect.tool} cannot be looked up, so a crash in it waits for a person." for effect in unknown]
    if not plan.live:
        notes.append("Effects went to a local ledger. To test the tools' own reconcile, use --live.")
    elif not plan.reset and any(verdict.end_state == "differs" for verdict in verdicts):
        notes.append("Each trial met what the one before left behind. Restore the targets with --reset COMMAND.")
    lines += [f"Note: {note}" for note in dict.fromkeys(notes)]
    counts = Counter(outcome(verdict) for verdict in verdicts)
    missed = f", {counts['not reached']} not reached" if counts["not reached"] else ""
    word = "passed" if passed(verdicts) else "failed"
    lines.append(f"{plan.agent} {word} the drill: {counts['pass']} passed, {counts['fail']} failed{missed}.")
    return [_shown(line) for line in lines]


def document(plan: Plan, undisturbed: Trial, verdicts: list[Verdict]) -> dict[str, Any]:
    return {
        "agent": plan.agent,
        "live": plan.live,
        "passed": passed(verdicts),
        "undisturbed": _standing(undisturbed.end),
        "boundaries": [_boundary(verdict) for verdict in verdicts],
    }


def _boundary(verdict: Verdict) -> dict[str, Any]:
    drilled = verdict.drilled
    assert drilled.boundary is not None
    return {
        "boundary": str(drilled.boundary),
        "kind": drilled.boundary.kind,
        "name": drilled.boundary.name,
        "result": outcome(verdict),
        "duplicates": verdict.duplicates,
        "lost_outputs": verdict.lost_outputs,
        "steps_redone": verdict.redone,
        "recovery_seconds": drilled.recovery_seconds,
        "end_state": verdict.end_state,
        "failures": verdict.failures,
        "notes": verdict.notes,
        "at_kill": drilled.at_kill and _standing(drilled.at_kill),
        "at_end": _standing(drilled.end),
    }


def _standing(snapshot: Snapshot) -> dict[str, Any]:
    return {
        "state": snapshot.state,
        "reason": {"code": snapshot.code, "detail": snapshot.detail} if snapshot.code else None,
        "verification": snapshot.verification,
        "claim_holder": snapshot.claim_holder,
        "epoch": snapshot.epoch,
        "checkpoint": snapshot.checkpoints[-1] if snapshot.checkpoints else None,
        "pending_approvals": snapshot.pending_approvals,
        "effects": [
            {"name": item.name, "tool": item.tool, "key": item.key, "state": item.state, "attempt": item.attempt}
            for item in snapshot.effects.values()
        ],
    }


def _shown(text: object) -> str:
    """Names and errors come from the agent, and must not steer the terminal or start a line of their own."""
    return visible(" ".join(str(text).splitlines()))
