"""The main pages over a history that grows, made by copying real runs in SQL."""

import os
import re
from functools import partial
from unittest.mock import patch

import django
import psycopg

os.environ["DJANGO_SETTINGS_MODULE"] = "governance.settings"
django.setup()

from django.conf import settings
from django.core.management import call_command
from django.test import Client

from approvals.models import Approval, Lease
from rienda import agent
from runs import rows
from runs.models import Agent, AgentUserRole, Effect, Event, Run
from runs.pages.frame import VERSION_HEADER
from tests.benchmarks.sides import serve, timed
from tests.support.shop import Shop
from tests.support.world import World

AGENTS, LIVE, EVENTS_PER_RUN = 20, 200, 10
requests = {}


def copy(model, template, first, last, *, each=1, **columns):
    """Rows like `template` for the runs numbered `first` to `last`. `columns` are SQL in terms of `run` and `n`."""
    names = [field.column for field in model._meta.concrete_fields if field.column != "id" or "id" in columns]
    values = ", ".join(columns.get(name, f't."{name}"') for name in names)
    quoted, table = ", ".join(f'"{name}"' for name in names), model._meta.db_table
    series = f"generate_series({first}, {last}) run, generate_series(1, {each}) n"
    rows.run(f"INSERT INTO {table} ({quoted}) SELECT {values} FROM {table} t, {series} WHERE t.id = {template.pk}")


def grow(total):
    first = Run.objects.order_by("pk").last().pk + 1
    span, of_agent = (first, total), f"1 + mod(run, {AGENTS})"
    copy(Run, done, *span, id="run", uid="gen_random_uuid()", agent_id=of_agent, definition_id=of_agent)
    copy(Effect, done.effects.get(), *span, id="run", run_id="run", key="md5(run::text)")
    copy(Approval, done.approvals.get(), *span, run_id="run", effect_id="run")
    copy(Lease, done.leases.get(), *span, run_id="run")
    copy(Event, done.events.first(), *span, each=EVENTS_PER_RUN, run_id="run", agent_id=of_agent, number="n")
    rows.run("VACUUM ANALYZE")


def prepare():
    """Gives the name of each request."""
    for role, person in (("admin", world.root), ("reviewer", world.reviewer)):
        client = Client(headers={"host": "localhost"})
        client.force_login(person)
        version = re.search(r'id="page-poll" data-poll="(\w+)"', client.get("/").text)[1]
        pages = {"Inbox": "/", "Run list": "/runs", "Run page": f"/runs/{live.pk}", "Authority": "/authority"}
        requests.update({f"{name}, {role}": partial(client.get, path) for name, path in pages.items()})
        requests[f"Unchanged poll, {role}"] = partial(client.get, "/", headers={VERSION_HEADER: version})
    return list(requests)


def milliseconds(name):
    return timed(requests[name]) * 1000


def queries(name):
    """Counted in the driver, since `runs.rows` goes round Django's cursors."""
    with patch.object(psycopg.Cursor, "execute", autospec=True, side_effect=psycopg.Cursor.execute) as execute:
        assert requests[name]().status_code == (204 if name.startswith("Unchanged") else 200), name
    return execute.call_count


settings.RIENDA_NUDGES = False
call_command("migrate", verbosity=0)
world, shop = World(), Shop()
agents = [
    agent(shop.agent.function, name=f"agent{number}", tools=shop.agent.tools.values()) for number in range(AGENTS)
]
for each in agents:
    each.verify(shop.agent.verifier)
    world.add(each)
AgentUserRole.objects.filter(user=world.reviewer).exclude(content_object=Agent.objects.get(name="agent0")).delete()
done = world.start(agents[0], {"orders": ["done"]})
world.approve(done)
done.refresh_from_db()
live, *_ = [world.start(agents[number % AGENTS], {"orders": [str(number)]}) for number in range(LIVE)]
serve(globals())
