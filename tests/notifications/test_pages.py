"""The pages: who may use them, what they refuse, and what they never show."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect
from standardwebhooks import Webhook

from governance.notifications import actions, kinds
from governance.notifications.models import Delivery, Destination, Escalation, Preference
from runs.models import Event
from runs.refusals import Forbidden
from tests.support.browser import audit

pytestmark = pytest.mark.sqlite
HOOK = {"name": "Ledger", "address": "http://127.0.0.1/private-path", "kinds": [kinds.FINISHED]}


def test_opening_every_link_in_a_mail_decides_nothing(world, post, smtp, client):
    approval = post.ask()
    post.deliver()
    links = re.findall(r"https://rienda\.example\.com(\S*)", smtp.to("reviewer@example.com")[0].text)
    assert links == [f"/approvals/{approval.pk}", "/notifications"]
    events = Event.objects.count()
    assert [client.get(link).status_code for link in links] == [302, 302]
    assert Event.objects.count() == events
    client.force_login(world.reviewer)
    events = Event.objects.count()
    assert [client.get(link).status_code for link in links] == [200, 200]
    world.work()
    assert (world.pending(approval.run), post.refunded, Event.objects.count()) == ([approval], [], events)


def test_only_an_admin_of_the_deployment_sets_destinations(world, post, client):
    world.add(post.agent)
    destination, _ = post.destination(HOOK["address"])
    here = destination.get_absolute_url()
    shown = ["/destinations", "/destinations/log", "/destinations/escalation", "/destinations/new/webhook", here]
    acting = [f"{here}/test", f"{here}/secret", f"{here}/remove", "/destinations/log/1/retry"]
    acting += ["/destinations/escalation/1/remove", *shown[2:]]
    client.force_login(world.admin)
    events = Event.objects.count()
    assert {client.get(path).status_code for path in shown} == {403}
    assert {client.post(path, HOOK).status_code for path in acting} == {403}
    with pytest.raises(Forbidden):
        actions.add_destination(**world.by(world.admin), channel="webhook", **HOOK)
    with pytest.raises(Forbidden):
        actions.change_destination(destination.pk, **world.by(world.admin), **HOOK)
    assert Event.objects.count() == events
    client.force_login(world.root)
    assert {client.get(path).status_code for path in shown} == {200}
    assert client.post(f"{here}/remove").status_code == 302
    assert not Destination.objects.exists()


def test_a_refused_destination_names_the_cause_and_never_echoes_the_address(world, post, client):
    post.destination(HOOK["address"], name="Taken")
    client.force_login(world.root)
    for change, cause in (
        ({"address": "ftp://127.0.0.1/private-path"}, "should start with https://"),
        ({"address": "http://127.0.0.1:port/private-path"}, "malformed host or port"),
        ({"address": "http://127.0.0.1/private-path http://127.0.0.1/"}, "Give one address"),
        ({"name": "Taken"}, "already a destination called Taken"),
        ({"kinds": []}, "at least one thing"),
    ):
        response = client.post("/destinations/new/webhook", HOOK | change)
        assert response.status_code == 422
        assert cause in response.text and "private-path" not in response.text
    assert Destination.objects.count() == 1


def test_editing_keeps_the_address_unless_a_new_one_is_given(world, post, receiver, client):
    destination, _ = post.destination(f"http://{receiver.host}/first")
    here = destination.get_absolute_url()
    client.force_login(world.root)
    for address in ("", f"http://{receiver.host}/second"):
        assert client.post(here, HOOK | {"address": address, "enabled": "on"}).status_code == 302
        client.post(f"{here}/test")
        assert "has not been sent yet" in client.post(f"{here}/test", follow=True).text
        post.deliver()
    assert [sent.path for sent in receiver.received] == ["/first", "/second"]


def test_a_person_sees_only_their_own_agents_and_deliveries(world, post, smtp, client):
    agent = post.ask().run.agent
    post.deliver()
    client.force_login(world.outsider)
    assert not re.search("refunds|Approval needed", client.get("/notifications").text)
    client.post("/notifications", {"muted": agent.pk})
    assert Preference.objects.get().muted_agents == []
    client.force_login(world.reviewer)
    assert client.get("/notifications").text.count("Approval needed") == 1


def test_an_admin_adds_a_webhook_tests_it_and_reads_the_log(world, post, smtp, receiver, tabs):
    world.add(post.agent)
    page = tabs.open("/destinations", world.root)
    page.get_by_role("link", name="Add a webhook").click()
    page.get_by_label("Name").fill("Ledger <b>")
    page.get_by_label("Address").fill("ledger")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#id_address_error")).to_contain_text("should start with")
    audit(page, "destination-new")
    page.get_by_label("Address").fill(f"http://{receiver.host}/private-path")
    page.get_by_role("button", name="Add", exact=True).click()
    secret = page.locator("#secret").inner_text()
    audit(page, "destination-secret")
    page.get_by_role("link", name="I have copied it").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("#deliveries")).to_contain_text("Queued")
    post.deliver()
    expect(page.locator("#deliveries")).to_contain_text("The receiver answered 200.")
    assert Webhook(secret).verify(receiver.received[0].body, receiver.received[0].headers)["type"] == "test"
    assert secret not in page.content() and "private-path" not in page.content()
    audit(page, "destination")

    receiver.replies = [500, 410]
    post.ask()
    post.deliver()
    post.deliver(after=10)
    page.goto("/destinations")
    expect(page.get_by_role("link", name="Ledger <b>")).to_contain_text("410")
    audit(page, "destinations")
    page.get_by_role("link", name="Delivery log").click()
    expect(page.get_by_role("button", name="Try again")).to_be_visible()
    audit(page, "delivery-log")
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_text("Queued again.").first).to_be_visible()
    post.deliver()
    assert set(Delivery.objects.values_list("state", flat=True)) == {"sent"}

    Group.objects.create(name="On call")
    page.get_by_role("link", name="Escalation").click()
    page.get_by_label("Fallback group").select_option(label="On call")
    page.get_by_label("Undecided for").fill("2h")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("No member may review refunds")).to_be_visible()
    audit(page, "escalation")
    assert Escalation.objects.get().after_seconds == timedelta(hours=2).seconds


def test_a_reviewer_chooses_what_they_get(world, post, smtp, told, tabs):
    world.add(post.agent)
    page = tabs.open("/notifications", world.reviewer, width=360)
    page.get_by_label("A request needs approval").uncheck()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved.").first).to_be_visible()
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("#deliveries")).to_contain_text("Queued")
    post.ask()
    post.deliver()
    assert (told("Test"), told("Approval needed")) == (["reviewer"], ["root", "second_reviewer"])
    expect(page.get_by_label("A request needs approval")).not_to_be_checked()
    audit(page, "notifications")
