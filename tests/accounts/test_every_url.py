"""Every URL of the project, asked as every kind of caller, against the table in who_may.txt."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpResponse
from django.test.client import ClientHandler, RequestFactory
from django.urls import URLResolver, get_resolver, resolve

from governance.accounts.actions import tokens
from governance.frame import Frame
from runs.models import ROLES
from runs.pages import frame
from tests.accounts import scene
from tests.accounts.conftest import HOST, signed_in, statements

PARTS = 3
PEOPLE = {*ROLES, "outsider", "guest"}
AGENTS = {"agent", "other agent"}
# "wrong door" is an admin of everything who brings a session to the API, or a token to a page.
STRANGERS = {"signed out", "wrong door"}
CALLERS = sorted({*PEOPLE, *AGENTS, *STRANGERS, "root"})
WORDS = {"roles": set(ROLES), "people": PEOPLE, "agents": AGENTS, "anyone": set(CALLERS), "nobody": set()}
TAKES_TOKENS = re.compile(r"/api/|/metrics$|/runs/.*/mcp$")
# To someone with no role on it, an address that names one of these does not exist.
HIDDEN = re.compile(r"\{(agent|\w*run|finished|approval|scope|\w*effect|lease|artifact|sha256|token)\}")
# Each word, and the only callers to whom an answer may hold it.
PRIVATE = {
    "marigold": {*ROLES, "agent", "root"},
    "refunds": {*ROLES, "agent", "root", "guest"},
    "payroll": {"other agent", "root"},
    "a planted secret": set(),
}
WRITE = re.compile(r'\s*(INSERT|UPDATE|DELETE)(?! "accounts_token" SET "used_at"| \w* ?"(django_session|rienda_cache))')


@dataclass(frozen=True)
class Line:
    method: str
    address: str
    allowed: set
    body: str


def table():
    for text in Path(__file__).with_name("who_may.txt").read_text().splitlines():
        if text and not text.startswith("#"):
            methods, address, who, *body = re.split(r"  +", text)
            words = who.split()
            allowed = {name for word in words if word != "-root" for name in WORDS.get(word, {word})}
            assert allowed <= set(CALLERS), text
            allowed |= set() if {"nobody", "-root"} & set(words) else {"root"}
            for method in methods.split(","):
                yield Line(method, address, allowed, "".join(body) or "{}")


def fill(text, things):
    return re.sub(r"\{(\w+)\}", lambda name: things[name[1]], text)


def routes(patterns, before=""):
    for each in patterns:
        route = URLResolver._join_route(before, str(each.pattern))
        yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


def route_of(line):
    path = urlsplit(fill(line.address, defaultdict(lambda: "1"))).path
    return resolve(path).route


class Walker:
    def __init__(self, world):
        self.things, holders = scene.build(world)
        self.serve = ClientHandler(enforce_csrf_checks=False)
        self.tokens = {name: tokens.issue(holder, actor=HOST).secret for name, holder in holders.items()}
        people = {name: holder for name, holder in holders.items() if isinstance(holder, User)}
        self.sessions = {name: signed_in(user).session.session_key for name, user in people.items()}

    def ask(self, caller, line):
        """The answer, its text and what it wrote, which is then rolled back."""
        address, body = fill(line.address, self.things), fill(line.body, self.things)
        by_token = bool(TAKES_TOKENS.match(address))
        if line.method == "GET":
            body = ""
        kind = "application/json" if by_token else "application/x-www-form-urlencoded"
        body = body if by_token or not body else urlencode(json.loads(body))
        if caller == "agent" and (named := re.search(r"\{(external|gateway)_", line.address)):
            caller = named[1]
        request = RequestFactory().generic(
            line.method, address, body, kind, headers=self._credentials(caller, by_token)
        )
        with transaction.atomic(), statements() as made:
            answer = self.serve(request.environ)
            text = answer.getvalue().decode(errors="replace")
            transaction.set_rollback(True)
        return answer, text, [sql[:60] for sql in made if WRITE.match(sql)]

    def _credentials(self, caller, by_token):
        if caller == "signed out":
            return {}
        if caller == "wrong door":
            caller, by_token = "root", not by_token
        if by_token or caller not in self.sessions:
            return {"Authorization": f"Bearer {self.tokens[caller]}"}
        return {"Cookie": f"sessionid={self.sessions[caller]}"}

    def faults(self, caller, line):
        answer, text, writes = self.ask(caller, line)
        status = answer.status_code
        if answer.get("Location", "").startswith("/accounts/login/?next=") and "signed out" not in line.allowed:
            status = 401
        if caller in line.allowed:
            if status in (401, 403, 404, 405, 429) or status >= 500:
                yield f"should be let in, and got {status}"
        else:
            if status not in (expected := self._refusals(caller, line)):
                yield f"should get {expected}, and got {status}"
            if writes:
                yield f"was refused, and wrote {writes}"
        sent = fill(line.address + line.body, self.things)
        for word, may in PRIVATE.items():
            if word in text and word not in sent and caller not in may:
                yield f"was told of {word}"

    def _refusals(self, caller, line):
        if not line.allowed:
            return (401, 404)
        if caller in STRANGERS or (caller in AGENTS and not TAKES_TOKENS.match(line.address)):
            return (401,)
        return (404,) if caller in ("outsider", "guest") and HIDDEN.search(line.address) else (403, 404)


@pytest.fixture
def bare_pages(monkeypatch):
    """What surrounds a page is the same everywhere and takes most of the time, so only the inbox has it here."""
    monkeypatch.setattr(frame, "_error", lambda request, status, cause: HttpResponse(cause, status=status))

    def only_in_the_inbox(name, nothing):
        real = getattr(Frame, name).func
        return property(lambda self: real(self) if self.request.path in ("/", "/frame") else nothing)

    for name, nothing in [("inbox_count", 0), ("halts", []), ("admin", [])]:
        monkeypatch.setattr(Frame, name, only_in_the_inbox(name, nothing))


def test_every_route_has_a_line():
    missing = set(routes(get_resolver().url_patterns)) - {route_of(line) for line in table()}
    assert not missing, "Add a line to tests/accounts/who_may.txt for each of these."


@pytest.mark.sqlite
@pytest.mark.parametrize("part", range(PARTS))
def test_every_url_lets_in_those_who_may_and_tells_the_others_nothing(world, api, settings, bare_pages, part):
    settings.RIENDA_REQUESTS_PER_MINUTE = 1_000_000
    walker, faults, by_route = Walker(world), [], defaultdict(list)
    for line in table():
        by_route[route_of(line)].append(line)

    for lines in list(by_route.values())[part::PARTS]:
        for line in lines:
            for method in ["GET", "POST"] if line.method == "ANY" else [line.method]:
                asked = replace(line, method=method)
                faults += [
                    f"{method} {line.address}: {who} {why}" for who in CALLERS for why in walker.faults(who, asked)
                ]
        declared, address = {line.method for line in lines}, lines[0].address
        insider = "agent" if lines[0].allowed == {"agent"} else "root"
        others = {"GET", "POST", "PUT", "PATCH", "DELETE"} if address.startswith("/api/") else {"GET", "POST"}
        for method in sorted(others - declared) if "ANY" not in declared else []:
            if (status := walker.ask(insider, Line(method, address, set(), "{}"))[0].status_code) != 405:
                faults.append(f"{method} {address}: has no line, and answered {status}")

    assert not faults, "\n".join(faults)
    # The words do reach those who may read them, so their absence elsewhere means something.
    audit_log = walker.ask("root", Line("GET", "/audit.jsonl", set(), ""))[1]
    assert all(word in audit_log for word, may in PRIVATE.items() if may)
