"""One of everything that has an address, for the test that walks every URL.

Whatever belongs to the runs of `refunds` holds the word marigold, and the agent `payroll` is nobody's. The guest has
every role on one other run of `refunds`, and none on the agent.
"""

from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret
from django.contrib.auth.models import User

from approvals.actions import contracts, halts
from approvals.models import Halt
from governance.accounts.actions import groups, people, roles, tokens
from governance.connectors.actions import save_connection
from governance.external.actions import effects, registering
from governance.notifications.actions import add_destination
from governance.notifications.models import Delivery, Escalation, Message
from runs import actors, clock
from runs.actions import workers
from runs.models import ROLES
from tests.accounts.conftest import HOST
from tests.support.shop import Shop

PICTURE = b"\x89PNG\r\n\x1a\n marigold"


def build(world):
    """Returns what the table's placeholders stand for, and who holds each caller's credentials."""
    shop = Shop()

    @shop.with_tools
    def refunds(run, orders: list[str]):
        for order in orders:
            run.artifact(f"{order}.png", PICTURE + order.encode())
            run.step(f"price:{order}", str, order)
            run.call(f"refund:{order}", shop.refund, order=order, amount=20)
            run.checkpoint(f"done:{order}", f"Refunded {order}", evidence=[f"refund:{order}"])

    @shop.with_tools
    def payroll(run):
        run.call("payroll", shop.refund, order="payroll", amount=20)

    agent = world.add(refunds, lease_seconds=7200)
    finished = world.start(refunds, {"orders": ["marigold-0"]}, objective="Settle marigold")
    world.approve(finished)
    run = world.start(refunds, {"orders": ["marigold-1", "marigold-2"]}, objective="Settle marigold")
    scope = world.approve(run, scope={"count": 2, "seconds": 600}).scope
    (approval,) = world.pending(run)
    shared = world.start(refunds, {"orders": ["shared"]})

    calling = _calling_in(world)

    hidden = world.add(payroll)
    contracts.start("payroll", {"objective": "Run the payroll"}, **world.by(world.root))
    world.work()
    workers.arrive("host")
    halts.halt(agent=hidden, reason="Check the payroll", actor=HOST)
    halts.halt(agent=agent, tool="get_order", reason="Check the orders", actor=HOST)
    for role in ROLES:
        roles.remove(getattr(world, role), role, hidden, actor=HOST)

    guest, person, group = people.create("guest", actor=HOST), world.second_reviewer, groups.create("Team", actor=HOST)
    groups.add_member(group, person, actor=HOST)
    for role in ROLES:
        roles.grant(guest, role, shared, actor=HOST)
    User.objects.update(password="Never checked")
    holders = {user.username: user for user in User.objects.exclude(pk=person.pk)}
    for user in holders.values():
        TOTP.activate(user, generate_totp_secret())
        RecoveryCodes.activate(user)

    # Nothing here is ever contacted: no worker runs, and a custom connection has no test.
    save_connection("books", "custom", "", {}, {"key": "a planted secret"}, actor=HOST)
    hook = {"channel": "webhook", "name": "Hook", "address": "https://hook.invalid/", "kinds": ["run.finished"]}
    destination, _ = add_destination(actor=HOST, **hook)
    message = Message.objects.create(kind="run.finished", run=finished, data={"state": "completed"}, at=clock.now())
    artifact = run.artifacts.earliest("pk")
    things = calling | {
        "run": run,
        "finished": finished,
        "shared": shared,
        "approval": approval,
        "scope": scope,
        "effect": approval.effect,
        "lease": run.leases.get(),
        "step": run.steps.filter(kind="step").earliest("pk"),
        "checkpoint": run.checkpoints.get(),
        "artifact": artifact,
        "halt": Halt.objects.get(agent=agent),
        "person": person,
        "group": group,
        "token": tokens.issue(agent, actor=HOST).token,
        "destination": destination,
        "delivery": Delivery.objects.create(message=message, destination=destination, state="failed"),
        "escalation": Escalation.objects.create(group=group, after_seconds=600),
    }
    names = {"agent": "refunds", "connection": "books", "sha256": artifact.sha256, "digest": world.digest(approval)}
    holders |= {kind: calling[f"{kind}_run"].agent for kind in ("external", "gateway")} | {
        "agent": agent,
        "other agent": hidden,
    }
    return names | {name: str(row.pk) for name, row in things.items()}, holders


def _calling_in(world):
    runs = []
    for name, kind, tool in [("courier", "external", {"name": "send"}), ("relay", "gateway", "agent/refunds/refund")]:
        registering.register(name, kind, {"tools": [tool]}, actor=HOST, owner="owner")
        world.cast_on(name)
        runs.append(contracts.start(name, {"objective": "Deliver marigold"}, **world.by(world.owner))[0])
    proposal = effects.Proposal("send", "send", {"to": "marigold"}, None, {}, "")
    effect, _ = effects.propose(runs[0].pk, proposal, actor=actors.agent(runs[0].agent))
    return {"external_run": runs[0], "gateway_run": runs[1], "external_effect": effect}
