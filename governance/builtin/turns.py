"""One model turn, as the body of a step: what to send, what it may cost, and what the reply asks for."""

import itertools
import re
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from governance.builtin import prompts, wording
from governance.builtin.controls import CONTROLS, ENDINGS, checkpoint
from governance.builtin.conversation import Conversation, Message, Request, Turn, arguments_of, calls_of, text_of
from governance.builtin.prompts import Material, Prompt
from governance.builtin.providers import Model, Reply, ReplyLost, TooLong, storable
from rienda import Blocked, NotApplied, Run, Tool, canonical

_CALLABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_STOPPED = {"length": wording.CUT_OFF, "content_filter": wording.FILTERED, "error": wording.FILTERED}


@dataclass(frozen=True)
class Plan:
    """An agent's definition, with today's tools. `missing` names the chosen tools that no longer exist."""

    instructions: str
    connection: str
    plain_text: str
    checkpoint_turns: int
    tools: dict[str, Tool]
    missing: list[str]


def take_turn(run: Run, plan: Plan, conversation: Conversation, began: datetime) -> Turn:
    model = Model(run.connection(plan.connection))
    if run.contract.budget.cost is not None and model.cost(1000, 1000) is None:
        raise Blocked(
            "budget_exhausted",
            f"The run has a cost limit, and the price of {model.settings.model} is not known. "
            f"An admin can enter it on the connection {plan.connection}, or the owner can remove the limit.",
        )
    exchanges = conversation.exchanges
    learnt = exchanges[-1].turn.room if exchanges else None
    room = min(model.context - model.reply_tokens if model.context else prompts.UNKNOWN_ROOM, learnt or 10**9)
    offered = _offered(run, plan)
    brief = wording.brief(run.contract, began, plan.missing)
    new_brief = brief if brief != conversation.brief else ""
    rewinds = run.rewinds()[conversation.rewinds :]
    lines = {effect.name: wording.kept_line(effect) for effect in run.kept()}
    kept = {name: line for name, line in lines.items() if conversation.kept.get(name) != line}
    due = _checkpoint_due(run, plan, conversation, room)
    material = Material(
        wording.system(plan.instructions, plan.plain_text),
        brief,
        [_definition(name, tool) for name, tool in offered.items()],
        exchanges,
        prompts.news(new_brief, rewinds, kept, due, first=not exchanges),
    )
    started = time.monotonic()
    reply, prompt, smaller = _paid_for(run, model, material, room)
    message = reply.message
    problem = _STOPPED.get(message.get("finish_reason", ""), "")
    if not (problem or text_of(message) or calls_of(message)):
        problem = wording.EMPTY
    alone = sum(call["tool_name"] != checkpoint.name for call in calls_of(message)) == 1
    requests = []
    for index, call in enumerate(calls_of(message), 1):
        name = _unused(run, f"call:{len(exchanges) + 1}.{index}")
        requests.append(Request(name, "", problem) if problem else _judged(call, name, offered, alone=alone))
    return Turn(
        reply=_fit_to_resend(storable(message), conversation),
        requests=requests,
        problem=problem,
        brief=new_brief,
        rewinds=rewinds,
        kept=kept,
        checkpoint_due=due,
        since=prompt.since,
        room=smaller or learnt,
        seconds=round(time.monotonic() - started, 1),
        usage_estimated=reply.tokens is None,
    )


def _paid_for(run: Run, model: Model, material: Material, room: int) -> tuple[Reply, Prompt, int | None]:
    """The reply, the prompt that got it and, if the provider refused a longer one, the room that there really is."""

    def estimated(output_tokens: int) -> dict[str, Any]:
        return {"cost": model.cost(prompt.tokens, output_tokens) or 0, "tokens": prompt.tokens + output_tokens}

    prompt, reply, smaller = material.fitted(room), None, None
    run.reserve(**estimated(model.reply_tokens))
    while reply is None:
        try:
            reply = model.request(prompt.messages, material.tools)
        except ReplyLost:
            run.spend(**estimated(model.reply_tokens))
            raise
        except TooLong as refusal:
            smaller = prompt.tokens * 2 // 3
            refused, prompt = prompt, material.fitted(smaller)
            if prompt.tokens >= refused.tokens:
                advice = "The model's context is too small for this agent's instructions, tools and objective."
                raise NotApplied("bug", f"{advice} {refusal.message}") from None
    if reply.tokens is not None and reply.cost is not None:
        run.spend(reply.cost, reply.tokens)
    else:
        guess = estimated(prompts.tokens(storable(reply.message)["parts"]))
        run.spend(guess["cost"], reply.tokens or guess["tokens"])
    return reply, prompt, smaller


def _checkpoint_due(run: Run, plan: Plan, conversation: Conversation, room: int) -> bool:
    """Well before the contract would count one as missed, or the context would lose what none has covered."""
    since, stop = conversation.unrecorded, run.contract.stop
    if not since:
        return False
    said = [[exchange.turn.reply["parts"], [outcome.text for outcome in exchange.outcomes]] for exchange in since]
    return (
        len(since) + 1 >= plan.checkpoint_turns
        or sum(1 + len(exchange.outcomes) for exchange in since) * 2 >= stop.checkpoint_steps
        or sum(exchange.turn.seconds for exchange in since) * 2 >= stop.checkpoint_minutes * 60
        or prompts.tokens(said) * 4 >= room
    )


def _offered(run: Run, plan: Plan) -> dict[str, Tool]:
    """The contract's tools, under names that providers accept and that hide no control."""
    offered = {}
    for name, tool in plan.tools.items():
        if name in run.contract.tools:
            if name in CONTROLS or not _CALLABLE_NAME.fullmatch(name):
                name = f"_{_callable(name)[:54]}_{canonical.digest(name)[:8]}"
            offered[name] = tool
    return offered | CONTROLS


def _callable(name: str) -> str:
    return re.sub("[^A-Za-z0-9_-]", "_", name)[:64]


def _definition(name: str, tool: Tool) -> dict[str, Any]:
    schema = {"type": "object", "properties": {}} | tool.schema
    return {"name": name, "description": tool.description, "parameters_json_schema": schema}


def _judged(call: dict[str, Any], name: str, offered: dict[str, Tool], *, alone: bool) -> Request:
    called = canonical.storable(call["tool_name"])[:100]
    if called not in offered:
        return Request(name, "", f"There is no tool {called!r} in this run. Its tools are: {', '.join(offered)}.")
    try:
        offered[called].parameters.validate(arguments_of(call))
    except ValueError as error:
        return Request(name, "", canonical.storable(f"The arguments of {called} are wrong. {error}"))
    if called in ENDINGS and not alone:
        return Request(name, "", wording.NOT_ALONE)
    return Request(name, offered[called].name, control=called in CONTROLS)


def _unused(run: Run, name: str) -> str:
    """After a rewind, an earlier effect may hold the name that this turn and index would give."""
    names = itertools.chain([name], (f"{name}~{take}" for take in itertools.count(2)))
    return next(candidate for candidate in names if run.effect(candidate) is None)


def _fit_to_resend(reply: Message, conversation: Conversation) -> Message:
    """Models reuse call ids and invent names such as "a.b". Providers then refuse the history that holds them."""
    seen = {call["tool_call_id"] for exchange in conversation.exchanges for call in calls_of(exchange.turn.reply)}
    for call in calls_of(reply):
        call["tool_name"] = _callable(call["tool_name"]) or "_"
        while call["tool_call_id"] in seen:
            call["tool_call_id"] = canonical.digest([call["tool_call_id"], len(seen)])[:9]
        seen.add(call["tool_call_id"])
    return reply
