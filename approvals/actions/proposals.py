"""An agent asks for an effect by name. Asking again is the same request, a replacement, or a conflict."""

from approvals.actions import requests
from runs import rows
from runs.actions import effects
from runs.changes import Change, update
from runs.intents import Intent
from runs.models import Effect
from runs.refusals import Conflict


def clash(effect: Effect, asked_digest: str) -> str | None:
    """Why the effect cannot stand for, or give way to, a call with these arguments."""
    if effect.attempt == 0 or effect.matches(asked_digest):
        return None
    return f"{effect.name} was already started with other arguments, and stays as it is: {effect.headline}."


def propose(
    change: Change, name: str, intent: Intent, *, asked_digest: str, why: str = "", executor: str = "rienda"
) -> tuple[Effect, bool]:
    """The effect of that name, and whether it is new. `asked_digest` comes from `intents.asked_digest`."""
    change.require_live()
    effect = rows.first(Effect, "run_id = %s AND name = %s", change.run.pk, name)
    if effect is None:
        return effects.create(change, name, intent, asked_digest=asked_digest, why=why, executor=executor), True
    if problem := clash(effect, asked_digest):
        raise Conflict("effect_conflict", problem, effect=effect.pk)
    if not effect.matches(asked_digest):
        requests.close_all(change, "void", "The agent changed the arguments.", effect=effect)
        effects.replace(change, effect, intent, asked_digest=asked_digest, why=why)
    replayed(change, effect)
    return effect, False


def replayed(change: Change, effect: Effect) -> None:
    if effect.kept:
        update(effect, kept=False)
        effects.note(change, effect, "effect.replayed")


def refresh(change: Change, effect: Effect, intent: Intent) -> None:
    """`intent` is today's reading of a proposal's own arguments: its destination or schema may have moved."""
    if effect.state != "proposed":
        return
    if intent.digest != effect.digest:
        requests.close_all(change, "void", "The tool's destination or schema changed.", effect=effect)
        effects.rewrite(change, effect, intent, "effect.replaced")
    update(effect, handling=intent.handling, cost=intent.cost)


def refuse(change: Change, effect: Effect, reason: str) -> None:
    """The tool's `check` objects."""
    if effect.state == "proposed":
        requests.close_all(change, "withdrawn", reason, effect=effect)
        effects.deny(change, effect, reason, "check")


def withdraw(change: Change, effect: Effect, why: str) -> None:
    if effect.state == "proposed":
        requests.close_all(change, "withdrawn", why, effect=effect)
        effects.withdraw(change, effect, why)


def withdraw_all(change: Change, why: str, *, attempted_too: bool = True) -> None:
    for effect in rows.select(Effect, "run_id = %s AND state = 'proposed' ORDER BY id", change.run.pk):
        if attempted_too or not effect.attempt:
            withdraw(change, effect, why)
