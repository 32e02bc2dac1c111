import pytest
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
