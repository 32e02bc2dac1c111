"""Rewinding a run, moving it to its agent's new version, and undoing one of its effects."""

from django.db.models import QuerySet

from approvals.actions import contracts, policies, proposals, requests
from runs import access, registry
from runs.actions import agents, checkpoints
from runs.actors import Actor
from runs.changes import Change, acting_on
from runs.models import Checkpoint, Effect, Run, Step
from runs.notes import for_record
from runs.refusals import Conflict, Invalid, words


def staying_done(run: Run, checkpoint: Checkpoint | None) -> QuerySet[Effect]:
    """The effects that a rewind to this checkpoint, or to the start, would keep."""
    after = Effect.objects.filter(run=run, state__in=["succeeded", "started", "uncertain", "conflict"])
    position = checkpoint.position if checkpoint else 0
    return after.exclude(finished_position__range=(1, position)).order_by("position")


def rewind(run_id: int, checkpoint: int | str | None, *, actor: Actor, reason: str) -> tuple[Run, list[Effect]]:
    """To a checkpoint, by id or name, or with None to the start. Gives the run and the effects that stay done."""
    code = _todays_code(run_id, actor)
    with acting_on(run_id, actor, "owner") as change:
        change.require_live()
        run, reason = change.run, for_record(reason, "reason", required=True)
        if run.agent.kind in ("external", "gateway"):
            raise Conflict("not_rewindable", "Rienda does not run this agent's steps, so it cannot rewind them.")
        target = _checkpoint(run, checkpoint)
        position = target.position if target else 0
        kept = list(staying_done(run, target))
        change.record("run.rewound", checkpoint=target and target.name, reason=reason, kept=[each.pk for each in kept])
        Effect.objects.filter(pk__in=[each.pk for each in kept]).update(kept=True)
        for made in (run.steps, run.checkpoints, run.artifacts):
            made.filter(position__gt=position).update(superseded=True)
        if run.reason_code == "dependency_changed":
            Step.objects.filter(run=run, name=run.reason_about["step"]).update(superseded=True)
        requests.close_all(change, "withdrawn", "The run was rewound.")
        proposals.withdraw_all(change, "The run was rewound.", attempted_too=False)
        requests.end_scopes(change, "The run was rewound.")
        # So that asking for them again makes new proposals, which need new approvals.
        Effect.objects.filter(run=run, state="withdrawn", attempt=0).update(asked_digest="")
        if run.reason_code == "quarantined":
            _move_to(change, code)
        run.stored_result = run.verification = run.slowed_until = None
        run.suspended = {} if run.state == "paused" else None
        run.generation, run.stalls, run.crashes = run.generation + 1, 0, 0
        run.has_workdir = run.has_workdir and "workdir" not in run.reason_about
        checkpoints.restart_cadence(change)
        change.carry_on(even_if_held=True)
    return run, kept


def migrate(run_id: int, *, actor: Actor, reason: str = "") -> Run:
    """Go on under the agent's current definition. Stored calls are reused where names and inputs still match."""
    code = _todays_code(run_id, actor)
    with acting_on(run_id, actor, "owner") as change:
        change.require_live()
        run = change.run
        if run.reason_code != "quarantined" and run.definition_id == run.agent.definition_id:
            raise Conflict("already_current", "The run already has the agent's current definition.")
        _move_to(change, code, for_record(reason, "reason"))
        run.generation += 1
        change.carry_on()
    return run


def undo(effect_id: int, *, actor: Actor, reason: str = "") -> Run:
    """Start a run whose one effect reverses this one. It needs its own lease and approval."""
    effect = access.one_of_a_run(actor, Effect, effect_id)
    run, tool = effect.run, f"{effect.tool}.undo"
    access.require(actor, run, "owner")
    if effect.state != "succeeded" or tool not in run.agent.spec["tools"] or run.pruned_at is not None:
        raise Conflict("not_undoable", "Only an effect that succeeded, of a tool that has an undo, can be undone.")
    earlier = list(effect.undo_runs.order_by("pk"))
    for other in earlier:
        if not other.finished or staying_done(other, None).exists():
            raise Conflict("already_undone", f"Run {other.pk} undoes this effect already.", run=other.pk)
    objective = f"Undo: {effect.headline}. {for_record(reason, 'reason')}".strip()
    fields = {"objective": objective, "tools": [tool]}
    return contracts.start(run.agent.name, fields, actor=actor, key=f"undo:{effect.key}:{len(earlier)}", undoes=effect)[
        0
    ]


def _checkpoint(run: Run, wanted: int | str | None) -> Checkpoint | None:
    if wanted is None:
        return None
    live = run.checkpoints.filter(superseded=False)
    found = live.filter(name=words(wanted, "checkpoint")).first() if isinstance(wanted, str) else None
    if found is None and str(wanted).isdecimal() and len(str(wanted)) < 19:
        found = live.filter(pk=int(wanted)).first()
    if found is None:
        raise Invalid("invalid_input", "The run has no such checkpoint.", "checkpoint")
    return found


def _todays_code(run_id: int, actor: Actor) -> registry.Loaded | None:
    """For an agent that is defined by data, whose tools can change while its definition does not."""
    agent = access.one(access.runs(actor), pk=run_id).agent
    assert agent.definition is not None
    return None if agent.kind == "hosted" else registry.code(agent.kind, agent.name, agent.definition)


def _move_to(change: Change, code: registry.Loaded | None, reason: str = "") -> None:
    run = change.run
    assert run.agent.definition is not None
    spec = code.spec if code else run.agent.definition.spec
    agents.adopt(change, spec, reason)
    if run.undoes_id is None:
        contracts.check_input(run.definition, run.contract.input)
    tools = [tool for tool in run.contract.tools if tool in spec["tools"]]
    if tools != run.contract.tools:
        policy = policies.current(run.agent_id).policy
        contracts.revise(
            change, run.contract.model_copy(update={"tools": tools}), policy, "The new version lacks a tool."
        )
