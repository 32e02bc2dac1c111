from contextlib import contextmanager

import pytest
from django.db import connection
from django.test import Client

import rienda
from governance.accounts.actions import people
from runs import actors, specs
from runs.actions.agents import register
from runs.models import Event

HOST = actors.operator()
PASSWORD = "a long enough password"


def make_agent(name):
    @rienda.agent(tools=[], name=name)
    def idle(run):
        return None

    return register(name, "hosted", specs.of_agent(idle), actor=HOST)


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def works(client):
    """Whether the client's session still stands for someone."""
    return client.get("/accounts/").status_code == 200


@contextmanager
def statements():
    """All the SQL that SQLite runs meanwhile. Django's own capture misses what `runs.rows` sends."""
    made = []
    connection.ensure_connection()
    connection.connection.set_trace_callback(made.append)
    try:
        yield made
    finally:
        connection.connection.set_trace_callback(None)


def kinds():
    return list(Event.objects.filter(run=None).order_by("number").values_list("kind", flat=True))


@pytest.fixture
def refunds(db):
    return make_agent("refunds")


@pytest.fixture
def root(db):
    return people.create("root", actor=HOST, admin=True, password=PASSWORD)


@pytest.fixture
def member(db):
    return people.create("member", actor=HOST, password=PASSWORD, email="member@example.com")
