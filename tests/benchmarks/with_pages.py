"""The main pages over a history that grows, made by copying real runs in SQL."""

import os
import re
import statistics
from functools import partial

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "governance.settings"
django.setup()

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from approvals.models import Approval, Lease
from rienda import agent
from runs import rows
from runs.models import Agent, AgentUserRole, Effect, Event, Run
from runs.pages.frame import VERSION_HEADER
from tests.benchmarks.sides import serve, timed
from tests.support.shop import Shop
from tests.support.world import World

AGENTS, LIVE, EVENTS_PER_RUN, REQUESTS = 20, 200, 10, 40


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


def measure():
    """For each person and page: the 95th percentile in milliseconds, and the number of queries."""
    found = {}
    for person in (world.root, world.reviewer):
        client = Client(headers={"host": "localhost"})
        client.force_login(person)
        version = re.search(r'id="page-poll" data-poll="(\w+)"', client.get("/").text)[1]
        pages = {"Inbox": "/", "Run list": "/runs", "Run page": f"/runs/{live.pk}", "Authority": "/authority"}
        requests = {name: partial(client.get, path) for name, path in pages.items()}
        requests["Unchanged poll"] = partial(client.get, "/", headers={VERSION_HEADER: version})
        for name, request in requests.items():
            with CaptureQueriesContext(connection) as queries:
                assert request().status_code in (200, 204), name
                count = len(queries)
            p95 = statistics.quantiles([timed(request) for _ in range(REQUESTS)], n=20)[-1]
            found[f"{name}, {'admin' if person.is_superuser else 'reviewer'}"] = [p95 * 1000, count]
    return found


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
