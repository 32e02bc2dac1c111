"""Judging a trial: its record against its journal, against itself before the kill, and against the undisturbed run."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from governance.drill.journal import Entry, select
from governance.drill.snapshots import EffectState, Snapshot
from governance.drill.trials import Plan, Trial
from rienda import canonical


@dataclass
class Verdict:
    drilled: Trial
    duplicates: int = 0
    lost_outputs: int = 0
    redone: list[str] = field(default_factory=list)
    # "matches", "differs", "person" (stopped for one, rightly) or "other path" (which the agent's model chose).
    end_state: str = "matches"
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def judge(plan: Plan, drilled: Trial, undisturbed: Trial) -> Verdict:
    verdict = Verdict(drilled)
    end = drilled.end
    for_a_person = _rightly_stopped(drilled)
    for effect in end.effects.values():
        _count_duplicates(verdict, effect)
        _check_outcome(verdict, effect, for_a_person)
    _count_renamed(verdict, undisturbed.end)
    if drilled.at_kill is not None:
        _check_kept(verdict, drilled.at_kill)
        _check_redone(verdict, drilled.at_kill)
    if for_a_person:
        verdict.end_state = "person"
    elif drilled.trouble or (end.state, end.verification) != (undisturbed.end.state, undisturbed.end.verification):
        verdict.end_state = "differs"
        verdict.failures.append(drilled.trouble or f"The run ended {end.words}")
    elif differences := list(_differences(end, undisturbed.end)):
        verdict.end_state = "other path" if plan.has_model else "differs"
        verdict.failures += [] if plan.has_model else differences
    return verdict


def _rightly_stopped(drilled: Trial) -> bool:
    """Whether the run waits for a person over effects that cannot be looked up. A look-up that breaks is no excuse."""
    unknown = [effect for effect in drilled.end.effects.values() if effect.state == "uncertain"]
    for effect in unknown:
        answers = select(drilled.entries, "looked", key=effect.key, finding="CannotTell")
        if effect.looked and not (effect.looked["finding"] == "cannot_tell" and answers):
            return False
    return drilled.end.code == "effect_uncertain" and bool(unknown)


def _count_duplicates(verdict: Verdict, effect: EffectState) -> None:
    entries = verdict.drilled.entries
    replies = select(entries, "returned", key=effect.key)
    # A target that remembers the key answers as it did the first time.
    if len(replies) < 2 or (effect.idempotent and all(reply["result"] == replies[0]["result"] for reply in replies)):
        return
    verdict.duplicates += len(replies) - 1
    if select(entries, "looked", key=effect.key, finding="Absent"):
        why = f" The reconcile of {effect.tool} said Absent after it had happened."
    elif effect.idempotent:
        why = " It is declared idempotent, but the target gave another result for the same key."
    else:
        why = ""
    verdict.failures.append(f"{effect} happened {len(replies)} times.{why}")


def _count_renamed(verdict: Verdict, undisturbed: Snapshot) -> None:
    def made(snapshot: Snapshot) -> Counter[tuple[str, str]]:
        done = (effect for effect in snapshot.effects.values() if effect.state == "succeeded")
        return Counter((effect.tool, canonical.text(effect.arguments)) for effect in done)

    expected = made(undisturbed)
    for call, count in made(verdict.drilled.end).items():
        if (extra := count - max(expected[call], 1)) > 0:
            verdict.duplicates += extra
            advice = "Give a call the same name each time the agent runs."
            verdict.failures.append(f"{call[0]} happened {count} times with the same arguments. {advice}")


def _check_outcome(verdict: Verdict, effect: EffectState, for_a_person: bool) -> None:
    sent, refused, replies = (
        select(verdict.drilled.entries, what, key=effect.key) for what in ("sent", "refused", "returned")
    )
    if effect.state != "succeeded":
        if replies and not for_a_person:
            _lose(verdict, f"{effect} happened, but the record says {effect.state}.")
    elif len(sent) == len(refused) and select(verdict.drilled.entries, "looked", key=effect.key, finding="Found"):
        advice = "If an earlier trial left it there, restore the target with --reset."
        _lose(verdict, f"{effect} was never made, but its reconcile said Found. {advice}")
    elif replies and all(reply["result"] != effect.result for reply in replies):
        if effect.result is None:
            _lose(verdict, f"{effect} returned a result, but its reconcile said Found without one.")
        else:
            verdict.notes.append(f"The reconcile of {effect.tool} gives another result than the tool does.")


def _check_kept(verdict: Verdict, before: Snapshot) -> None:
    end = verdict.drilled.end
    gone = [f"The outcome of {name}" for name, digest in before.steps.items() if end.steps.get(name) != digest]
    gone += [f"The checkpoint {name}" for name in before.checkpoints if name not in end.checkpoints]
    for what in gone:
        _lose(verdict, f"{what} was stored before the kill, and is gone or changed after it.")


def _check_redone(verdict: Verdict, before: Snapshot) -> None:
    drilled = verdict.drilled
    first, second = (select(drilled.entries, "reached", worker=number) for number in (1, 2))
    latest = {entry["name"]: entry["kind"] for entry in first}
    for name in _begun(second):
        if name in drilled.end.effects:
            continue
        if name in before.steps:
            verdict.redone.append(name)
            advice = "Its inputs differ each time the agent runs: compute times and random values inside a step."
            verdict.failures.append(f"The step {name} was stored, but ran again. {advice}")
        elif latest.get(name) in ("during_call", "after_success"):
            verdict.redone.append(name)


def _begun(reached: list[Entry]) -> list[str]:
    return list(dict.fromkeys(entry["name"] for entry in reached if entry["kind"] == "before_call"))


def _differences(end: Snapshot, undisturbed: Snapshot) -> Iterator[str]:
    def outline(snapshot: Snapshot) -> dict[str, str]:
        effects = {str(effect): effect.state for effect in snapshot.effects.values()}
        return effects | {f"The checkpoint {name}": "there" for name in snapshot.checkpoints}

    got, expected = outline(end), outline(undisturbed)
    for what in expected | got:
        if got.get(what) != expected.get(what):
            yield f"{what} is {got.get(what, 'missing')}; undisturbed, it was {expected.get(what, 'not there')}."
    # A target's ids and the time of day differ from run to run, and so may whatever is made from them.
    if end.given == undisturbed.given:
        for what, digest in end.gave.items():
            if undisturbed.gave.get(what) != digest:
                yield f"Every call gave what it did undisturbed, yet {what} came out differently."


def _lose(verdict: Verdict, why: str) -> None:
    verdict.lost_outputs += 1
    verdict.failures.append(why)
