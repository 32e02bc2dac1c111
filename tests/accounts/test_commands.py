import io

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command

from governance.accounts import bearer
from governance.accounts.actions import groups
from runs import access
from tests.accounts.conftest import HOST, PASSWORD

pytestmark = pytest.mark.sqlite


@pytest.fixture
def rienda(db, monkeypatch):
    """Runs a command in this process. With `typed`, standard input is a terminal at which these are typed."""
    monkeypatch.setattr("governance.startup.RiendaCommand.load_agents", lambda command: None)

    def run(line, stdin="", typed=None):
        stream, out, answers = io.StringIO(stdin), io.StringIO(), iter(typed or ())
        stream.isatty = lambda: typed is not None
        monkeypatch.setattr("sys.stdin", stream)
        monkeypatch.setattr("getpass.getpass", lambda prompt: next(answers))
        call_command(*line.split(), stdout=out, stderr=out)
        return out.getvalue()

    return run


def test_a_token_is_alone_on_stdout(deployment):
    deployment.add_agents("""
        from rienda import agent
        print("noise from an agent's file")

        @agent(tools=[])
        def refunds(run): ...
    """)
    (secret,) = deployment.run("token", "--agent", "refunds").stdout.splitlines()
    assert bearer.authenticate(secret).name == "refunds"


def test_user_makes_and_changes_a_person(rienda):
    def member():
        return User.objects.get(username="member")

    assert "no password" in rienda("user member --email Member@example.com")
    assert (member().email, member().is_superuser) == ("member@example.com", False)
    rienda("user member --password-stdin", f"\ufeff {PASSWORD} \r\n")
    assert member().check_password(f" {PASSWORD} ")
    assert "too short" in rienda("user member --password-stdin", "short")
    assert "deactivated" in rienda("user member --deactivate", typed=[])
    rienda("user member --reactivate --admin --password-stdin", PASSWORD)
    rienda("user member")
    assert member().is_active and member().is_superuser and member().check_password(PASSWORD)
    with pytest.raises(CommandError, match="only admin"):
        rienda("user member --no-admin")


def test_user_asks_on_a_terminal_and_stores_nothing_after_a_mistake(rienda):
    for typed, cause in [([PASSWORD, "another"], "differ"), (["password"], "too common")]:
        with pytest.raises(CommandError, match=cause):
            rienda("user member", typed=typed)
    with pytest.raises(CommandError, match="empty"):
        rienda("user member --password-stdin")
    assert not User.objects.exists()
    rienda("user member", typed=[PASSWORD, PASSWORD])
    assert User.objects.get().check_password(PASSWORD)


def test_grant_gives_and_removes_roles_and_names_what_is_wrong(rienda, refunds, member):
    groups.add_member(groups.create("support", actor=HOST), member, actor=HOST)
    assert rienda("grant member owner --agent refunds") == "member now has the owner role on refunds.\n"
    rienda("grant support reviewer --agent refunds --group")
    rienda("grant member owner --agent refunds --remove")
    assert access.roles(member, refunds) == {"viewer", "reviewer"}
    for line, cause in [
        ("grant nobody owner --agent refunds", "Nobody is called nobody"),
        ("grant member boss --agent refunds", "'boss' is not a role"),
        ("grant member owner --agent refund", "The agents are: refunds"),
        (f"grant member owner --run {10**30}", "no such run"),
    ]:
        with pytest.raises(CommandError, match=cause):
            rienda(line)


def test_token_makes_lists_and_revokes(rienda, member):
    secret = rienda("token member --label laptop --expires 90d").strip()
    assert rienda("token member --list") == f"1  ...{secret[-4:]}  live  never used  laptop\n"
    assert bearer.authenticate(secret).user == member
    rienda("token --revoke 1")
    assert "revoked  last used" in rienda("token member --list")
    with pytest.raises(CommandError, match="--expires"):
        rienda("token member --expires soon")
