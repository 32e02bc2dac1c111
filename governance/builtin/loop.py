"""The built-in agent's function. It uses nothing but the `Run` that any hosted agent gets."""

import itertools
from collections import Counter
from typing import Any

from governance.builtin import controls, wording
from governance.builtin.conversation import Conversation, Exchange, Outcome, Request, Turn, arguments_of, calls_of
from governance.builtin.turns import Plan, take_turn
from rienda import Blocked, Denied, GiveUp, Handle, Run, ToolFailed, values

MOST_WORDS = 9000


def work(run: Run, plan: Plan) -> dict[str, Any]:
    conversation = Conversation()
    began = run.now("began")

    def model_turn(history: str) -> Turn:
        return take_turn(run, plan, conversation, began)

    for number in itertools.count(1):
        turn = run.step(f"turn:{number}", model_turn, history=conversation.digest)
        exchange = Exchange(turn)
        _make_calls(run, plan, exchange)
        ending = next((outcome for outcome in exchange.outcomes if _is(outcome, *controls.ENDINGS)), None)
        in_plain_text = not (turn.requests or turn.problem)
        if in_plain_text and plan.plain_text == "ask":
            exchange.answer = run.ask(f"question:{number}", turn.text)
            exchange.evidence.append(f"question:{number}")
        conversation.add(exchange)
        last = ending is not None or (in_plain_text and plan.plain_text == "finish")
        _record_progress(run, conversation, number, last=last)
        if ending and _is(ending, controls.give_up.name):
            raise GiveUp(ending.arguments["reason"])
        # An owner who rewinds to the last checkpoint sends the work back, and the conversation goes on.
        if last and not run.step(f"closing:{number}", lambda: len(run.rewinds()) > conversation.rewinds):
            break
    return {"summary": ending.arguments["summary"] if ending else turn.text}


def _is(outcome: Outcome, *names: str) -> bool:
    return outcome.request.control and outcome.request.tool in names and outcome.state == "succeeded"


def _make_calls(run: Run, plan: Plan, exchange: Exchange) -> None:
    turn = exchange.turn
    calls = [
        (request, {} if request.problem else arguments_of(call))
        for request, call in zip(turn.requests, calls_of(turn.reply), strict=True)
    ]
    # All are proposed before any is waited for, so that reviewers see them together and decide each by itself.
    handles = {
        request.name: _propose(run, plan, request, arguments, turn.text)
        for request, arguments in calls
        if not (request.problem or request.control)
    }
    for request, arguments in calls:
        if request.problem:
            outcome = Outcome(request, "refused", wording.refused(request.problem))
        elif request.control:
            outcome = _control(run, exchange, request, arguments)
        else:
            outcome = _awaited(run, request, arguments, handles[request.name])
            if outcome.state == "succeeded":
                exchange.evidence.append(request.name)
        exchange.outcomes.append(outcome)


def _propose(run: Run, plan: Plan, request: Request, arguments: dict[str, Any], why: str) -> Handle:
    if request.tool not in plan.tools:
        raise Blocked("missing_data", f"The tool {request.tool}, which this run has called, no longer exists.")
    tool = plan.tools[request.tool].options(why=wording.clipped(why, MOST_WORDS))
    return run.propose(request.name, tool, **arguments)


def _awaited(run: Run, request: Request, arguments: dict[str, Any], handle: Handle) -> Outcome:
    result = None
    try:
        result = values.plain(values.salvage(handle.result())[0])
        state, text = "succeeded", wording.shown(result)
    except Denied as denial:
        state, text = "denied", wording.denied(denial.reason)
    except ToolFailed as failure:
        state, text = "failed", wording.failed(failure.cause, failure.message)
    effect = run.effect(request.name)
    if effect is not None and effect.edited:
        arguments, text = effect.arguments, wording.edited(effect.arguments, text)
    return Outcome(request, state, text, arguments, result, effect=effect is not None)


def _control(run: Run, exchange: Exchange, request: Request, given: dict[str, Any]) -> Outcome:
    arguments = controls.CONTROLS[request.tool].parameters.validate(given)
    result: Any = "Recorded."
    if request.tool == controls.checkpoint.name:
        exchange.checkpoints.append(arguments)
    elif request.tool == controls.ask_owner.name:
        choices = list(dict.fromkeys(arguments["choices"])) or None
        result = run.ask(request.name, arguments["question"], choices=choices)
        exchange.evidence.append(request.name)
    elif request.tool == controls.keep_file.name:
        # Not evidence: like a summary, it is only the model's own words.
        result = run.step(request.name, run.artifact, arguments["name"], arguments["text"]).model_dump()
    return Outcome(request, "succeeded", wording.shown(result), arguments, result)


def _record_progress(run: Run, conversation: Conversation, number: int, *, last: bool) -> None:
    """Write the model's checkpoint, or one from the record. Either way the evidence is the record's."""
    exchange = conversation.exchanges[-1]
    evidence = [name for earlier in conversation.unrecorded for name in earlier.evidence]
    if not exchange.checkpoints:
        if not (evidence if last else exchange.turn.checkpoint_due):
            return
        exchange.checkpoints.append({"summary": _from_record(conversation.unrecorded)})
    # Several in one reply become one, since the later ones would count as showing no progress.
    stated = exchange.checkpoints
    run.checkpoint(
        f"checkpoint:{number}",
        "\n".join(item["summary"] for item in stated),
        evidence=evidence,
        decisions=[line for item in stated for line in item.get("decisions", ())],
        blockers=[line for item in stated for line in item.get("blockers", ())],
        next=stated[-1].get("next", ""),
    )
    conversation.unrecorded = []


def _from_record(exchanges: list[Exchange]) -> str:
    facts: Counter[str] = Counter()
    for exchange in exchanges:
        for outcome in exchange.outcomes:
            if outcome.state == "refused":
                facts["a call could not be made"] += 1
            elif not outcome.request.control:
                facts[f"{outcome.request.tool} {'was denied' if outcome.state == 'denied' else outcome.state}"] += 1
            elif _is(outcome, controls.ask_owner.name):
                facts["the owner answered"] += 1
        if exchange.answer is not None:
            facts["the owner answered"] += 1
    told = [fact if count == 1 else f"{fact} {count} times" for fact, count in facts.items()]
    return f"From the record: {'; '.join(told) or 'no tool was called'}."
