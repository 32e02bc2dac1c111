"""One pass: claim a run, look into what is unresolved, let its agent go on if it may, and park it."""

import logging

from approvals.actions import ending
from governance import logs
from governance.engine import agent, boundaries, external, parking, recovery, resuming
from governance.engine.host import Host
from governance.engine.hosted import wait_for
from governance.engine.replay import Idle, Replay, Unwind
from runs import registry, rows, workdirs
from runs.actions import agents, claims, workers
from runs.actions.claims import Claim, ClaimLost
from runs.changes import Change
from runs.models import Agent, Definition, Run

log = logging.getLogger(__name__)


def advance(host: Host, run_id: int) -> bool:
    """Whether this worker made a pass. It is safe to call for any run, at any time, any number of times."""
    run = claims.persistently(lambda: _due(run_id))
    if run is None or host.stopping or _is_for_another_worker(host, run):
        return False
    claim = claims.take(run_id, actor=host.actor, contact=not run.agent.calls_in)
    if claim is None:
        return False
    host.claims.add(claim)
    try:
        with logs.about_run(run_id):
            _pass(host, claim, run)
    except ClaimLost:
        log.info("Run %s was ended, or its claim expired, while this worker had it.", run_id)
        if Run.objects.filter(pk=run_id, finished_at__isnull=False).exists():
            workdirs.remove(run.uid)
    finally:
        host.claims.discard(claim)
    return True


def _due(run_id: int) -> Run | None:
    """Without a lock, so that a repeated message costs little."""
    run = rows.first(Run, "id = %s AND (wake_at IS NOT NULL OR claim_expires_at IS NOT NULL)", run_id)
    if run is not None:
        run.agent, run.definition = rows.get(Agent, run.agent_id), rows.get(Definition, run.definition_id)
    return run


def _is_for_another_worker(host: Host, run: Run) -> bool:
    loaded, version = registry.loaded.get(run.agent.name), run.definition.version
    if run.agent.kind != "hosted" or (loaded is not None and loaded.agent.version == version):
        return False
    return any(worker.agents.get(run.agent.name) == version for worker in workers.alive().exclude(name=host.name))


def _pass(host: Host, claim: Claim, seen: Run) -> None:
    replay, wait, again = None, None, False
    try:
        run = claim.run
        run.agent = seen.agent
        if seen.definition_id == run.definition_id:
            run.definition = seen.definition
        definition = run.definition
        if run.agent.kind == "external":
            claim.write(_tend_external, gate=True)
            return
        code = registry.code(run.agent.kind, run.agent.name, definition)
        if run.started_at is not None:
            for effect in ending.unresolved(run):
                recovery.recover(claim, effect, code.agent.tools if code else {})
        start_at = run.contract.start_at
        if claim.run.may_work and run.started_at is None and start_at is not None and start_at > claim.now():
            claim.write(lambda change: change.wake(start_at))
        elif claim.run.may_work:
            if wait := resuming.incompatibility(run, definition, code):
                raise Unwind(wait)
            assert code is not None
            replay = Replay(host, claim, code)
            _prepare(replay, changed=code.digest != definition.digest, source=definition.spec["source"])
            agent.play(replay)
    except Unwind as unwind:
        wait, again = unwind.wait, unwind.wait is None and not isinstance(unwind, Idle)
    except claims.DATABASE_AWAY:
        again = True
    except Exception as error:
        log.exception("A pass failed in the engine.")
        wait = wait_for(error)
    if claim.run.finished:
        return

    def park(change: Change) -> None:
        if replay is not None and not replay.current(change.run):
            parking.park(change, None, again=True)
        else:
            parking.park(change, wait, replay.waits.values() if replay else (), again=again)

    claim.write(park, gate=True)
    if claim.run.reason_code:
        boundaries.reached("waiting", claim.run.pk, claim.run.reason_code)


def _prepare(replay: Replay, *, changed: bool, source: str) -> None:
    if changed and replay.code.spec["source"] != source:
        replay.put_on_probation()
    elif changed:
        replay.write(
            lambda change: agents.adopt(change, replay.code.spec, "Its tools changed, and still fit its calls.")
        )
    if replay.run.started_at is None:
        resuming.check(replay)
        replay.go_on(external.begin)
    else:
        replay.checked = resuming.check(replay)
    # A recovery belongs on the record even if the run only goes back to waiting.
    if replay.claim.recovered and not replay.unproven:
        replay.show_running()


def _tend_external(change: Change) -> None:
    claims.release(change)
    change.run.crashes = 0
    external.tend(change)
