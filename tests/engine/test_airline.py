"""The tool calls of 100 recorded conversations of τ-bench (Sierra Research), through a hosted agent."""

import json
from collections import Counter

from approvals.models import Approval
from rienda import NotApplied, ToolFailed, agent, tool
from runs import intents, seals
from runs.models import Effect, Receipt, Run

WRITES = ("book_reservation", "cancel_reservation", "send_certificate", "update_reservation_")


def calls_of(recording):
    messages = recording["messages"]
    return [
        (call["function"]["name"], json.loads(call["function"]["arguments"]), messages[at + 1 + offset]["content"])
        for at, message in enumerate(messages)
        for offset, call in enumerate(message.get("tool_calls") or ())
    ]


def test_each_recorded_write_waits_for_approval_and_reaches_the_target_once(world, shared_data):
    recordings = [calls_of(json.loads(line)) for line in shared_data("airline-runs.jsonl").read_text().splitlines()]
    by_key, received = {}, Counter()

    def declare(name):
        def perform(call, /, **arguments):
            recorded_name, recorded_arguments, result = by_key[call.key]
            if name.startswith(WRITES):
                received[call.key, (name, arguments) == (recorded_name, recorded_arguments)] += 1
            if result.startswith("Error"):
                raise NotApplied("invalid_input", result)
            return result

        return tool(perform, name=name, schema={"type": "object"}, risk="high" if name.startswith(WRITES) else "read")

    tools = {name: declare(name) for name in sorted({name for calls in recordings for name, _, _ in calls})}

    @agent(tools=tools.values())
    def airline(run, recording: int):
        results = []
        for number, (name, arguments, _) in enumerate(recordings[recording]):
            try:
                results.append(run.call(f"call {number}", tools[name], **arguments))
            except ToolFailed as failure:
                results.append(failure.message)
        return results == [result for _, _, result in recordings[recording]]

    airline.verify(lambda run, as_recorded: as_recorded)
    for index, calls in enumerate(recordings):
        run = world.create(airline, {"recording": index})
        by_key |= {intents.key(run, f"call {number}"): call for number, call in enumerate(calls)}
    world.work()

    while pending := list(Approval.objects.filter(state="pending").select_related("effect")):
        for approval in pending:
            assert (approval.effect.key, True) not in received
            world.approve(approval, work=False)
        world.work()

    assert (len(received), set(received.values()), all(same for _, same in received)) == (121, {1}, True)
    assert Counter(Effect.objects.values_list("state", flat=True)) == {"succeeded": 88, "failed": 33}
    assert Approval.objects.filter(state="used").count() == 121
    assert Run.objects.filter(state="completed").count() == 100
    assert sum(bool(seals.verify(receipt.document())) for receipt in Receipt.objects.all()) == 100
