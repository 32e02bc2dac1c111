"""The people around a drilled run. They say yes to whatever they are asked, through the same actions as anyone."""

from collections import Counter
from dataclasses import dataclass, field

from django.contrib.auth.models import User

from approvals import cards
from approvals.actions import decisions, ending, leases, resuming
from approvals.models import Approval
from governance.accounts.actions import people
from runs import actors, clock
from runs.actions import steps
from runs.actors import Actor
from runs.models import Run

# Asked for so often, an approval is not going to hold: the call's arguments or its observed state keep changing.
MOST_REQUESTS = 5


def person(name: str) -> Actor:
    user = User.objects.filter(username=name).first() or people.create(name, admin=True, actor=actors.operator())
    return actors.person(user)


class Stuck(Exception):
    """No yes would get the run any further."""


@dataclass
class Attendant:
    answers: dict[str, str]
    live: bool
    _requests: Counter[str] = field(default_factory=Counter)

    def attend(self, run: Run) -> bool:
        """Give a parked run what it needs from a person. False if it needs nothing that the drill may give."""
        owner = person("owner")
        if pending := list(Approval.objects.filter(run=run, state="pending").order_by("pk")):
            for approval in pending:
                self._approve(approval)
        elif run.reason_code == "answer":
            self._answer(run, owner)
        elif run.reason_code == "lease":
            return self._renew(run)
        elif run.reason_code == "approval_expired":
            resuming.resume(run.pk, actor=owner)
        elif run.reason_code == "outcome_review":
            ending.accept(run.pk, actor=owner)
        elif run.reason_code == "verifier_failed" and not self.live:
            ending.accept(run.pk, actor=owner, reason="The effects went to the drill's ledger.")
        else:
            return False
        return True

    def _approve(self, approval: Approval) -> None:
        name = approval.effect.name
        self._requests[name] += 1
        if self._requests[name] > MOST_REQUESTS:
            raise Stuck(
                f"The call {name} asked for approval {MOST_REQUESTS} times, because its arguments or what its tool "
                "observes keep changing. Compute times and random values inside a step, and keep them out of observe."
            )
        while approval.state == "pending":
            reviewer = person(f"reviewer-{approval.votes.filter(counts=True).count() + 1}")
            digest = cards.review_digest(approval, cards.renews(approval, clock.now()))
            approval = decisions.approve(approval.pk, actor=reviewer, review_digest=digest)

    def _answer(self, run: Run, owner: Actor) -> None:
        question = run.steps.filter(kind="ask", state="waiting", superseded=False).latest("position")
        text = self.answers.get(question.name) or (question.arguments["choices"] or ["yes"])[0]
        steps.answer(run.pk, text, actor=owner, name=question.name)

    def _renew(self, run: Run) -> bool:
        """Only what time has ended. A lease that is used up is the policy at work."""
        lapsed = [lease for lease in run.leases.all() if lease.standing(clock.now()) == "lapsed"]
        for lease in lapsed:
            leases.renew(lease.pk, actor=person("admin"))
        return bool(lapsed)
