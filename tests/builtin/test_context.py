"""Long conversations: what they store, and how they go on when they outgrow the model's context."""

import json

import pytest

from tests.support.model_server import Error, calls, says

pytestmark = pytest.mark.sqlite

FINISH = calls("finish", summary="Settled.")


def size(request):
    return len(json.dumps(request.body, ensure_ascii=False).encode())


def reading(desk, turns, limit=None):
    """A question, a refund, and then reads of 1,500 bytes each, with a checkpoint whenever one is due."""
    desk.shop.status = {str(order): f"{order:03}" * 500 for order in range(turns)}
    opening = [says("Which card?"), calls("refund", order="first", amount="20")]
    replies = iter([*opening, *(calls("get_order", order=str(order)) for order in range(turns)), FINISH])

    def script(request):
        if limit and size(request) > limit:
            return Error(400, "The prompt is too long.", code="context_length_exceeded")
        reply = next(replies)
        if "A checkpoint is due" in request.texts()[-1]:
            reply += calls("checkpoint", summary=f"Reached {reply.calls[0][1].get('order')}.")
        return reply

    run = desk.start(script)
    desk.answer(run, "The one that ends in 7447.")
    desk.world.approve(run)
    assert desk.world.state(run) == "completed"
    return run


def assert_continues_from_checkpoints(desk, run):
    opening = desk.last.texts("user")[0]
    left_out = run.steps.filter(name__startswith="turn:").order_by("position").last().result["since"]
    covering = run.checkpoints.filter(name__in=[f"checkpoint:{turn + 1}" for turn in range(left_out)])
    assert opening.startswith("Settle order 7.") and "outgrew your context" in opening
    assert covering.order_by("position").last().summary in opening
    assert '"order": "first"' in opening and "ends in 7447" in opening
    assert desk.shop.status["14"] in desk.last.texts("tool")[-2] + desk.last.texts("tool")[-1]
    assert desk.shop.orders == ["first"]


def test_a_known_context_is_never_exceeded(desk):
    desk.connect(context_tokens=6000)
    run = reading(desk, 15)
    assert max(map(size, desk.model.requests)) / 3 + desk.last.body["max_tokens"] <= 6000
    assert_continues_from_checkpoints(desk, run)


def test_an_unknown_context_is_learnt_from_the_first_refusal(desk):
    run = reading(desk, 15, limit=18_000)
    assert sum(size(request) > 18_000 for request in desk.model.requests) == 1
    assert_continues_from_checkpoints(desk, run)


def test_a_result_larger_than_the_context_is_cut_and_says_so(world, desk):
    desk.connect(context_tokens=4000)
    desk.shop.status["7"] = "é" * 200_000
    run = desk.start([calls("get_order", order="7"), FINISH])
    assert world.state(run) == "completed" and size(desk.last) < 9000
    assert "more characters are left out" in desk.last.texts("tool")[0]


def test_a_long_reply_does_not_push_out_its_own_results(desk):
    desk.connect(context_tokens=6000)
    desk.shop.status["7"] = "x" * 3000
    reply = says("Hmm. " * 600) + calls("get_order", order="7")
    desk.start([reply, reply, FINISH])
    assert "outgrew your context" in desk.last.texts("user")[0] and "x" * 3000 in desk.last.texts("tool")[0]


def test_a_context_too_small_for_the_instructions_goes_to_a_person(world, desk):
    run = desk.start([Error(400, "Too long.", code="context_length_exceeded")])
    assert world.state(run) == "blocked: agent_error" and "context is too small" in run.reason_detail


def test_storage_grows_in_step_with_the_conversation(desk):
    def stored(run):
        return sum(len(str(list(rows.values_list()))) for rows in (run.steps, run.checkpoints, run.events))

    assert stored(reading(desk, 16)) <= 2.2 * stored(reading(desk, 8))
