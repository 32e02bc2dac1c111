"""Calling the tool of an effect whose start is committed, once, and recording what came of it."""

import logging
from collections.abc import Callable

import rienda
from governance.engine import boundaries
from governance.engine.host import Host
from governance.engine.replay import Replay
from rienda.failures import Failure, classify
from runs import payloads, rows
from runs.actions import checkpoints, claims, outcomes
from runs.actions.outcomes import Report
from runs.calls import Flight, ToolCall, timed_out
from runs.changes import Change, changing_run
from runs.connections import Connections
from runs.models import Attempt, Effect

log = logging.getLogger(__name__)


def send(replay: Replay, tool: rienda.Tool, effect: Effect, attempt: Attempt, connections: Connections) -> Effect:
    """`connections` are those from which the effect's destination was worked out."""
    host, claim = replay.host, replay.claim
    boundaries.reached("after_start", effect.run_id, effect.name)
    call = ToolCall(effect.key, attempt.number, connections, effect.observed)
    arguments = effect.arguments
    if not claim.fresh():
        never_called = Failure("unavailable", "Its worker lost the run before it called the tool.", certain=True)
        _report_late(host, effect, attempt, Report(failure=never_called))
        raise claims.ClaimLost
    flight = Flight(lambda: tool.perform(call, arguments))
    left_behind = False
    host.flights[attempt.pk] = lambda: left_behind or claim.lost

    def report() -> Report:
        if flight.error is not None:
            return Report(failure=classify(flight.error, tool.not_applied), spent=call.spent)
        return Report(result=payloads.whatever(effect.name, flight.value), spent=call.spent)

    def report_late() -> None:
        _report_late(host, effect, attempt, report())

    try:
        boundaries.reached("during_call", effect.run_id, effect.name)
        if flight.wait(call, tool.handling.timeout, replay.tick(call)):
            reported = report()
            boundaries.reached("after_success", effect.run_id, effect.name)
        else:
            left_behind, reported = True, Report(failure=classify(timed_out(tool)))
        recorded = claim.write(_recording(attempt, reported, left_behind, replay.working_seconds(call)))
    except (claims.ClaimLost, Exception):
        left_behind = True
        raise
    finally:
        if left_behind:
            flight.then(report_late)
        else:
            host.flights.pop(attempt.pk, None)
    boundaries.reached("after_record", effect.run_id, effect.name)
    return recorded


def _recording(attempt: Attempt, report: Report, running: bool, seconds: float) -> Callable[[Change], Effect]:
    def work(change: Change) -> Effect:
        effect, ended = rows.get(Effect, attempt.effect_id), change.now + claims.term() if running else None
        outcomes.record(change, effect, rows.get(Attempt, attempt.pk), report, ended=ended)
        change.run.crashes, change.run.activity = 0, ""
        checkpoints.count_work(change, seconds)
        return effect

    return work


def _report_late(host: Host, effect: Effect, attempt: Attempt, report: Report) -> None:
    """The one write that needs no claim."""

    def work() -> None:
        with changing_run(effect.run_id, host.actor) as change:
            locked = Attempt.objects.select_related("effect").get(pk=attempt.pk)
            outcomes.record_late(change, locked.effect, locked, report)

    try:
        claims.persistently(work)
    except Exception:
        log.exception("The late outcome of effect %s (%s) could not be stored.", effect.pk, report.outcome)
    finally:
        host.flights.pop(attempt.pk, None)
