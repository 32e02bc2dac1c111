"""Who hears of what, and when."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from guardian.shortcuts import assign_perm, remove_perm

import rienda
from approvals.actions import ending
from approvals.models import Approval
from governance.notifications import actions, kinds, outbox
from governance.notifications.models import Delivery, Escalation, Message
from runs.changes import changing_run
from runs.models import Agent, Notice
from runs.refusals import Conflict

pytestmark = pytest.mark.sqlite
REVIEWERS = ["reviewer", "root", "second_reviewer"]


def test_a_proposal_replayed_five_times_is_told_once_to_those_who_can_decide(world, post, smtp, told):
    approval = post.ask()
    epoch = approval.run.epoch
    for _ in range(5):
        with changing_run(approval.run_id, **world.by(world.owner)) as change:
            change.wake()
        world.work()
        post.deliver()
    approval.run.refresh_from_db()
    assert approval.run.epoch == epoch + 5
    assert told("Approval needed") == REVIEWERS
    assert len(smtp.received) == 3
    mail = smtp.to("reviewer@example.com")[0]
    assert mail.subject == f"[Rienda] Approval needed: {approval.effect.headline}"
    assert f"https://rienda.example.com/approvals/{approval.pk}\n" in mail.text
    assert "  order: 8812\n" in mail.text


def test_the_owner_is_told_once_that_a_request_lapsed(world, post, smtp, told):
    approval = post.ask(decide_seconds=600)
    world.skip(600)
    with pytest.raises(Conflict):
        world.approve(approval, work=False)
    world.work()
    post.deliver()
    assert world.state(approval.run) == "blocked: approval_expired"
    assert told("Request lapsed") == ["owner", "root"]
    assert len(smtp.received) == 2
    assert f"/runs/{approval.run_id}\n" in smtp.to("owner@example.com")[0].text
    assert post.refunded == []


def test_an_owner_who_declined_lapses_still_hears_of_the_block(world, post, told):
    actions.choose(**world.by(world.owner), by_email=True, kinds=[kinds.BLOCKED])
    post.ask(decide_seconds=600)
    world.wait(600)
    post.deliver()
    assert (told("Run blocked"), told("Request lapsed")) == (["owner"], ["root"])


def test_a_reminder_goes_once_to_those_who_have_not_voted(world, post, told):
    approval = post.ask(decide_seconds=400, quorum=2)
    post.deliver()
    world.approve(approval)
    post.deliver(after=299)
    assert told("Lapses soon") == []
    post.deliver(after=1)
    post.deliver(after=50)
    assert told("Lapses soon") == ["root", "second_reviewer"]


def test_a_decided_request_is_not_told_and_only_the_owner_hears_of_the_end(world, post, smtp, told):
    approval = post.ask(decide_seconds=400, complete_unverified=True)
    outbox.take_up()
    world.approve(approval)
    post.deliver(after=300)
    assert told("Run completed") == ["owner"]
    assert len(smtp.received) == 1


def test_an_owner_who_may_not_approve_their_own_run_is_not_asked(world, post, told):
    assign_perm("runs.reviewer_of_agent", world.owner, world.add(post.agent))
    post.ask(self_approval=False)
    post.deliver()
    assert told("Approval needed") == REVIEWERS


def test_access_is_checked_at_the_moment_of_sending(world, post, told):
    post.ask()
    outbox.take_up()
    assert Delivery.objects.filter(state="queued").count() == 3
    remove_perm("runs.reviewer_of_agent", world.reviewer, Agent.objects.get())
    User.objects.filter(username="root").update(is_active=False)
    post.deliver()
    assert told("Approval needed") == ["second_reviewer"]
    assert Delivery.objects.filter(state="skipped").count() == 2


def test_an_owner_who_lost_the_role_hears_nothing_of_their_run(world, post, smtp):
    approval = post.ask()
    ending.cancel(approval.run_id, **world.by(world.owner))
    world.work()
    remove_perm("runs.owner_of_agent", world.owner, Agent.objects.get())
    post.deliver()
    assert world.state(approval.run) == "cancelled"
    assert smtp.received == []


@pytest.mark.parametrize("choice", ["kind", "email", "agent"])
def test_people_choose_what_they_get(world, post, told, choice):
    post.ask()
    actions.choose(
        **world.by(world.reviewer),
        by_email=choice != "email",
        kinds=[kinds.REMINDER] if choice == "kind" else list(kinds.CHOICES),
        muted=list(Agent.objects.all()) if choice == "agent" else [],
    )
    post.deliver()
    assert told("Approval needed") == ["root", "second_reviewer"]


def test_a_question_and_a_block_reach_the_owners_once_with_the_cause(world, post, smtp, told):
    @rienda.agent()
    def asker(run: rienda.Run) -> str:
        return run.ask("which", "Which ledger?")

    @rienda.agent()
    def stuck(run: rienda.Run) -> None:
        raise rienda.Blocked("missing_data", "The ledger is empty.")

    for run in (world.start(asker), world.start(stuck)):
        post.deliver()
        with changing_run(run.pk, **world.by(world.owner)) as change:
            change.wake()
        world.work()
        post.deliver()
    assert told("Needs an answer") == told("Run blocked") == ["owner", "root"]
    question, block = smtp.to("owner@example.com")
    assert "Which ledger?" in question.text and "Why: The ledger is empty." in block.text


def test_a_lapsed_lease_reaches_the_admins(world, post, told):
    @rienda.tool(risk="low")
    def tidy(call: rienda.Call) -> None: ...

    @rienda.agent(tools=[tidy])
    def sleeper(run: rienda.Run) -> None:
        run.sleep("night", seconds=120)
        run.call("tidy", tidy)

    world.add(sleeper, lease_seconds=60, lease_ceiling_seconds=0)
    run = world.start(sleeper)
    world.wait(120)
    post.deliver()
    assert world.state(run) == "waiting: lease"
    assert told("Needs a lease") == ["admin", "owner", "root"]


def test_a_late_result_reaches_the_owners(world, post, smtp, told):
    approval = post.ask()
    with changing_run(approval.run_id, **world.by(world.owner)) as change:
        change.record("effect.late_result", effect=approval.effect_id, tool="refund")
    post.deliver()
    assert told("Late result") == ["owner", "root"]
    assert approval.effect.headline in smtp.to("owner@example.com")[0].subject


@pytest.fixture
def fallback(world, post):
    """A group that reviews for the agent. Its one member is the outsider."""
    group = Group.objects.create(name="On call")
    group.user_set.add(world.outsider)
    assign_perm("runs.reviewer_of_agent", group, world.add(post.agent))
    return group


def escalate(world, group, seconds, agent=None):
    actions.set_escalation(**world.by(world.root), agent=agent, group=group, after=timedelta(seconds=seconds))


@pytest.mark.postgresql
def test_the_fallback_group_hears_only_when_its_time_comes_and_once(world, post, smtp, told, fallback):
    escalate(world, fallback, 100)
    post.ask()
    post.deliver(after=99)
    assert (told("Approval needed"), told("Escalated")) == (REVIEWERS, [])
    post.deliver(after=1)
    escalate(world, fallback, 110)
    post.deliver(after=20)
    assert told("Escalated") == ["outsider"]


def test_escalation_set_later_applies_to_waiting_requests_and_comes_before_the_lapse(world, post, told, fallback):
    post.ask(decide_seconds=400)
    post.deliver()
    escalate(world, Group.objects.create(name="Others"), 10)
    escalate(world, fallback, 9000, Agent.objects.get())
    post.deliver(after=299)
    assert told("Escalated") == []
    post.deliver(after=1)
    assert told("Escalated") == ["outsider"]


def test_escalation_tells_no_member_who_may_not_see_the_run(world, post, told):
    group = Group.objects.create(name="On call")
    group.user_set.add(world.outsider, world.viewer)
    escalate(world, group, 10)
    post.ask()
    post.deliver(after=10)
    assert told("Escalated") == ["viewer"]


def test_a_removed_escalation_does_not_fire(world, post, told, fallback):
    escalate(world, fallback, 10)
    post.ask()
    post.deliver()
    actions.remove_escalation(Escalation.objects.get().pk, **world.by(world.root))
    post.deliver(after=10)
    assert told("Escalated") == []


def test_the_fallback_group_hears_at_once_when_nobody_else_reviews(world, post, told, fallback):
    escalate(world, fallback, 100)
    post.ask()
    User.objects.filter(username__endswith="reviewer").update(is_active=False)
    post.deliver()
    assert told("Approval needed") == ["outsider", "root"]


def test_a_destination_hears_of_its_kinds_and_agents_and_of_what_its_person_may_see(world, post, receiver):
    @rienda.agent()
    def other(run: rienda.Run) -> None: ...

    options = {
        "shared": {},
        "this-agent": {"agents": [world.add(post.agent)]},
        "another-agent": {"agents": [world.add(other)]},
        "another-kind": {"kinds": [kinds.FINISHED]},
        "reviewer": {"person": world.reviewer},
        "outsider": {"person": world.outsider},
        "paused": {},
    }
    for name, chosen in options.items():
        last, _ = post.destination(f"http://{receiver.host}/{name}", name=name, **chosen)
    actions.change_destination(last.pk, **world.by(world.root), name="paused", kinds=last.kinds, enabled=False)
    post.ask()
    post.deliver()
    assert sorted(sent.path for sent in receiver.received) == ["/reviewer", "/shared", "/this-agent"]


def test_with_no_channel_nothing_piles_up(world, post):
    post.ask(decide_seconds=400)
    post.deliver()
    world.wait(400)
    post.deliver()
    assert Approval.objects.get().state == "expired"
    assert (Notice.objects.count(), Message.objects.count()) == (0, 0)
