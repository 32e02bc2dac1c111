import asyncio
import json
import subprocess
import sys
from datetime import date
from decimal import Decimal
from typing import Annotated

import httpx
import pydantic
import pytest

from rienda import Absent, DefinitionError, Found, NotApplied, agent, canonical, tool
from rienda.errors import InvalidArguments
from rienda.failures import Failure, classify
from runs import specs

CALL = object()


class Address(pydantic.BaseModel):
    city: str
    tags: set[str] = set()


@pytest.fixture
def refund():
    @tool(resource="order:{order}", amount="amount", currency="currency")
    def refund(call, order: int, amount: Decimal, currency: str = "eur", on: date | None = None):
        """Give money back."""
        return order, amount, on

    return refund


def test_a_tool_is_high_risk_unless_it_says_otherwise(refund):
    assert (refund.name, refund.description, refund.risk) == ("refund", "Give money back.", "high")
    assert refund.schema["required"] == ["order", "amount"]
    assert refund(CALL, 1, "unchecked") == (1, "unchecked", None)


def test_what_is_reviewed_is_what_the_function_gets(refund):
    reviewed = refund.parameters.validate({"order": "7", "amount": Decimal("4.20"), "on": date(2031, 3, 4)})
    assert reviewed == {"order": 7, "amount": "4.20", "currency": "eur", "on": "2031-03-04"}
    assert refund.perform(CALL, reviewed) == (7, Decimal("4.20"), date(2031, 3, 4))
    facts = refund.resources(CALL, reviewed), refund.amount(CALL, reviewed), refund.currency(CALL, reviewed)
    assert facts == (["order:7"], Decimal("4.20"), "EUR")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"order": "seven"}, "order: Input should be a valid integer"),
        ({"amuont": 1}, "amuont: Extra inputs"),
        ({"amount": "NaN"}, "amount: Input should be a finite number"),
        ({"amount": "-1"}, "The amount -1 is not a finite, non-negative number"),
        ({"currency": "a\x00"}, "NUL"),
    ],
)
def test_arguments_that_do_not_fit_are_refused_by_name(refund, change, cause):
    with pytest.raises(InvalidArguments, match=cause):
        refund.amount(CALL, refund.parameters.validate({"order": 1, "amount": 1} | change))


def test_a_validator_that_keeps_changing_a_value_is_refused():
    @tool
    def pay(call, cents: Annotated[int, pydantic.AfterValidator(lambda value: value * 100)]): ...

    with pytest.raises(InvalidArguments, match="cannot be reviewed"):
        pay.parameters.validate({"cents": 5})


def test_sets_at_any_depth_have_one_spelling_and_lists_keep_their_order():
    @tool
    def label(call, tags: set[str], places: dict[str, list[Address]], order: list[str]): ...

    letters = list("zyxwvutsrqponm")
    given = {"tags": letters, "places": {"home": [{"city": "A", "tags": letters}]}, "order": letters}
    assert label.parameters.validate(given) == {
        "tags": sorted(letters),
        "places": {"home": [{"city": "A", "tags": sorted(letters)}]},
        "order": letters,
    }


def test_a_parameter_may_have_any_name():
    @tool
    def send(call, json: int, schema: str, _from: str, model_config: bool = True, **rest):
        return json, schema, _from, model_config, rest

    reviewed = send.parameters.validate({"json": 1, "schema": "s", "_from": "f", "more": [2]})
    assert send.perform(CALL, reviewed) == (1, "s", "f", True, {"more": [2]})


def test_a_function_cannot_change_the_arguments_that_were_reviewed():
    def spoil(call, **arguments):
        arguments["items"].append("more")

    for spoiler in (tool(spoil), tool(spoil, schema={"type": "object"})):
        reviewed = spoiler.parameters.validate({"items": ["one"]})
        spoiler.perform(CALL, reviewed)
        assert reviewed == {"items": ["one"]}


def test_a_json_schema_gives_checks_and_defaults():
    schema = {"properties": {"page": {"type": "integer", "default": 1}, "sort": {"enum": ["new"], "default": "old"}}}
    search = tool(lambda call, **arguments: arguments, name="search", schema=schema)
    assert search.parameters.validate({}) == {"page": 1}
    with pytest.raises(InvalidArguments, match="page: 'x' is not of type 'integer'"):
        search.parameters.validate({"page": "x"})


def test_every_schema_of_githubs_server_makes_a_tool(shared_data):
    listed = [json.loads(line) for line in shared_data("github-tools.jsonl").read_text().splitlines()]
    made = [tool(lambda call, **_: None, name=each["name"], schema=each["inputSchema"]) for each in listed]
    assert len({canonical.digest(specs.of_tool(each) | {"name": each.name}) for each in made}) == 117
    for each in made:
        if each.schema.get("required"):
            with pytest.raises(InvalidArguments, match="required"):
                each.parameters.validate({})


def test_a_hook_gets_just_what_it_asks_for(refund):
    reviewed = refund.parameters.validate({"order": 7, "amount": "4.20"})
    for hook, expected in [
        (lambda call, order: Found((call, order)), Found((CALL, 7))),
        (lambda amount: Found(amount), Found(Decimal("4.20"))),
        (lambda context, **all: Found((context, len(all))), Found((CALL, 4))),
        (lambda: Absent(), Absent()),
    ]:
        refund.reconcile(hook)
        assert refund.ask("reconcile", reviewed, call=CALL) == expected
    refund.reconcile(lambda call, ordre: None)
    with pytest.raises(DefinitionError, match="takes 'ordre', which its tool does not"):
        refund.ask("reconcile", reviewed, call=CALL)


def test_an_undo_is_a_high_risk_tool_on_the_same_resources(refund):
    undo = refund.undo(lambda call, order, result: (order, result))
    arguments = {"arguments": refund.parameters.validate({"order": 7, "amount": 1}), "result": "re_1"}
    assert (undo.name, undo.risk, undo.resources(CALL, arguments)) == ("refund.undo", "high", ["order:7"])
    assert undo.perform(CALL, arguments) == (7, "re_1")
    assert list(agent(lambda run: None, name="refunds", tools=[refund]).tools) == ["refund", "refund.undo"]


def test_an_explanation_belongs_to_one_call(refund):
    assert (refund.options(why="Broken on arrival").why, refund.why) == ("Broken on arrival", "")


def test_async_tools_share_a_loop_that_survives_an_exit():
    @tool
    async def which_loop(call, leave: bool = False):
        if leave:
            sys.exit(3)
        return asyncio.get_running_loop()

    first = which_loop.perform(CALL, {})
    with pytest.raises(SystemExit):
        which_loop.perform(CALL, {"leave": True})
    assert which_loop.perform(CALL, {}) is first


def pay(call, order: int): ...


async def waits(run): ...


@pytest.mark.parametrize(
    ("define", "cause"),
    [
        (lambda: tool(pay, risky="low"), "'risky' is not an option"),
        (lambda: tool(pay, risk="medium"), "risk: Input should be 'read', 'low' or 'high'"),
        (lambda: tool(pay, resource="order:{id}"), "refers to 'id'"),
        (lambda: tool(pay, resource="order:{order"), "broken resource template"),
        (lambda: tool(pay, amount="total"), "refers to 'total'"),
        (lambda: tool(pay, idempotent=True), "idempotent"),
        (lambda: tool(pay, cost=-1), "cost"),
        (lambda: tool(pay, name="pay now"), "cannot name a tool"),
        (lambda: tool(pay, not_applied=["ValueError"]), "not_applied"),
        (lambda: tool("pay"), "decorates a function"),
        (lambda: tool(lambda: None, name="pay"), "must take the call"),
        (lambda: tool(lambda call, *orders: None, name="pay"), "orders must be a keyword parameter"),
        (lambda: agent("pay"), "decorates a function"),
        (lambda: agent(pay, tools=[pay]), "not a @tool"),
        (lambda: agent(pay, tools=[tool(pay), tool(pay)]), "two tools called pay"),
        (lambda: agent(waits), "must be a plain function"),
        (lambda: NotApplied("slow"), "not a cause"),
    ],
)
def test_a_definition_that_cannot_work_is_refused_at_once(define, cause):
    with pytest.raises(DefinitionError, match=cause):
        define()


def status_error(status):
    return httpx.HTTPStatusError("refused", request=None, response=httpx.Response(status))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (httpx.ReadTimeout("slow"), "timeout"),
        (ConnectionResetError(), "unavailable"),
        (status_error(429), "rate_limited"),
        (status_error(401), "unauthorized"),
        (status_error(422), "invalid_input"),
        (status_error(503), "unavailable"),
        (KeyError("id"), "bug"),
    ],
)
def test_an_error_has_a_cause_but_is_no_proof_that_nothing_happened(error, cause):
    assert (classify(error).cause, classify(error).certain) == (cause, False)
    assert classify(error, not_applied=(type(error),)).certain


def test_only_the_tool_can_say_that_nothing_happened():
    assert classify(NotApplied("rate_limited", "Wait\x00", retry_after=2)) == Failure(
        "rate_limited", "Wait\ufffd", True, 2
    )
    assert classify(NotApplied("timeout", retry_after=float("nan"))).retry_after is None


def test_the_sdk_loads_without_a_server():
    script = "import rienda, sys; print(*sorted({'django', 'celery', 'runs'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
