import re
from decimal import Decimal

import pytest

from approvals import policy_file
from approvals.conditions import ArgumentCondition
from approvals.policy import Policy, Rule, ToolPolicy
from approvals.scopes import ScopeTerms
from rienda import canonical
from runs.refusals import Invalid
from tests.support.environment import ROOT

TOOLS = ["refund", "refund.undo", "send_email", "delete_customer"]
TEXT = """\
# Política de reembolsos
quorum = 1
resources = [
  "order:*",
  "mail:*",
]

[tools.refund]
max_amount = 1234567890123456.78

[[rules]]
name = "Small"
tool = "refund"
outcome = "allow"
amount = { at_most = 50 }

[[rules]]
name = "Envío"
outcome = "review"
arguments.to = { not_matches = ["*@example.com"] }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    policy = policy_file.read(TEXT.replace("\n", "\r\n").encode(encoding), TOOLS)
    assert policy == policy_file.read(TEXT, TOOLS)
    assert (policy.rules[1].name, policy.tools["refund"].max_amount) == ("Envío", Decimal("1234567890123456.78"))


def test_a_legacy_encoding_is_refused_rather_than_guessed():
    with pytest.raises(Invalid, match=r"Line 1: .* Save the file as UTF-8"):
        policy_file.read(TEXT.encode("cp1252"), TOOLS)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("quorum", "qourum", 2, 'Did you mean "quorum"?'),
        ("quorum = 1", 'quorum = "1"', 2, "without quotes"),
        ("quorum = 1", "self_approval = False", 2, "Did you mean false?"),
        ('"mail:*"', '"mail:../*"', 3, '".." segment'),
        ("tools.refund", "tools.refnud", 8, 'Did you mean "refund"?'),
        ("max_amount", "max_ammount", 9, 'Did you mean "max_amount"?'),
        ("max_amount", "decide_seconds", 9, "Move it above the first [table]"),
        ("1234567890123456.78", "-5", 9, "non-negative"),
        ('"Small"', "“Small”", 12, "Use straight quotes"),
        ('tool = "refund"', 'tool = "refunds"', 13, 'Did you mean "refund"?'),
        ('"allow"', '"alow"', 14, 'Did you mean "allow"?'),
        ('"allow"', "allow", 14, 'Did you mean "allow"?'),
        ("at_most = 50", "atmost = 50", 15, 'Did you mean "at_most"?'),
        ("at_most = 50", "above = 50, below = 5", 15, "no number lies between"),
        ('"Envío"', '"Small"', 18, "an earlier rule already uses"),
        ('outcome = "review"', 'outcom = "review"', 19, 'Did you mean "outcome"?'),
        ('outcome = "review"', 'outcome\u00a0= "review"', 19, "U+00A0"),
        ("arguments.to", "arguments.mail.to", 20, 'as in "mail.to"'),
    ],
)
def test_a_mistake_gets_its_line_and_advice(ending, right, wrong, line, advice):
    with pytest.raises(Invalid) as refusal:
        policy_file.read(TEXT.replace(right, wrong).replace("\n", ending).encode(), TOOLS)
    [sentence] = str(refusal.value).splitlines()
    assert sentence.startswith(f"Line {line}: ")
    assert advice in sentence


@pytest.mark.parametrize(
    "text",
    [
        "#" * 300_000,
        "a = " + "[" * 5000,
        "quorum = " + "9" * 5000,
        "budget.cost = nan",
        "budget.cost = 1e99999999999999999999",
    ],
    ids=range(5),
)
def test_an_absurd_file_is_refused(text):
    with pytest.raises(Invalid):
        policy_file.read(text, TOOLS)


def test_json_gets_the_same_advice_without_lines():
    with pytest.raises(Invalid, match=r'^tools\.refund\.denny is not a setting\. Did you mean "deny"\?$'):
        policy_file.from_document({"tools": {"refund": {"denny": True}}}, TOOLS)


def manual_examples(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL)


@pytest.mark.parametrize("text", ["", TEXT, *manual_examples("toml")], ids=lambda text: str(len(text)))
def test_a_policy_survives_being_written_and_stored(text):
    policy = policy_file.read(text, TOOLS)
    assert policy_file.read(policy_file.write(policy), TOOLS) == policy
    assert policy_file.from_document(canonical.parse(canonical.text(policy_file.document(policy))), TOOLS) == policy


def test_the_manual_names_every_setting():
    manual = (ROOT / "docs/policy.md").read_text()
    names = {name for model in (Policy, ToolPolicy, Rule, ArgumentCondition, ScopeTerms) for name in model.model_fields}
    assert [name for name in names if not re.search(rf"`\[*{name}\b", manual)] == []
    assert [ScopeTerms.model_validate_json(text).count for text in manual_examples("json")] == [5]
