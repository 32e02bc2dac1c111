"""The `api` fixture: calls under /api/v1 with a real token, through Django's test client."""

import json

import pytest
from django.test import Client

from governance.accounts.actions import tokens
from governance.api import rates
from runs import actors


class Caller:
    """A `body` of bytes is sent as it is, and any other as JSON. Keyword arguments are headers."""

    def __init__(self, secret):
        self.secret = secret
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        self.client = Client(headers=headers, enforce_csrf_checks=True)

    def request(self, method, path, body=None, content_type="application/json", **headers):
        data = b"" if body is None else body if isinstance(body, bytes) else json.dumps(body)
        return self.client.generic(method, f"/api/v1{path}", data, content_type, headers=headers)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def put(self, path, body=None, **options):
        return self.request("PUT", path, body, **options)

    def patch(self, path, body=None, **options):
        return self.request("PATCH", path, body, **options)

    def items(self, path):
        return ok(self.get(path))["items"]


def ok(response, status=200):
    assert response.status_code == status, response.content[:2000]
    return response.json()


def refused(response, status, code):
    assert response.status_code == status, response.content[:2000]
    assert response["Content-Type"] == "application/problem+json"
    problem = response.json()
    assert (problem["status"], problem["code"]) == (status, code), problem
    return problem


@pytest.fixture
def api(db, monkeypatch):
    """`api(holder)` calls as that user or agent row, and `api(None)` with no token."""
    monkeypatch.setattr(rates, "limiter", rates.Limiter())
    secrets = {None: None}

    def caller(holder):
        if holder not in secrets:
            secrets[holder] = tokens.issue(holder, actor=actors.operator()).secret
        return Caller(secrets[holder])

    return caller
