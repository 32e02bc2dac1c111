from dataclasses import replace
from decimal import Decimal

import pytest

from approvals import scopes
from approvals.scopes import ScopeTerms, Subject
from runs.refusals import Invalid, shaped

ARGUMENTS = {"order": 1, "amount": "20", "card": {"kind": "visa", "last": 1}}
REVIEWED = Subject(ARGUMENTS, ["order:1"], Decimal(20), "EUR")
TERMS = {
    "count": 5,
    "seconds": 3600,
    "total_amount": "100",
    "resources": ["order:*"],
    "arguments": {"order": "any", "amount": {"at_most": "50"}, "card.kind": {"one_of": ["visa", "amex"]}},
}


def later(**changes):
    arguments = ARGUMENTS | changes
    return Subject(arguments, [f"order:{arguments['order']}"], Decimal(arguments["amount"]), "EUR")


def misfit(subject, terms=TERMS, uses=1, used=20):
    return scopes.misfit(ScopeTerms(**terms), REVIEWED, subject, uses=uses, amount_used=Decimal(used))


def test_a_scope_covers_up_to_its_limits():
    assert misfit(later(order=2, amount="50", card={"kind": "amex", "last": 1}), uses=4, used=50) is None
    assert "count of 5 is used up" in misfit(later(), uses=5)
    assert "19.99 EUR left" in misfit(later(), used="80.01")


@pytest.mark.parametrize(
    ("subject", "why"),
    [
        (later(amount="50.01"), "amount is at most 50"),
        (later(amount="-1"), "amount is at most 50"),
        (later(card={"kind": "VISA", "last": 1}), 'card.kind is "visa" or "amex"'),
        (later(card={"kind": "visa", "last": True}), '"card.last" is not as it was reviewed'),
        (later(card={"kind": "visa"}), '"card.last" is not as it was reviewed'),
        (later(payee="other"), '"payee" is not as it was reviewed'),
        (later(**{"card.kind": "other"}), "is not as it was reviewed"),
        (later(order="1/../../user:2"), "does not cover"),
        (replace(REVIEWED, resources=["order:1", "user:1"]), "does not cover user:1"),
        (replace(REVIEWED, resources=[]), "names no resource"),
        (replace(REVIEWED, currency="KWD"), "in EUR, not KWD"),
        (replace(REVIEWED, amount=None), "no amount that can be counted"),
        (replace(REVIEWED, amount=Decimal("NaN")), "no amount that can be counted"),
    ],
)
def test_what_the_reviewer_did_not_open_is_not_covered(subject, why):
    assert why in misfit(subject)


def test_by_default_everything_must_stay_the_same():
    bare = {"count": 2, "seconds": 60}
    assert misfit(REVIEWED, bare) is None
    assert "does not cover order:2" in misfit(later(order=2), bare)
    assert "amount is not as it was reviewed" in misfit(replace(REVIEWED, amount=Decimal(21)), bare)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"arguments": {"ordre": "any"}}, 'no argument "ordre". It has: order, amount, card.kind, card.last'),
        ({"arguments": {"order": "all"}}, 'should be "same", "any"'),
        ({"total_amount": None}, "needs a total amount"),
        ({"total_amount": "19"}, "must cover the effect under review"),
        ({"resources": ["user:*"]}, "must cover the effect under review"),
        ({"count": 0}, "count"),
        ({"seconds": 31 * 86400}, "seconds"),
    ],
)
def test_terms_that_cannot_have_been_meant_are_refused(change, why):
    scopes.check(ScopeTerms(**TERMS), REVIEWED)
    with pytest.raises(Invalid, match=why):
        scopes.check(shaped(ScopeTerms, TERMS | change), REVIEWED)


def test_the_terms_are_said_in_one_sentence():
    assert scopes.sentence(ScopeTerms(**TERMS), "refund", REVIEWED) == (
        "Allows up to 5 calls of refund, counting this one, within 1 hour, for at most 100 EUR in total, on order:*, "
        'where order is anything, amount is at most 50, card.kind is "visa" or "amex" '
        "and every other argument stays the same."
    )
