import pytest

from governance.connectors import forge
from governance.connectors.forge.markers import marked
from rienda import Absent, CannotTell, Connection, Differs, Found, NotApplied
from rienda.errors import InvalidArguments
from tests.connectors.calling import Attempt
from tests.connectors.web_servers import WebServer

git = forge.tools("git")


def calling(server, tool, token=None, **given):
    return Attempt(Connection("git", server.url, {}, {"token": token or getattr(server, "token", "t")}), tool, **given)


def test_gitea_is_read_written_and_looked_up_through_every_page(gitea):
    repo = gitea.new_repository(auto_init=True, readme="Default", description="Señal")
    issue = calling(gitea, git.open_issue, repo=repo, title=" Broken  link ", body="It is 404.\r\n").observe()
    assert issue.observed["private"] is True
    assert issue.find() == Absent()
    opened = issue.perform()

    comment = calling(gitea, git.comment, repo=repo, number=1, body="Fixed.").observe()
    assert comment.observed["state"] == "open"
    for number in range(11):
        # A reply that quotes the marker is not the issue.
        body = f"> {marked('It is 404.', issue.key)}" if number == 10 else ""
        gitea.api.post(f"/repos/{repo}/issues", json={"title": f"Later {number}", "body": body}).raise_for_status()
    for number in range(6):
        gitea.api.post(f"/repos/{repo}/issues/1/comments", json={"body": f"Earlier {number}"}).raise_for_status()
    gitea.api.patch(f"/repos/{repo}/issues/1", json={"state": "closed"}).raise_for_status()

    assert issue.find() == Found(opened)
    assert calling(gitea, git.open_issue, repo=repo, title=" Broken  link ").find() == Absent()
    assert comment.find() == Absent()
    commented = comment.perform()
    assert comment.find() == Found(commented)
    assert comment.ask("observe") != comment.observed

    listed = calling(gitea, git.list_issues, repo=repo).perform()
    assert (len(listed["issues"]), listed["next_page"]) == (5, 2)
    assert len(calling(gitea, git.get_issue, repo=repo, number=1).perform()["comments"]) == 7
    assert "Señal" in calling(gitea, git.read_file, repo=repo, path="README.md").perform()["content"]
    assert calling(gitea, git.read_file, repo=repo).perform()["entries"] == [{"name": "README.md", "type": "file"}]

    edited = {"body": marked("Not fixed.", comment.key)}
    gitea.api.patch(f"/repos/{repo}/issues/comments/{commented['id']}", json=edited).raise_for_status()
    assert isinstance(comment.find(), Differs)


def test_giteas_refusals_have_their_causes(gitea):
    missing = calling(gitea, git.open_issue, repo="robot/none", title="x")
    assert (missing.failure().cause, missing.failure().certain) == ("invalid_input", True)
    # A repository that the token may not see is a 404 too.
    with pytest.raises(NotApplied):
        missing.find()
    assert calling(gitea, git.open_issue, "0" * 40, repo="robot/none", title="x").failure().cause == "unauthorized"

    assert forge.KIND.test(missing.connection("git")) == "Signed in as robot."
    with pytest.raises(NotApplied, match="/api/v1"):
        forge.KIND.test(Connection("git", gitea.url.removesuffix("/api/v1"), {}, {"token": gitea.token}))
    with WebServer(lambda request: (403, {"message": "token does not have the scope read:user"})) as narrow:
        assert "untested" in forge.KIND.test(Connection("git", narrow.url, {}, {"token": "t"}))


class GitHub(WebServer):
    """Lists issues as GitHub's API documents it: newest first, by `page` and `per_page`, with a Link header."""

    def __init__(self, count):
        super().__init__()
        self.issues = [{"id": n, "number": n, "title": "Other", "body": None} for n in range(count, 0, -1)]
        self.after_a_page = lambda: None

    def answer(self, request):
        size, page = int(request.query["per_page"]), int(request.query["page"])
        link = {"Link": f'<{self.url}/elsewhere>; rel="next"'} if page * size < len(self.issues) else {}
        items = self.issues[(page - 1) * size : page * size]
        self.after_a_page()
        return 200, items, link


def test_an_issue_that_a_deletion_moves_to_a_page_already_read_is_still_found():
    with GitHub(250) as github:
        call = calling(github, git.open_issue, repo="a/b", title="Ours")
        github.issues[100] |= {"title": "Ours", "body": marked("", call.key)}
        github.after_a_page = lambda: len(github.issues) == 250 and github.issues.pop(0)

        assert call.find() == Found({"number": 150, "url": None})
    assert {request.path for request in github.requests} == {"/repos/a/b/issues"}


def test_absence_is_not_claimed_while_issues_are_being_deleted():
    with GitHub(250) as github:
        call = calling(github, git.open_issue, repo="a/b", title="Ours")
        assert call.find() == Absent()

        github.after_a_page = lambda: github.issues.pop(0)
        assert isinstance(call.find(), CannotTell)


@pytest.mark.parametrize(
    ("answer", "cause", "certain", "wait"),
    [
        ((403, {"message": "You have exceeded a secondary rate limit."}), "rate_limited", True, 60),
        ((403, {}, {"Retry-After": 9}), "rate_limited", True, 9),
        ((403, {}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1}), "rate_limited", True, 1),
        ((403, {"message": "Resource not accessible"}), "unauthorized", True, None),
        ((410, {"message": "Issues are disabled for this repo"}), "invalid_input", True, None),
        ((502, {}), "unavailable", False, None),
        ((200, b"<h1>Sign in</h1>"), "unavailable", False, None),
    ],
)
def test_githubs_answers_have_their_causes(answer, cause, certain, wait):
    with WebServer(lambda request: answer) as github:
        failure = calling(github, git.open_issue, repo="a/b", title="x").failure()

    assert (failure.cause, failure.certain, failure.retry_after) == (cause, certain, wait)


@pytest.mark.parametrize("given", [{"repo": "../user"}, {"repo": "a/b/c"}, {"repo": "a/b?x"}, {"path": "../../x"}])
def test_no_argument_can_name_another_route(given):
    with pytest.raises(InvalidArguments):
        git.read_file.parameters.validate({"repo": "a/b"} | given)
