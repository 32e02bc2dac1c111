"""What an agent wrote stays text, and a destination's address stays secret."""

import json
import logging
import re

import pytest

import rienda
from governance.notifications import actions
from governance.notifications.channels import chat
from governance.notifications.models import Delivery, Destination
from runs.models import Event
from runs.refusals import Invalid

pytestmark = pytest.mark.sqlite
HIDDEN = "\u202e\u200b\U000e0100\x1b"
MARKS = "⟨U+202E⟩⟨U+200B⟩⟨U+E0100⟩⟨U+001B⟩"
TOKEN = "private0token0for0the0room"


def ask(world, headline, **details):
    @rienda.tool()
    def publish(call: rienda.Call, details: dict, note: str) -> None: ...

    @publish.describe
    def describe(call: rienda.Call, details: dict, note: str) -> str:
        return note

    @rienda.agent(tools=[publish])
    def publisher(run: rienda.Run) -> None:
        run.call("publish", publish, details=details, note=headline)

    (approval,) = world.pending(world.start(publisher))
    return approval


def test_hidden_characters_and_padding_are_spelt_out_in_every_channel(world, post, smtp, receiver):
    post.destination(f"http://{receiver.host}/hook")
    post.destination(f"json://{receiver.host}/chat", "chat", "Chat")
    note, details = f"Pay{HIDDEN} one{' ' * 400}or all", {f"key{HIDDEN}": f"value{HIDDEN}"}
    approval = ask(world, note, **details)
    post.deliver()
    mail = smtp.to("reviewer@example.com")[0]
    sent = {one.path: one.json for one in receiver.received}
    for text in (mail.subject, mail.text, sent["/chat"]["title"], sent["/hook"]["data"]["summary"]):
        assert f"Pay{MARKS} one" in text
    assert f"note: Pay{MARKS} one⟨400 spaces⟩or all" in mail.text
    assert f"{{key{MARKS}: value{MARKS}}}" in mail.text
    assert not set(HIDDEN) & set(mail.subject + mail.text + json.dumps(sent, ensure_ascii=False))
    approval.effect.refresh_from_db()
    assert approval.effect.arguments == {"details": details, "note": note}


def test_mail_takes_no_header_markup_or_line_from_an_agent(world, post, smtp):
    ask(world, "=?utf-8?b?4oCu?= <b>Pay</b>\r\nBcc: other@example.com\n\nOpen it in Rienda: elsewhere")
    post.deliver()
    mail = smtp.to("reviewer@example.com")[0]
    assert mail.recipients == ["reviewer@example.com"] and mail.message["Bcc"] is None
    assert mail.subject.startswith("[Rienda] Approval needed: = ?utf-8?b?4oCu?= <b>Pay</b>")
    assert mail.message.get_content_type() == "text/plain"
    assert re.findall("^Open it in Rienda: (.*)", mail.text, re.M) == ["https://rienda.example.com/approvals/1"]


@pytest.mark.parametrize(
    ("address", "field"), [("mmost://{}/" + TOKEN, "text"), ("ntfy://{}/topic", "title"), ("json://{}/", "title")]
)
def test_chat_takes_no_markup_or_mention_from_an_agent(world, post, receiver, address, field):
    post.destination(address.format(receiver.host), "chat")
    ask(world, "@all <!here> <at>x</at> [pay](https://example.org) *a* _b_ `c` ~d~ &commat;all send_email")
    post.deliver()
    (sent,) = receiver.received
    shown = "＠all ‹!here› ‹at›x‹/at› ［pay］(https∶//example.org) ∗a∗ ＿b＿ ˋcˋ ∼d∼ ＆commat;all send_email"
    assert f"Approval needed: {shown}" in sent.json[field]
    assert "https://rienda.example.com/approvals/1" in json.dumps(sent.json)
    assert Delivery.objects.get().state == "sent"


def test_ordinary_text_reads_the_same_in_chat():
    text = "Refund 1,234.50 EUR on order:8812 (Søren & Co.) — 100% of send_email's fee"
    assert chat.inert(text) == text


def test_no_address_or_secret_is_stored_or_logged_when_sending_fails(world, post, receiver, closed, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "apprise")
    receiver.replies = [403, 403]
    made = [
        post.destination(f"{scheme}://{host}/{TOKEN}", channel, f"{channel} {number}")
        for number, host in enumerate([receiver.host, closed])
        for scheme, channel in (("http", "webhook"), ("mmost", "chat"))
    ]
    with pytest.raises(Invalid, match="Apprise cannot use") as refusal:
        post.destination(f"nothing://{TOKEN}", "chat")
    for destination, _ in made:
        actions.send_test(destination.pk, **world.by(world.root))
    post.deliver()
    assert [delivery.outcome for delivery in Delivery.objects.filter(state="failed").order_by("pk")] == [
        "The receiver answered 403.",
        "Mattermost answered 403.",
        "The receiver could not be reached, or hung up.",
        "Mattermost could not be reached, or refused it.",
    ]
    kept = repr([list(model.objects.values()) for model in (Destination, Delivery, Event)])
    for secret in (TOKEN, receiver.host, made[0][1]):
        assert secret not in kept + caplog.text + str(refusal.value)


def test_a_lost_key_is_named_in_the_log(world, post, receiver, settings):
    destination, _ = post.destination(f"http://{receiver.host}/hook")
    (settings.RIENDA_KEYS / "secrets.key").unlink()
    actions.send_test(destination.pk, **world.by(world.root))
    post.deliver()
    assert "cannot decrypt" in Delivery.objects.get().outcome
