"""Retries, the log, several workers, and channels that are down."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from standardwebhooks import Webhook, WebhookVerificationError

from governance.notifications import actions, kinds, outbox, sending
from governance.notifications.audience import Audience
from governance.notifications.channels import webhook
from governance.notifications.models import Delivery, Message
from runs import clock
from runs.models import Agent, Notice
from tests.notifications.receivers import Receiver
from tests.support.services import PATIENCE, wait_until

pytestmark = pytest.mark.sqlite


def signed_by(secret, sent):
    """Whether one of its signatures is this secret's, whatever the time."""
    expected = Webhook(secret).sign(sent.headers["webhook-id"], clock.now(), sent.body)
    return expected in sent.headers["webhook-signature"].split()


def test_a_webhook_verifies_with_the_reference_library(world, post, receiver):
    _, secret = post.destination(f"http://{receiver.host}/hook")
    approval = post.ask()
    post.deliver()
    (sent,) = receiver.received
    headline = approval.effect.headline
    assert Webhook(secret).verify(sent.body, sent.headers) == {
        "type": "approval.requested",
        "timestamp": clock.now().isoformat(),
        "data": {
            "summary": f"Approval needed: {headline}",
            "url": f"https://rienda.example.com/approvals/{approval.pk}",
            "run": {"id": 1, "agent": "refunds", "objective": "Refund the late order", "state": "waiting"},
            "effect": {"id": approval.effect_id, "tool": "refund", "headline": headline},
            "approval": {"id": approval.pk, "state": "pending", "decide_by": approval.decide_by.isoformat()},
        },
    }
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(sent.body.replace(b"8812", b"8813"), sent.headers)


def test_a_replaced_secret_signs_for_one_more_day(world, post, receiver):
    destination, old = post.destination(f"http://{receiver.host}/hook")
    new = actions.replace_secret(destination.pk, **world.by(world.root))
    for after, expected in ((0, [True, True]), (86400, [False, True])):
        actions.send_test(destination.pk, **world.by(world.root))
        post.deliver(after)
        assert [signed_by(secret, receiver.received[-1]) for secret in (old, new)] == expected


@pytest.mark.postgresql
def test_failures_are_retried_with_backoff_under_one_id_and_logged(world, post, receiver):
    post.destination(f"http://{receiver.host}/hook", kinds=[kinds.REQUESTED])
    receiver.replies = [500, (429, {"Retry-After": "600"}), (302, {"Location": "/elsewhere"})]
    post.ask()
    for after, count in ((0, 1), (9, 1), (1, 2), (599, 2), (1, 3), (300, 4), (9000, 4)):
        post.deliver(after)
        assert len(receiver.received) == count
    assert len({(sent.path, sent.headers["webhook-id"]) for sent in receiver.received}) == 1
    delivery = Delivery.objects.get()
    assert delivery.state == "sent"
    assert [attempt["outcome"][22:25] for attempt in delivery.log] == ["500", "429", "302", "200"]


def test_it_gives_up_in_the_end_and_an_admin_can_try_again(world, post, receiver):
    post.destination(f"http://{receiver.host}/hook", kinds=[kinds.REQUESTED])
    receiver.replies = [503] * 8
    post.ask()
    for after in (0, *sending.RETRIES, 99999):
        post.deliver(after)
    assert (Delivery.objects.get().state, len(receiver.received)) == ("failed", 8)
    actions.retry_delivery(Delivery.objects.get().pk, **world.by(world.root))
    post.deliver()
    assert (Delivery.objects.get().state, len(receiver.received)) == ("sent", 9)


def test_mail_is_retried_unless_the_mailbox_does_not_exist(world, post, smtp, told):
    smtp.unknown.add("root@example.com")
    smtp.replies = ["451 Try later", "451 Try later"]
    post.ask()
    post.deliver()
    assert smtp.received == []
    post.deliver(after=10)
    assert told("Approval needed") == ["reviewer", "second_reviewer"]
    failed = Delivery.objects.get(state="failed")
    assert (failed.to, failed.attempts, failed.outcome) == ("root", 1, "The mail server refused the address with 550.")


def test_a_hanging_channel_delays_neither_the_run_nor_other_channels(world, post, smtp, told, receiver, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT", 3 * PATIENCE)
    monkeypatch.setattr(sending, "LONGEST_ATTEMPT", 3 * PATIENCE)
    with Receiver() as hanging:
        hanging.answering.clear()
        stuck, _ = post.destination(f"http://{hanging.host}/hook", name="Hanging")
        post.destination(f"http://{receiver.host}/hook")
        approval = post.ask(complete_unverified=True)
        outbox.take_up()
        threads = {thread.name: thread for thread in sending.send_due()}
        hung = threads.pop(f"notifications {stuck.lane}")
        wait_until(lambda: hanging.received)
        post.join(threads.values())
        world.approve(approval)
        post.deliver()
        assert (world.state(approval.run), post.refunded) == ("completed", ["8812"])
        assert receiver.types == ["approval.requested", "run.finished"]
        assert told("Run completed") == ["owner"]
        assert hanging.types == ["approval.requested"]
        hanging.answering.set()
        post.join([hung])
        assert hanging.types == ["approval.requested", "run.finished"]


def test_an_attempt_that_never_ends_is_abandoned_and_changes_no_run(world, post, receiver, monkeypatch):
    monkeypatch.setattr(sending, "LONGEST_ATTEMPT", 0.01)
    receiver.answering.clear()
    post.destination(f"http://{receiver.host}/hook")
    run = post.ask().run
    events = world.events(run)
    post.deliver()
    wait_until(lambda: receiver.received)
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.outcome) == ("queued", "There was no answer within 0.01 seconds.")
    assert (world.state(run), world.events(run)) == ("waiting: approval", events)


def test_a_delivery_outlives_its_worker_and_the_late_worker_overwrites_nothing(world, post, receiver):
    destination, _ = post.destination(f"http://{receiver.host}/hook")
    post.ask()
    outbox.take_up()
    lost = sending._claim(destination.lane)
    post.deliver(after=sending.CLAIM.total_seconds() - 1)
    assert receiver.received == []
    post.deliver(after=1)
    sending._record(lost, "queued", "Too late.")
    assert (Delivery.objects.get().state, len(receiver.received)) == ("sent", 1)


@pytest.mark.sqlite
@pytest.mark.postgresql
def test_several_workers_send_each_message_once(world, post, smtp, told):
    for _ in range(4):
        post.ask(decide_seconds=400)
    world.skip(300)
    together = threading.Barrier(4)

    def worker(_):
        together.wait(PATIENCE)
        outbox.take_up()
        together.wait(PATIENCE)
        sending.drain("email")
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(worker, range(4)))
    assert told("Approval needed") == told("Lapses soon") == sorted(["reviewer", "root", "second_reviewer"] * 4)
    assert not Notice.objects.exists()
    assert set(Delivery.objects.values_list("state", "attempts")) == {("sent", 1)}


def test_a_message_that_raises_is_postponed_and_jams_nothing(world, post, receiver, monkeypatch):
    post.destination(f"http://{receiver.host}/hook")
    first, second = post.ask(), post.ask()
    deliveries = Audience.deliveries
    with monkeypatch.context() as patch:
        patch.setattr(Audience, "deliveries", lambda self: 1 / 0 if self.run == first.run else deliveries(self))
        post.deliver()
    post.deliver(after=60)
    assert [sent.json["data"]["approval"]["id"] for sent in receiver.received] == [second.pk, first.pk]


def test_nothing_is_sent_to_a_removed_destination_and_the_log_is_trimmed(world, post, receiver):
    destination, _ = post.destination(f"http://{receiver.host}/hook")
    post.ask()
    outbox.take_up()
    actions.remove_destination(destination.pk, **world.by(world.root))
    post.deliver()
    outbox.forget_old()
    assert receiver.received == []
    assert list(Delivery.objects.values_list("to", "state")) == [("Receiver", "skipped")]
    post.deliver(after=31 * 86400)
    outbox.forget_old()
    assert not Message.objects.exists()


def test_a_real_worker_sends_what_a_run_left(cast, deployment, smtp):
    deployment.add_agents("""
        import rienda

        @rienda.tool()
        def publish(call: rienda.Call) -> None: ...

        @rienda.agent(tools=[publish])
        def publisher(run: rienda.Run) -> None:
            run.call("publish", publish)
    """)
    deployment.start(RIENDA_SMTP_URL=smtp.url, RIENDA_MAIL_FROM="rienda@example.com")
    wait_until(Agent.objects.filter(name="publisher").exists)
    run = cast.create(cast.cast_on("publisher"))
    mail = wait_until(lambda: smtp.to("reviewer@example.com"))[0]
    assert (mail.sender, mail.subject) == ("rienda@example.com", "[Rienda] Approval needed: Publish")
    assert f"{deployment.url}/approvals/{cast.pending(run)[0].pk}\n" in mail.text
