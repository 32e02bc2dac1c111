"""The `world` fixture: a cast of people, a clock that stands still, and a worker that runs only when told to."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from django.contrib.auth.models import Permission, User

from approvals import cards, policy_file
from approvals.actions import contracts, decisions, policies
from approvals.models import Approval
from governance.engine import boundaries, passes, sending, sweep
from governance.engine.host import Host
from runs import access, actors, clock, registry, secrets
from runs.actions import agents, claims
from runs.models import Agent, AgentUserRole, Effect, Run

CAST = {
    "owner": "owner",
    "reviewer": "reviewer",
    "second_reviewer": "reviewer",
    "admin": "admin",
    "viewer": "viewer",
    "outsider": None,
    "root": None,
}


class World:
    """Each name in CAST is a `User` here, with that role on every agent that is added. `root` is a superuser."""

    def __init__(self):
        for name in CAST:
            setattr(
                self, name, User.objects.create(username=name, email=f"{name}@example.com", is_superuser=name == "root")
            )
        self.host = Host("worker")
        self.dead = False

    def by(self, user):
        return {"actor": actors.person(user)}

    def add(self, agent, **policy):
        """Load and register a hosted agent, or a new version of one. Keyword arguments are its policy."""
        registry.add(agent)
        agents.register_loaded(actor=actors.operator())
        row = self.cast_on(agent.name)
        if policy:
            self.set_policy(row, **policy)
        return row

    def cast_on(self, name):
        """Give the cast their roles on an agent that is registered already."""
        row = Agent.objects.get(name=name)
        permissions = dict(Permission.objects.filter(codename__endswith="_of_agent").values_list("codename", "pk"))
        grants = [
            AgentUserRole(
                user=getattr(self, person), content_object=row, permission_id=permissions[access.codename(role, row)]
            )
            for person, role in CAST.items()
            if role
        ]
        AgentUserRole.objects.bulk_create(grants, ignore_conflicts=True)
        return row

    def set_policy(self, agent, **document):
        row = Agent.objects.get(name=agent.name)
        return policies.save(row, policy_file.from_document(document, row.spec["tools"]), **self.by(self.admin))

    def create(self, agent, input=None, **contract):
        """A run that no worker has seen yet."""
        if not Agent.objects.filter(name=agent.name).exists():
            self.add(agent)
        fields = {"objective": "Try it", "input": input or {}} | contract
        return contracts.start(agent.name, fields, **self.by(self.owner))[0]

    def start(self, agent, input=None, **contract):
        """A run that has gone as far as it can."""
        run = self.create(agent, input, **contract)
        self.work()
        run.refresh_from_db()
        return run

    def work(self):
        """Make passes until nothing is due."""
        for _ in range(500):
            if not any([passes.advance(self.host, run_id) for run_id in sweep.due(1000)]):  # noqa: C419
                return
        raise AssertionError("The runs never come to rest.")

    def skip(self, seconds):
        """Move the clock, and nothing else."""
        clock.frozen += timedelta(seconds=seconds)

    def wait(self, seconds):
        self.skip(seconds)
        self.work()

    def take_time(self, seconds):
        """From inside a step or a tool: move the clock while the worker keeps its claims."""
        self.skip(seconds)
        held = [claim.run.pk for claim in self.host.claims]
        Run.objects.filter(pk__in=held).update(claim_expires_at=clock.frozen + claims.term())

    def state(self, run):
        """Such as "completed" or "waiting: approval". It also reloads `run`."""
        run.refresh_from_db()
        return f"{run.state}: {run.reason_code}" if run.reason_code else run.state

    def effect(self, run, name):
        return Effect.objects.get(run=run, name=name)

    def events(self, run):
        return list(run.events.order_by("number").values_list("kind", flat=True))

    def pending(self, run):
        return list(Approval.objects.filter(run=run, state="pending").order_by("pk"))

    def digest(self, approval):
        approval = Approval.objects.get(pk=approval.pk)
        return cards.review_digest(approval, cards.renews(approval, clock.now()))

    def approve(self, target, by=None, work=True, **options):
        """An approval, or a run's only pending one."""
        (approval,) = self.pending(target) if isinstance(target, Run) else (target,)
        done = decisions.approve(
            approval.pk, review_digest=self.digest(approval), **self.by(by or self.reviewer), **options
        )
        if work:
            self.work()
        return done

    def deny(self, target, reason="No", by=None, work=True):
        (approval,) = self.pending(target) if isinstance(target, Run) else (target,)
        done = decisions.deny(approval.pk, reason=reason, **self.by(by or self.reviewer))
        if work:
            self.work()
        return done

    @contextmanager
    def at(self, kind, name, action):
        """Call `action` the first time that the worker reaches this boundary of this call."""
        fired = []

        def watcher(reached, run_id, reached_name):
            if (reached, reached_name) == (kind, name) and not fired:
                fired.append(run_id)
                action()

        boundaries.watcher = watcher
        try:
            yield
        finally:
            boundaries.watcher = None
        assert fired, f"The worker never reached {kind} of {name}."

    @contextmanager
    def dying_at(self, kind, name):
        """The worker writes nothing more, and its claim stays until `outlive_claim`."""

        def die():
            self.dead = True
            raise claims.ClaimLost

        with self.at(kind, name, die):
            yield
        self.host, self.dead = Host("another worker"), False

    def outlive_claim(self):
        self.wait(claims.term().total_seconds())


@pytest.fixture
def cast(db, monkeypatch):
    """The same people and shortcuts on the real clock, for tests with real processes."""
    monkeypatch.setattr(registry, "loaded", {})
    monkeypatch.setattr(registry, "problems", [])
    yield World()
    secrets.forget()


@pytest.fixture
def world(cast, monkeypatch):
    monkeypatch.setattr(clock, "frozen", datetime.now(UTC).replace(microsecond=0))
    report_late = sending._report_late
    monkeypatch.setattr(sending, "_report_late", lambda *args: cast.dead or report_late(*args))
    return cast
