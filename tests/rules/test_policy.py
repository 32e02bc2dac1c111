from decimal import Decimal

import pytest

from approvals.policy import Policy

TOOL = "refund"


def judge(policy, *, risk="high", arguments=None, resources=("order:1",), amount=None, currency="EUR"):
    amount = None if amount is None else Decimal(amount)
    return Policy(**policy).judge(TOOL, risk, arguments or {}, list(resources), amount, currency)


def rule(outcome, **conditions):
    return {"name": outcome, "outcome": outcome, **conditions}


@pytest.mark.parametrize(("risk", "outcome"), [("read", "allow"), ("low", "allow"), ("high", "review"), ("", "review")])
def test_with_no_rule_risk_decides(risk, outcome):
    assert judge({}, risk=risk).outcome == outcome
    assert judge({"tools": {TOOL: {"risk": "high"}}}, risk=risk).outcome == "review"


def test_the_strictest_rule_wins_in_any_order():
    rules = [
        rule("allow"),
        rule("review", amount={"above": 50}, quorum=2),
        rule("deny", amount={"above": 500}),
        {"name": "another tool", "tool": "send_*", "outcome": "deny"},
    ]
    for ordered in (rules, rules[::-1]):
        rulings = [judge({"rules": ordered}, amount=amount) for amount in ("50", "50.01", "500.01")]
        assert [(each.outcome, each.rule, each.quorum) for each in rulings] == [
            ("allow", "allow", 1),
            ("review", "review", 2),
            ("deny", "deny", 1),
        ]


def test_a_rule_cannot_lower_the_quorum():
    assert judge({"quorum": 3, "rules": [rule("review", quorum=2)]}).quorum == 3
    assert judge({"quorum": 3, "tools": {TOOL: {"quorum": 1}}}).quorum == 1


@pytest.mark.parametrize(
    ("policy", "amount", "by"),
    [
        ({"tools": {TOOL: {"deny": True}}}, 1, "tools.refund.deny"),
        ({"resources": ["user:*"]}, 1, "resources"),
        ({"tools": {TOOL: {"resources": ["order:2*"]}}}, 1, "tools.refund.resources"),
        ({}, -1, "amount.invalid"),
        ({}, "NaN", "amount.invalid"),
    ],
)
def test_no_rule_allows_what_is_out_of_bounds(policy, amount, by):
    ruling = judge(policy | {"rules": [rule("allow")]}, amount=amount)
    assert (ruling.outcome, ruling.rule) == ("deny", by)


def test_only_a_read_may_name_no_resource_under_a_pattern():
    policy = {"resources": ["order:*"]}
    assert judge(policy, risk="read", resources=[]).outcome == "allow"
    assert judge(policy, risk="low", resources=[]).outcome == "deny"


def answer(conditions, **call):
    """What a rule's conditions say: True, False, or None for in doubt."""
    allows = judge({"rules": [rule("allow", **conditions)]}, **call).outcome == "allow"
    denies = judge({"rules": [rule("deny", **conditions)]}, **call).outcome == "deny"
    return {(True, True): True, (False, False): False, (False, True): None}[allows, denies]


@pytest.mark.parametrize(
    ("condition", "value", "expected"),
    [
        ({"equals": "prod"}, "prod", True),
        ({"equals": "prod"}, "test", False),
        ({"equals": "prod"}, " PROD", None),
        ({"equals": "prod"}, "pr\u200bod", None),
        ({"equals": "prod"}, {"name": "prod"}, None),
        ({"equals": 5}, "5.0", True),
        ({"equals": True}, 1, None),
        ({"one_of": ["a", "b"]}, ["a", "b"], True),
        ({"one_of": ["a", "b"]}, ["a", "c"], None),
        ({"not_one_of": ["main"]}, "draft", True),
        ({"not_one_of": ["main"]}, "Main", None),
        ({"at_most": 50}, "50.00", True),
        ({"at_most": 50}, 50.01, False),
        ({"at_most": 50}, -5000, None),
        ({"at_most": 50}, "fifty", None),
        ({"at_least": -10, "at_most": 50}, -5, True),
        ({"matches": ["*@example.com"]}, "a@EXAMPLE.com", True),
        ({"matches": ["*@example.com"]}, "a@other.test", False),
        ({"matches": ["*@example.com"]}, "a@other.test, b@example.com", None),
        ({"not_matches": ["*@example.com"]}, ["a@other.test"], True),
        ({"contains": ["DROP TABLE"]}, "x; DROP TABLE y", True),
        ({"contains": ["DROP TABLE"]}, "drop\n  table y", None),
        ({"contains": ["DROP TABLE"]}, "SELECT 1", False),
        ({"present": True}, None, False),
        ({"present": False}, [], True),
    ],
)
def test_doubt_never_allows_and_never_escapes_a_restriction(condition, value, expected):
    assert answer({"arguments": {"it": condition}}, arguments={"it": value}) is expected


def test_a_path_reaches_into_objects_and_lists():
    arguments = {"lines": [{"price": 5}, {"price": 500}], "a.b": 1}
    for path, expected in {"lines.0.price": True, "lines.1.price": False, "lines.price": None, "a\\.b": True}.items():
        assert answer({"arguments": {path: {"at_most": 50}}}, arguments=arguments) is expected
    assert answer({"arguments": {"missing": {"at_most": 50}}}, arguments=arguments) is None


def test_an_amount_in_another_currency_or_none_is_in_doubt():
    small = {"amount": {"at_most": 50}, "currency": "eur"}
    assert [answer(small, amount=5), answer(small, amount=5, currency="KWD"), answer(small)] == [True, None, None]
    assert "could not be ruled out" in judge({"rules": [rule("deny", **small)]}).why


def test_one_resource_is_enough_to_restrict_and_all_are_needed_to_allow():
    outside = {"resources_outside": ["mail:*@example.com"]}
    ours, theirs = "mail:a@example.com", "mail:a@other.test"
    answers = [answer(outside, resources=names) for names in ([theirs], [ours], [ours, theirs], [])]
    assert answers == [True, False, None, None]


def test_a_tool_is_denied_outright_only_by_a_rule_without_conditions():
    assert Policy(rules=[rule("deny", tool="ref*")]).denies(TOOL)
    assert not Policy(rules=[rule("deny", amount={"above": 1})]).denies(TOOL)


def test_a_tools_lease_terms_come_before_the_agents():
    policy = Policy(lease_seconds=60, tools={TOOL: {"lease_seconds": 30, "max_amount": "9.50"}})
    own, other = policy.lease_terms(TOOL), policy.lease_terms("other")
    assert (own.seconds, own.max_amount, other.seconds, other.max_amount) == (30, Decimal("9.50"), 60, None)
