import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from approvals import policy_file
from approvals.actions import policies
from tests.accounts.conftest import signed_in
from tests.support.shop import Shop

pytestmark = pytest.mark.sqlite
EDITOR = "/agents/refunds/policy"
SMALL = '[[rules]]\nname = "Small ones"\ntool = "refund"\namount = { at_most = 50 }\noutcome = "allow"\n'


@pytest.fixture
def agent(world):
    return world.start(Shop().agent, {"orders": ["1"]}).agent


@pytest.fixture
def send(world, agent):
    client = signed_in(world.admin)
    return lambda text, based_on=0, **more: client.post(EDITOR, {"text": text, "based_on": based_on} | more)


def test_only_the_policy_that_was_previewed_is_saved(send, agent):
    preview = send(SMALL).context["preview"]
    (difference,) = preview["differences"]
    assert (difference.effect.name, difference.before.outcome, difference.after.outcome) == (
        "refund:1",
        "review",
        "allow",
    )

    changed = send(SMALL.replace("50", "5000"), save=preview["seen"])
    assert (changed.status_code, policies.current(agent.pk).version) == (409, 0)
    assert "5000" in changed.context["form"]["text"].value()
    assert send(SMALL, save=preview["seen"]).status_code == 302
    assert policies.current(agent.pk).policy.rules[0].name == "Small ones"


def test_another_admins_save_is_shown_before_it_is_replaced(send, world, agent):
    seen = send(SMALL).context["preview"]["seen"]
    world.set_policy(agent, quorum=2)
    overtaken = send(SMALL, save=seen)
    assert "Someone saved another version" in overtaken.text
    assert policies.current(agent.pk).policy.quorum == 2
    send(SMALL, overtaken.context["form"]["based_on"].value(), save=overtaken.context["preview"]["seen"])
    assert policies.current(agent.pk).version == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_lands_in_the_editor_with_its_mistake_named(send, encoding):
    text = "lease_seconds = 60\nquorom = 2\n"
    reply = send("", file=SimpleUploadedFile("policy.toml", text.replace("\n", "\r\n").encode(encoding)))
    assert reply.status_code == 422
    assert reply.context["form"]["text"].value() == text
    (mistake,) = reply.context["form"].non_field_errors()
    assert "Line 2" in mistake
    assert "quorum" in mistake


def test_a_file_that_is_no_policy_is_refused_and_what_was_typed_is_kept(send):
    for content in (b"", b"\xff\xd8\xff\xe0 a picture", b"#" * (policy_file.MAX_BYTES + 1)):
        reply = send(SMALL, file=SimpleUploadedFile("policy.toml", content))
        assert (reply.status_code, reply.context["form"]["text"].value()) == (422, SMALL)


def test_every_version_can_be_downloaded_and_brought_back(send, world, agent):
    first = world.set_policy(agent, quorum=2).policy
    world.set_policy(agent, quorum=3)
    client = signed_in(world.admin)
    assert policy_file.read(client.get(f"{EDITOR}.toml?version=1").content, ["refund"]) == first
    assert "quorum = 3" in client.get(f"{EDITOR}.toml").text
    assert client.get(f"{EDITOR}?version=1").context["form"].initial == {"text": "quorum = 2\n", "based_on": 2}
    for missing in ("3", "-1", "²", "9" * 30):
        assert client.get(f"{EDITOR}?version={missing}").status_code == 404


def test_the_example_beside_the_editor_is_a_policy(send, world):
    assert send(signed_in(world.admin).get(EDITOR).context["example"]).context["preview"]["compared"] == 1
