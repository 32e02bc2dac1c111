"""The scope builder and the edit form, without JavaScript."""

from decimal import Decimal

import pytest

from approvals.models import Scope, Vote
from tests.reviewing.reading import fields, words

pytestmark = pytest.mark.sqlite
# The arguments of a refund, in order: amount, note, order.
WIDER = {"count": "3", "total_amount": "60,00", "seconds": "1h", "reach": "kind", "rule-2": "any"}
WIDER |= {"rule-0": "at_most", "at_most-0": "25"}
SENTENCE = (
    "Allows up to 3 calls of refund, counting this one, within 1 hour, for at most 60.00 EUR in total, on order:*, "
    "where amount is at most 25, order is anything and every other argument stays the same."
)


class Builder:
    def __init__(self, client, approval, kind):
        self.client, self.url = client, f"{approval.get_absolute_url()}/{kind}"
        typed = fields(client.get(approval.get_absolute_url())) | {"note": "Checked", "step": "open"}
        self.page = client.post(self.url, typed)

    def press(self, step, typed=None):
        self.page = self.client.post(self.url, fields(self.page) | (typed or {}) | {"step": step}, follow=True)
        return self.page


def test_a_scope_starts_narrowest_and_is_restated_before_it_is_granted(world, shop, ask, visit):
    approval = ask("1", "2", "3", "4")
    builder = Builder(visit(world.reviewer), approval, "scope")
    text = words(builder.page)
    assert "Allows this call of refund, within 15 minutes, for at most 20" in text
    assert "on order:1, with the same arguments." in text and "grant this scope" not in text
    assert "Nothing was approved" in words(builder.press("approve", WIDER), 409)
    text = words(builder.press("restate"))
    assert SENTENCE in text and "no observed state" in text and not Vote.objects.exists()

    assert SENTENCE in words(builder.press("approve"))
    world.work()
    assert Scope.objects.get().sentence == SENTENCE and Vote.objects.get().note == "Checked"
    assert shop.orders == ["1", "2", "3"] and world.state(approval.run) == "waiting: approval"


def test_terms_changed_after_the_restatement_are_restated_again(world, ask, visit):
    builder = Builder(visit(world.reviewer), ask("1"), "scope")
    builder.press("restate", WIDER)
    assert "up to 300 calls" in words(builder.press("approve", {"count": "300"}), 409)
    assert not Vote.objects.exists()
    builder.press("approve")
    assert Scope.objects.get().terms["count"] == 300


def test_bad_terms_are_refused_with_the_cause_and_kept(world, ask, visit):
    builder = Builder(visit(world.reviewer), ask("1"), "scope")
    good = fields(builder.page) | WIDER
    for typed, cause in [
        ({"total_amount": "1,234"}, "can be read in two ways"),
        ({"total_amount": ""}, "needs a total amount"),
        ({"seconds": "90"}, "has no unit"),
        ({"seconds": "31d"}, "to 30 days"),
        ({"at_most-0": "5"}, "must cover the effect under review"),
        ({"at_most-0": ""}, "Fill this in"),
        ({"reach": "patterns", "patterns": "mail:*"}, "does not cover order:1"),
        ({"reach": "patterns", "patterns": ""}, "at least one pattern"),
        ({"reach": "patterns", "patterns": "order:../x"}, ".."),
        ({"rule-2": "one_of", "one_of-2": ""}, "Fill this in"),
        ({"count": "0"}, "greater than or equal to 1"),
    ]:
        text = words(builder.press("restate", good | typed), 422)
        assert cause in text and "grant this scope" not in text
        assert (typed | {"note": "Checked"}).items() <= fields(builder.page).items()
    typed = {"rule-2": "one_of", "one_of-2": "1\r\n7", "at_most-2": "left over", "reach": "same"}
    text = words(builder.press("restate", good | typed))
    assert 'order is "1" or "7"' in text and "Widen the resources too" in text


def test_a_second_approver_can_grant_the_same_scope_or_leave_it(world, shop, ask, visit):
    world.add(shop.agent, quorum=2)
    client = visit(world.second_reviewer)
    for order, joins in (("1", False), ("2", True)):
        approval = ask(order)
        builder = Builder(visit(world.reviewer), approval, "scope")
        builder.press("restate", WIDER)
        builder.press("approve")
        url = approval.get_absolute_url()
        page = client.get(url)
        assert SENTENCE in words(page)
        assert "on offer has changed" in words(client.post(f"{url}/approve", fields(page) | {"offer": "other"}), 409)
        offer = {"offer": page.context["review"].offer["digest"]} if joins else {}
        text = words(client.post(f"{url}/approve", fields(page) | offer, follow=True))
        assert Scope.objects.exists() == joins and ("was not granted" in text) != joins


def test_an_edit_is_checked_shown_and_then_sent(world, shop, ask, visit):
    builder = Builder(visit(world.reviewer), ask("1"), "edit")
    assert "is not a number" in words(builder.press("restate", {"argument-amount": "half"}), 422)
    text = words(builder.press("restate", {"argument-amount": "12,50"}))
    assert "amount −20" in text and "Approve: Refund 12.5" in text and not Vote.objects.exists()
    assert "Edited by reviewer" in words(builder.press("approve"))
    world.work()
    assert [made["amount"] for made in shop.refunds] == [Decimal("12.50")]


def test_an_edit_leaves_the_other_arguments_exactly_as_they_were(world, propose, visit):
    payload = {"id": 2**63 + 1, "text": "one\r\ntwo\n\u200b", "flag": False, "size": 1}
    builder = Builder(visit(world.reviewer), propose(payload), "edit")
    assert "size −1+2" in words(builder.press("restate", {"argument-payload.size": "2"}))
    assert "Approved by reviewer" in words(builder.press("approve"))
    world.work()
    assert propose.sent == [payload | {"size": 2}]


def test_an_edit_outside_the_contract_is_refused_and_kept(world, ask, visit):
    builder = Builder(visit(world.reviewer), ask("1", resources=["order:1"]), "edit")
    assert "It now acts on order:2" in words(builder.press("restate", {"argument-order": "2"}))
    assert "contract" in words(builder.press("approve"), 422).partition("Edit the arguments")[0]
    assert {"argument-order": "2", "note": "Checked"}.items() <= fields(builder.page).items()
    assert not Vote.objects.exists()


def test_an_edit_by_someone_else_must_be_read_first(world, shop, ask, visit):
    world.add(shop.agent, quorum=2)
    approval = ask("1")
    builder = Builder(visit(world.reviewer), approval, "scope")
    builder.press("restate", WIDER)
    world.approve(approval, by=world.second_reviewer, arguments={"order": "1", "amount": "3"})
    text = words(builder.press("approve"), 409)
    assert "has changed since you read it" in text and "Edited by second_reviewer" in text
    assert not Vote.objects.filter(user=world.reviewer).exists()
