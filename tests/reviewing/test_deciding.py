import re
from decimal import Decimal

import pytest
from guardian.shortcuts import assign_perm

from approvals.actions import contracts
from approvals.models import Approval, Lease, Vote
from governance.connectors import files
from governance.connectors.actions import save_connection
from rienda import tool
from runs.models import Event
from tests.reviewing.reading import fields, link, words

pytestmark = pytest.mark.sqlite


def decide(client, approval, verb="approve", **typed):
    url = approval.get_absolute_url()
    return client.post(f"{url}/{verb}", fields(client.get(url)) | typed, follow=True)


def test_the_card_reads_in_order_and_then_shows_what_came_of_it(world, shop, ask, visit):
    first = ask("1", "2")
    world.approve(first)
    (second,) = world.pending(first.run)
    client = visit(world.reviewer)
    text = words(client.get(second.get_absolute_url()))
    order = ["on order:2", "cannot undo", "Exactly what the tool gets", "20.00 EUR Note empty text", "status paid"]
    order += ["is high risk", "own claim", "Refunded 1", "Approve: Refund", "If nobody decides"]
    assert re.search(".*".join(order), text), text

    text = words(decide(client, second, note="Parcel is back"))
    assert "Approved by reviewer" in text and "Not done yet" in text and "Parcel is back" in text
    assert shop.orders == ["1"]
    world.work()
    text = words(client.get(second.get_absolute_url()))
    assert "Succeeded" in text and "re_2" in text and "Approve:" not in text


def test_the_next_request_follows_this_one_and_goes_round(world, ask, visit):
    client, (one, two, three) = visit(world.reviewer), (ask(order) for order in "123")
    assert link(decide(client, two), "data-next") == three.get_absolute_url()
    assert link(decide(client, three), "data-next") == one.get_absolute_url()
    assert link(decide(client, one), "data-next") == "/"


def test_a_denial_needs_a_reason(world, ask, visit):
    client, approval = visit(world.reviewer), ask("1")
    assert "Say why you deny it" in words(decide(client, approval, "deny", note="  "), 422)
    assert "Denied by reviewer" in words(decide(client, approval, "deny", note="Wrong\r\norder"))
    assert world.effect(approval.run, "refund:1").error["reason"] == "Wrong\norder"


@pytest.mark.parametrize("verb", ["approve", "deny", "scope"])
def test_a_second_tab_is_told_who_decided_and_when_and_keeps_its_note(world, ask, visit, verb):
    client, approval = visit(world.reviewer), ask("1")
    tab = fields(client.get(approval.get_absolute_url())) | {"note": "Checked with </textarea> the warehouse"}
    at = world.approve(approval, by=world.second_reviewer).decided_at
    reply = client.post(f"{approval.get_absolute_url()}/{verb}", tab)
    assert re.search(rf"Approved by second_reviewer just now .* {at:%H:%M:%S} UTC", words(reply, 409))
    assert "Checked with &lt;/textarea&gt; the warehouse</textarea>" in reply.text
    assert Vote.objects.count() == 1


def test_opening_a_link_decides_nothing(world, ask, visit):
    client, approval = visit(world.root), ask("1")
    url, lease, run = approval.get_absolute_url(), Lease.objects.get(), approval.run_id
    query = {"review_digest": world.digest(approval), "note": "x", "reason": "x", "step": "approve", "tools": "refund"}
    before = Event.objects.count()
    for method in (client.get, client.head):
        for verb in ("approve", "deny", "withdraw"):
            assert method(f"{url}/{verb}", query).status_code == 405
        for path in (url, f"{url}/edit", f"{url}/scope", f"/leases/{lease.pk}/revoke", f"/leases/{lease.pk}/renew"):
            assert method(path, query).status_code == 200
        for path in ("/halts/new", f"/authority/runs/{run}/issue", "/authority/agents/refunds/revoke"):
            assert method(path, query).status_code == 200
    assert Event.objects.count() == before
    assert client.post(f"{url}/approve", query).status_code == 302 and Event.objects.count() > before


def test_a_lease_that_lapses_while_the_page_is_open_is_shown_before_it_is_renewed(world, shop, ask, visit):
    client, approval = visit(world.reviewer), ask("1")
    url = approval.get_absolute_url()
    opened = client.get(url)
    assert "renews the lease" not in words(opened)
    world.skip(3601)
    poll = re.search(r'id="page-poll" data-poll="(\w+)" hx-get="([^"]+)"', opened.text)
    assert "changed since you opened it" in words(client.get(poll[2], headers={"Rienda-Version": poll[1]}))
    refused = client.post(f"{url}/approve", fields(opened) | {"note": "Fine"})
    assert "has changed since you read it" in words(refused, 409) and "also renews the lease" in words(refused, 409)
    client.post(f"{url}/approve", fields(refused))
    world.work()
    assert shop.orders == ["1"] and Vote.objects.get().note == "Fine" and Lease.objects.get().renewer == world.reviewer


def test_a_request_asked_again_shows_the_difference(world, shop, ask, visit):
    client, first = visit(world.reviewer), ask("1")
    shop.status["1"] = "disputed"
    world.approve(first)
    (second,) = world.pending(first.run)
    assert "Observed statestatus −paid+disputed" in words(client.get(second.get_absolute_url()))
    void = client.get(first.get_absolute_url())
    assert "is void. The observed state changed." in words(void) and second.get_absolute_url() in void.text

    contracts.amend(first.run_id, 1, {"objective": "Refund less"}, **world.by(world.owner))
    world.work()
    (third,) = world.pending(first.run)
    assert "Contractobjective −Try it+Refund less" in words(client.get(third.get_absolute_url()))
    assert "Asked again" in words(client.get("/"))


def test_a_repeat_says_that_it_would_happen_twice(world, shop, visit):
    def twice(run):
        for name in ("first", "second"):
            run.call(name, shop.refund, order="1", amount="5")

    client, run = visit(world.reviewer), world.start(shop.with_tools(twice))
    assert "repeats" not in words(client.get(world.pending(run)[0].get_absolute_url()))
    world.approve(run)
    assert "Approving does it a second time" in words(client.get(world.pending(run)[0].get_absolute_url()))
    assert "Repeat" in words(client.get("/"))


def test_a_quorum_shows_its_progress_and_the_owner_may_only_deny(world, shop, ask, visit):
    assign_perm("runs.reviewer_of_agent", world.owner, world.add(shop.agent, quorum=2, self_approval=False))
    approval, owner = ask("1"), visit(world.owner)
    text = words(owner.get(approval.get_absolute_url()))
    assert "does not let you approve it" in text and "Approve:" not in text and "Deny" in text
    assert "a run of your own" in words(decide(owner, approval), 403)
    text = words(decide(visit(world.reviewer), approval))
    assert "1 of the 2 approvals" in text and "Approve:" not in text
    assert "1 approved so far" in words(visit(world.second_reviewer).get("/"))
    assert "Approved by reviewer and second_reviewer" in words(decide(visit(world.second_reviewer), approval))


def test_a_viewer_reads_but_cannot_decide(world, ask, visit):
    client, approval = visit(world.viewer), ask("1")
    text = words(client.get(approval.get_absolute_url()))
    assert "You do not hold that role" in text and "Approve:" not in text and "Deny" not in text
    for verb in ("approve", "deny", "withdraw", "edit", "scope"):
        assert client.post(f"{approval.get_absolute_url()}/{verb}").status_code == 403


def test_an_expired_request_says_so_before_any_sweep(world, ask, visit):
    client, approval = visit(world.reviewer), ask("1")
    tab = fields(client.get(approval.get_absolute_url()))
    world.skip(86400)
    text = words(client.post(f"{approval.get_absolute_url()}/approve", tab | {"note": "Late"}), 409)
    assert "This request expired. Nobody decided in time." in text and "not sent Late" in text


def test_an_unused_approval_can_be_taken_back(world, shop, ask, visit):
    client, approval = visit(world.reviewer), ask("1")
    assert "Withdraw the approval" in words(decide(client, approval))
    assert "reviewer withdrew it. Too soon" in words(decide(client, approval, "withdraw", note="Too soon"))
    world.work()
    assert shop.orders == [] and Approval.objects.get(state="pending").replaces == approval


def test_a_file_change_reads_as_a_diff(world, shop, visit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("notes")
    (folder / "plan.txt").write_text("one\ntwo\nthree\n")
    save_connection("notes", "files", str(folder), {}, {}, **world.by(world.root))
    write = files.tools("notes").write

    def writer(run):
        run.call("write", write, path="plan.txt", content="one\n2\nthree\n")

    (approval,) = world.pending(world.start(shop.with_tools(writer, write)))
    assert "one−two+2three" in words(visit(world.reviewer).get(approval.get_absolute_url()))


def test_an_amount_in_cents_is_not_shown_as_the_amount(world, shop, visit):
    @tool(amount=lambda amount: Decimal(amount) / 100, currency="EUR")
    def pay(call, amount: int) -> None: ...

    def payer(run):
        run.call("pay", pay, amount=420)

    (approval,) = world.pending(world.start(shop.with_tools(payer, pay)))
    text = words(visit(world.reviewer).get(approval.get_absolute_url()))
    assert "Moves 4.20 EUR" in text and "420.00" not in text


def test_hidden_characters_and_markup_are_shown_and_sent_unchanged(world, propose, visit):
    hidden = "a\u202eb\u200bc\U000e0100d\x1be" + " " * 400 + "<script>f"
    marked = "a⟨U+202E⟩b⟨U+200B⟩c⟨U+E0100⟩d⟨U+001B⟩e⟨400 spaces⟩<script>f"
    payload = {f"key {hidden}": f"value {hidden}"}
    client, first = visit(world.reviewer), propose(payload, why=f"why {hidden}", observed={"text": "one\ntwo"})
    propose.observed = {"text": f"one\nseen {hidden}"}
    world.approve(first)
    (second,) = world.pending(first.run)
    for path in ("", "/scope", "/edit"):
        reply = client.get(second.get_absolute_url() + path)
        assert all(f"{place} {marked}" in words(reply) for place in ("key", "value", "why", "+seen"))
        outside_boxes = re.sub(r"<textarea.*?</textarea>", "", reply.text, flags=re.DOTALL)
        assert not re.search("[\u202e\u200b\U000e0100\x1b]|<script>", outside_boxes)
    decide(client, second)
    world.work()
    assert propose.sent == [payload]
