"""Starting a run, and amending its contract."""

import difflib
import json
from functools import lru_cache
from typing import Annotated, Any

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from pydantic import AwareDatetime, Field, field_validator

from approvals.actions import leases, policies, requests
from approvals.conditions import Patterns
from approvals.policy import Policy
from rienda import canonical
from rienda.contracts import Budget, Closed, Contract, Positive, Stop
from rienda.errors import InvalidArguments
from rienda.parameters import Parameters
from runs import access, clock, limits, registry, resources, rows
from runs.actors import Actor
from runs.changes import Change, acting_on, share_gate
from runs.connections import holds_secret
from runs.models import Agent, Definition, Effect, Run
from runs.notes import for_record
from runs.refusals import MAX_WORDS, Conflict, Forbidden, Invalid, NotFound, shaped, storable, words

MAX_KEY = 200
Words = Annotated[str, Field(max_length=MAX_WORDS)]


class Request(Closed):
    """The contract as its owner asks for it. What is left out comes from the agent and its policy."""

    objective: Words = ""
    input: dict[str, Any] = {}
    tools: Annotated[list[str], Field(max_length=10_000)] | None = None
    resources: Patterns | None = None
    budget: Budget = Budget()
    stop: Stop = Stop()
    start_at: AwareDatetime | None = None
    deadline: AwareDatetime | None = None
    expected_outcome: Words = ""
    lease_seconds: Positive | None = None

    @field_validator("start_at", "deadline")
    @classmethod
    def _is_within_reach(cls, moment: AwareDatetime | None) -> AwareDatetime | None:
        if moment is not None and not 1970 < moment.year < 9000:
            raise ValueError("should be between the years 1971 and 8999")
        return moment


def start(
    agent_name: str,
    fields: dict[str, Any],
    *,
    actor: Actor,
    key: str | None = None,
    owner: User | None = None,
    undoes: Effect | None = None,
) -> tuple[Run, bool]:
    """The run, and whether it is new. `fields` are those of `Request`. Only the host's operator names an `owner`."""
    storable(agent_name, "agent")
    agent = rows.first(Agent, "name = %s", agent_name)
    if agent is None or agent.definition_id is None:
        raise NotFound("agent")
    access.require(actor, agent, "viewer")
    agent.definition = rows.get(Definition, agent.definition_id)
    owner = _owner(agent, actor, owner)
    if key is not None and not 0 < len(words(key, "key")) <= len(key) <= MAX_KEY:
        raise Invalid("invalid_input", f"A key must have 1 to {MAX_KEY} characters.", "key")
    request = _request(fields)
    if actor.kind == "agent" and "stop" in request.model_fields_set:
        raise Forbidden("forbidden", "An agent cannot choose its own stop conditions.")
    digest = canonical.digest([owner.pk, request.model_dump(mode="json")])
    if earlier := _by_key(agent, key, digest):
        return earlier, False
    given = {} if undoes else _input(agent, agent.definition, request.input)
    try:
        with transaction.atomic():
            share_gate()
            _owner(agent, actor, owner)
            policy = policies.current(agent.pk).policy
            contract = _contract(request, given, owner, agent.definition, policy)
            now = clock.now()
            _check_deadline(contract, now)
            run = rows.new(Run, key=key, request_digest=digest, created_at=now, changed_at=now, **_columns(contract))
            run.agent, run.definition, run.owner, run.undoes = agent, agent.definition, owner, undoes
            rows.insert(run)
            change = Change(run, actor, now)
            change.record("run.created", agent_version=agent.definition.version, contract=_for_events(contract))
            if contract.start_at is None or contract.start_at <= now:
                leases.issue_first(change, policy)
            change.wake(contract.start_at)
            change.flush()
    except IntegrityError:
        if earlier := _by_key(agent, key, digest):
            return earlier, False
        raise
    return run, True


def amend(run_id: int, revision: int, fields: dict[str, Any], *, actor: Actor, reason: str = "") -> Run:
    """A new revision, which voids unused approvals and scopes. In `budget` and `stop`, what is not named stays."""
    seen = access.one(access.runs(actor), pk=run_id)
    access.require(actor, seen, "owner")
    before = seen.contract.model_dump(mode="json", exclude={"owner"})
    merged = {
        name: before[name] | value
        for name, value in fields.items()
        if name in ("budget", "stop") and isinstance(value, dict)
    }
    request = _request(before | fields | merged)
    # A quarantined run may need another input before it can move to the agent's new version.
    definition = seen.agent.definition if seen.reason_code == "quarantined" else seen.definition
    assert definition is not None
    given = _input(seen.agent, definition, request.input) if "input" in fields else seen.contract.input
    with acting_on(run_id, actor, "owner") as change:
        change.require_live()
        run = change.run
        if not revision == run.revision == seen.revision:
            raise Conflict("stale_revision", f"The contract is now at revision {run.revision}.", revision=run.revision)
        policy = policies.current(run.agent_id).policy
        contract = _contract(request, given, run.owner, run.definition, policy, run.contract)
        if contract.deadline != run.contract.deadline:
            _check_deadline(contract, change.now)
        if contract.start_at != run.contract.start_at and run.started_at is not None:
            raise Conflict("already_started", "The run has started, so its start cannot move.")
        if _columns(contract)["contract_text"] != run.contract_text:
            revise(change, contract, policy, for_record(reason, "reason"))
            change.carry_on(even_if_held=run.reason_code == "missing_data")
    return run


def revise(change: Change, contract: Contract, policy: Policy, reason: str) -> None:
    run = change.run
    before, after = _for_events(run.contract), _for_events(contract)
    for column, value in _columns(contract).items():
        setattr(run, column, value)
    run.revision += 1
    changes = {name: {"was": before[name], "is": after[name]} for name in after if before[name] != after[name]}
    change.record("run.amended", revision=run.revision, changes=changes, reason=reason)
    requests.close_all(change, "void", "The contract changed.")
    requests.end_scopes(change, "The contract changed.")
    leases.follow_contract(change, policy)
    if run.started_at is not None:
        leases.issue_first(change, policy)


def default_tools(definition: Definition) -> list[str]:
    """Undoing is a delegation of its own."""
    return [name for name in definition.spec["tools"] if not name.endswith(".undo")]


def check_input(definition: Definition, given: dict[str, Any]) -> dict[str, Any]:
    try:
        return _parameters(json.dumps(definition.spec["schema"])).validate(given)
    except InvalidArguments as error:
        raise Invalid("invalid_input", f"The input does not fit the agent. {error}", "input") from None


def input_digest(agent: Agent, given: dict[str, Any]) -> str:
    """What a new run with this input would have as its own, once defaults are filled in."""
    assert agent.definition is not None
    storable(given, "input")
    return canonical.digest(_input(agent, agent.definition, given))


@lru_cache(maxsize=256)
def _parameters(schema: str) -> Parameters:
    return Parameters(json.loads(schema))


def _request(fields: dict[str, Any]) -> Request:
    storable(fields.get("input"), "input")
    for name in ("objective", "expected_outcome", "tools", "resources"):
        storable(fields.get(name), name)
    return shaped(Request, fields)


def _owner(agent: Agent, actor: Actor, named: User | None) -> User:
    if actor.kind == "person":
        access.require(actor, agent, "owner")
        return actor.person
    owner = agent.owner if actor.kind == "agent" else named
    if owner is None:
        raise Forbidden("no_owner", f"A run of {agent.name} needs an owner, and none is registered for it.")
    if "owner" not in access.roles(owner, agent):
        raise Forbidden("forbidden", f"{owner.username} does not hold the owner role on {agent.name}.")
    return owner


def _by_key(agent: Agent, key: str | None, digest: str) -> Run | None:
    earlier = Run.objects.filter(agent=agent, key=key).first() if key is not None else None
    if earlier is not None and earlier.request_digest != digest:
        raise Conflict("key_reused", f"This key started run {earlier.pk}, with another contract.", run=earlier.pk)
    return earlier


def _input(agent: Agent, definition: Definition, given: dict[str, Any]) -> dict[str, Any]:
    if len(canonical.text(given).encode()) > limits.MAX_ARGUMENT_BYTES:
        raise Invalid("too_large", f"The input is over the limit of {limits.MAX_ARGUMENT_BYTES:,} bytes.", "input")
    checked = check_input(definition, given)
    code = registry.loaded.get(agent.name)
    if code is None or code.spec["schema"] != definition.spec["schema"]:
        return checked
    try:
        return code.agent.parameters.validate(given)
    except InvalidArguments as error:
        raise Invalid("invalid_input", f"The input does not fit the agent. {error}", "input") from None


def _contract(
    request: Request,
    given: dict[str, Any],
    owner: User,
    definition: Definition,
    policy: Policy,
    old: Contract | None = None,
) -> Contract:
    """What `old` holds already stays, even if the policy has tightened since: the gate applies today's anyway."""
    tools = default_tools(definition) if request.tools is None else list(dict.fromkeys(request.tools))
    for tool in tools:
        if tool not in definition.spec["tools"]:
            close = difflib.get_close_matches(tool[:200], definition.spec["tools"], 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise Invalid("invalid_input", f"The agent has no tool called {tool[:110]!r}.{hint}", "tools")
    covered = request.resources or policy.resources
    if not resources.within(covered, [*policy.resources, *(old.resources if old else [])]):
        raise Invalid("outside_policy", f"The policy keeps this agent to {', '.join(policy.resources)}.", "resources")
    budget = {}
    for name, most in policy.budget:
        asked = getattr(request.budget, name)
        if None not in (asked, most) and asked > most and not (old and asked == getattr(old.budget, name)):
            raise Invalid("outside_policy", f"The policy limits a run's {name} to {most}.", f"budget.{name}")
        budget[name] = most if asked is None else asked
    if holds_secret([given, request.objective, request.expected_outcome]):
        raise Invalid(
            "invalid_input", "The contract contains a connection's secret. Tools get those from the connection."
        )
    settled: dict[str, Any] = {"input": given, "tools": tools, "resources": covered, "budget": Budget(**budget)}
    return Contract(owner=owner.username, **dict(request) | settled)


def _check_deadline(contract: Contract, now: AwareDatetime) -> None:
    if contract.deadline is not None and contract.deadline <= max(now, contract.start_at or now):
        raise Invalid("invalid_input", "The deadline must be in the future, and after the start.", "deadline")


def _columns(contract: Contract) -> dict[str, str]:
    text, digest = contract.model_dump_json(), canonical.digest(contract.input)
    return {"contract_text": text, "objective": contract.objective, "input_digest": digest}


def _for_events(contract: Contract) -> dict[str, Any]:
    return contract.model_dump(mode="json") | {"input": canonical.digest(contract.input)}
