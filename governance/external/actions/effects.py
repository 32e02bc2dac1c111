"""An external agent's effects: it proposes, asks to start, acts, and reports. Each request is safe to repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import rienda
from approvals.actions import gate, proposals
from governance.engine import external
from governance.external import advice, definitions
from governance.external.actions.contact import hearing, own_run, require_begun
from rienda.errors import InvalidArguments
from rienda.tools import NAME
from runs import access, intents, payloads, registry
from runs.actions import checkpoints, findings, outcomes
from runs.actions.holds import Turns
from runs.actions.outcomes import Report
from runs.actors import Actor
from runs.changes import Change, update
from runs.connections import Connections, learn_secrets
from runs.models import Attempt, Effect, Run
from runs.refusals import Conflict, Invalid

# For a tool with no `timeout`: how long a started attempt may go without a word from its agent.
SILENCE_SECONDS = 60
UNSAID: Any = object()


@dataclass(frozen=True)
class Proposal:
    name: str
    tool: str
    arguments: dict[str, Any]
    # The arguments before the agent's own validation filled in defaults, if that changed them.
    asked: dict[str, Any] | None
    facts: dict[str, Any]
    why: str
    observed: Any = UNSAID


def silence_seconds(effect: Effect) -> float:
    return float(effect.handling["timeout"] or SILENCE_SECONDS)


def propose(run_id: int, proposal: Proposal, *, actor: Actor) -> tuple[Effect, bool]:
    run = own_run(run_id, actor, "external")
    intent = _intent(run, proposal)
    digest = intents.asked_digest(proposal.tool, proposal.arguments if proposal.asked is None else proposal.asked)
    with hearing(run, actor) as change:
        effect, created = Effect.objects.filter(run=run, name=proposal.name).first(), False
        repeated = effect is not None and effect.matches(digest)
        # A repeat is answered even after the run has ended, since its first answer may have been lost.
        if not repeated:
            require_begun(change)
            if effect is not None and (problem := proposals.clash(effect, digest)):
                raise Conflict("effect_conflict", problem, effect=effect.pk, advice="ask_again")
            effect, created = proposals.propose(
                change, proposal.name, intent, asked_digest=digest, why=proposal.why, executor="agent"
            )
            update(effect, observed=None)
        assert effect is not None
        # What it observed for its own arguments says nothing about those that a reviewer put in their place.
        if not effect.edited:
            _observe(effect, proposal.observed)
    return _afterwards(effect), created


def poll(effect_id: int, *, actor: Actor) -> Effect:
    with _on(effect_id, actor) as (_, effect):
        pass
    return _afterwards(effect)


def start(
    effect_id: int, *, actor: Actor, start_id: str = "", observed: Any = UNSAID, turns: Turns | None = None
) -> Effect:
    """The effect, started for this caller. `turns` are those from before it observed."""
    with _on(effect_id, actor) as (change, effect):
        silent_at = change.now + timedelta(seconds=silence_seconds(effect))
        earlier = effect.attempts.filter(start_id=start_id).first() if start_id else None
        verdict = gate.Verdict(effect)
        if earlier is None:
            _observe(effect, observed)
            verdict = gate.advance(
                change, effect, gate.Seen(effect.observed, turns), start_id=start_id, silent_at=silent_at
            )
        elif _in_hand(effect, earlier):
            update(earlier, abandoned_at=silent_at)
            verdict = gate.Verdict(effect, attempt=earlier)
    # Refused out here, since what the gate did on the way, such as asking again, must stay.
    if verdict.attempt is not None:
        return effect
    if earlier is not None:
        raise _over(effect, earlier)
    if verdict.look:
        detail = "Another effect has finished on this resource since you observed it. Observe again."
        raise Conflict("observe_again", detail, advice="ask_again")
    raise advice.refusal(_afterwards(effect))


def keep_alive(effect_id: int, number: int, *, actor: Actor, progress: str = "") -> Effect:
    """The call is still running."""
    with _on(effect_id, actor) as (change, effect):
        attempt = _attempt(effect, number)
        if in_hand := _in_hand(effect, attempt):
            update(attempt, abandoned_at=change.now + timedelta(seconds=silence_seconds(effect)))
            change.run.activity = payloads.sentence(progress, 300)
    if not in_hand:
        raise _over(effect, attempt)
    return _afterwards(effect)


def finish(effect_id: int, number: int, report: Report, *, actor: Actor) -> Effect:
    with _on(effect_id, actor) as (change, effect):
        attempt = _attempt(effect, number)
        if report.failure is not None and effect.handling["risk"] == "read":
            report = replace(report, failure=replace(report.failure, certain=True))
        if _in_hand(effect, attempt):
            outcomes.record(change, effect, attempt, report)
            change.run.activity = ""
            if change.run.live:
                checkpoints.count_work(change, 0)
        elif attempt.known_by == "reply":
            if attempt.outcome != report.outcome:
                raise Conflict("already_finished", f"Attempt {number} was already reported as {attempt.outcome}.")
        elif report.outcome == "applied":
            outcomes.record_late(change, effect, attempt, report)
        elif report.outcome == "not_applied":
            # Once it is uncertain, whoever says this may not be whoever sent it. So it counts as a look-up.
            findings.record(change, effect, number, rienda.Absent(), change.now)
    return _afterwards(effect)


def report_finding(
    effect_id: int, number: int, answer: findings.Answer, began: datetime | None, *, actor: Actor
) -> Effect:
    """The agent's own look-up. `began` is a time of ours from before it did, such as a reply's `as_of`."""
    with _on(effect_id, actor) as (change, effect):
        attempt = _attempt(effect, number)
        if _in_hand(effect, attempt):
            if not isinstance(answer, payloads.Payload):
                raise advice.refusal(effect)
            outcomes.abandon(change, effect, change.now, "The agent looked it up before it reported an outcome.")
        findings.record(change, effect, number, answer, min(began or change.now, change.now))
    return _afterwards(effect)


def withdraw(effect_id: int, reason: str, *, actor: Actor) -> Effect:
    """The agent no longer wants a proposal, as when its own check objects."""
    with _on(effect_id, actor) as (change, effect):
        if effect.unresolved or effect.state == "succeeded":
            raise Conflict("already_started", f"The effect is {effect.state}, so it cannot be withdrawn.")
        proposals.withdraw(change, effect, payloads.sentence(reason, 2000) or "The agent no longer asks for it.")
    return _afterwards(effect)


def seen(effect_id: int, actor: Actor) -> Effect:
    effect = access.one(access.of_runs(actor, Effect).defer("text", "stored_result"), pk=effect_id)
    effect.run = own_run(effect.run_id, actor, "external")
    learn_secrets()
    return effect


@contextmanager
def _on(effect_id: int, actor: Actor) -> Iterator[tuple[Change, Effect]]:
    with hearing(seen(effect_id, actor).run, actor) as change:
        external.lock_open(change)
        effect = Effect.objects.get(pk=effect_id)
        effect.run = change.run
        external.notice_silence(change, effect)
        yield change, effect


def _intent(run: Run, proposal: Proposal) -> intents.Intent:
    code = registry.code_of(run)
    assert code is not None
    listed = {name: tool for name, tool in code.agent.tools.items() if name != definitions.UNLISTED}
    tool = listed.get(proposal.tool) or code.agent.tools.get(definitions.UNLISTED)
    if tool is None or not NAME.fullmatch(proposal.tool):
        raise Invalid("unknown_tool", f"{run.agent.name} has no tool called {proposal.tool[:110]!r}.", "tool")
    for fact in proposal.facts:
        if proposal.tool not in listed or not callable(tool.declared.get(fact)):
            raise Invalid("invalid_input", f"The registration decides this tool's {fact}, not the agent.", "reported")
    connections = Connections()
    call = definitions.Proposing(intents.key(run, proposal.name), connections, proposal.tool, proposal.facts)
    try:
        return intents.build(tool, call, intents.validate(run, tool, proposal.arguments), connections)
    except InvalidArguments as error:
        raise Invalid("invalid_arguments", payloads.sentence(error), "arguments") from None


def _observe(effect: Effect, observed: Any) -> None:
    if observed is not UNSAID and effect.state == "proposed":
        update(effect, observed=payloads.plain(observed))


def _attempt(effect: Effect, number: int) -> Attempt:
    attempt = effect.attempts.filter(number=number).first() if 0 < number <= effect.attempt else None
    if attempt is None:
        raise Conflict("no_such_attempt", f"The effect has had {effect.attempt} attempts, and none is {number}.")
    return attempt


def _in_hand(effect: Effect, attempt: Attempt) -> bool:
    return effect.state == "started" and effect.attempt == attempt.number


def _over(effect: Effect, attempt: Attempt) -> Conflict:
    detail = f"Attempt {attempt.number} is over, so do not act on it. Read the effect again."
    return Conflict("attempt_over", detail, advice="ask_again", state=effect.state)


def _afterwards(effect: Effect) -> Effect:
    return Effect.objects.select_related("run").get(pk=effect.pk)
