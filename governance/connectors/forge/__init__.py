"""GitHub and Gitea: read, open an issue and comment."""

import base64
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from governance.connectors import web
from governance.connectors.forge.api import Forge
from governance.connectors.forge.markers import Item, marked, search
from governance.connectors.kinds import Kind, configured
from governance.connectors.toolkits import Toolkit
from rienda import Call, Connection, Finding, NotApplied


def _path(text: str) -> str:
    for part in text.split("/") if text else ():
        web.segment(part)
    return text


Repository = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9_.-]{1,100}/[A-Za-z0-9_.-]{1,100}$", description="owner/name"),
    AfterValidator(_path),
]
Number = Annotated[int, Field(ge=1, lt=2**63)]
# Gitea cuts a title at 255 bytes or characters, by version, and GitHub refuses a body over 65,536 characters.
Title = Annotated[str, Field(pattern=r"^[^\r\n]*\S[^\r\n]*$", max_length=250)]
Body = Annotated[str, Field(max_length=65_000, description="Markdown")]


def tools(name: str, **options: Any) -> Toolkit:
    """`list_issues`, `get_issue`, `read_file`, `open_issue` and `comment`. Options apply to the last two."""
    kit = Toolkit(name, **options)

    def forge(call: Call) -> Forge:
        return Forge(configured(call, name, KIND)[0])

    def resource(repo: str, *parts: Any) -> str:
        # Both forges ignore the case of a repository's name.
        return "/".join([f"repo:{name}", repo.lower(), *map(str, parts)])

    def list_issues(
        call: Call, repo: Repository, state: Literal["open", "closed", "all"] = "open", page: Number = 1
    ) -> dict[str, Any]:
        """List one page of a repository's issues, newest first."""
        items, more = forge(call).page(f"/repos/{repo}/issues", page, state=state, type="issues")
        issues = [_issue(item) for item in items if not item.get("pull_request")]
        return {"issues": issues, "next_page": page + 1 if more else None}

    def get_issue(call: Call, repo: Repository, number: Number) -> dict[str, Any]:
        """Read an issue or a pull request, with all its comments."""
        path = f"/repos/{repo}/issues/{number}"
        issue = forge(call).get(path)
        comments = [item for items in forge(call).pages(f"{path}/comments") for item in items]
        said = [{"id": item["id"], "author": _author(item), "body": item.get("body")} for item in comments]
        return _issue(issue) | {"body": issue.get("body") or "", "comments": said}

    def read_file(
        call: Call, repo: Repository, path: Annotated[str, AfterValidator(_path)] = "", ref: str = ""
    ) -> dict[str, Any]:
        """Read a text file or list a folder, at a branch, tag or commit, or else on the default branch."""
        escaped = "".join(f"/{web.segment(part)}" for part in path.split("/") if part)
        found = forge(call).get(f"/repos/{repo}/contents{escaped}", **({"ref": ref} if ref else {}))
        if isinstance(found, list):
            return {"path": path, "entries": [{"name": item["name"], "type": item["type"]} for item in found]}
        return {"path": path, "sha": found.get("sha"), "size": found.get("size"), "content": _text(found)}

    def open_issue(call: Call, repo: Repository, title: Title, body: Body = "") -> dict[str, Any]:
        """Open an issue. A hidden marker is added to the end of its body, to find it by after a crash."""
        return _opened(forge(call).post(f"/repos/{repo}/issues", {"title": title, "body": marked(body, call.key)}))

    def comment(call: Call, repo: Repository, number: Number, body: Annotated[Body, Field(min_length=1)]) -> Item:
        """Comment on an issue or a pull request. A hidden marker is added to the end, to find it by after a crash."""
        return _commented(forge(call).post(f"/repos/{repo}/issues/{number}/comments", {"body": marked(body, call.key)}))

    def repository_state(call: Call, repo: str) -> dict[str, Any]:
        found = forge(call).get(f"/repos/{repo}")
        return {key: found.get(key) for key in ("full_name", "private", "archived", "has_issues")}

    def issue_state(call: Call, repo: str, number: int) -> dict[str, Any]:
        found = forge(call).get(f"/repos/{repo}/issues/{number}")
        locked = bool(found.get("locked") or found.get("is_locked"))
        return {key: found.get(key) for key in ("title", "state", "comments")} | {"locked": locked}

    def find_issue(call: Call, repo: str, title: str, body: str) -> Finding:
        sent = {"title": title, "body": marked(body, call.key)}
        return search(call, forge(call), f"/repos/{repo}/issues", sent, _opened, state="all", type="issues")

    def find_comment(call: Call, repo: str, number: int, body: str) -> Finding:
        path = f"/repos/{repo}/issues/{number}/comments"
        return search(call, forge(call), path, {"body": marked(body, call.key)}, _commented)

    issues: dict[str, Any] = {"resource": lambda repo: resource(repo, "issues")}
    issue: dict[str, Any] = {"resource": lambda repo, number: resource(repo, "issues", number)}
    sample = _issue({"number": 1, "title": "Example", "state": "open", "html_url": "https://example.com/issues/1"})
    kit.declare(list_issues, risk="read", **issues, example={"issues": [sample], "next_page": None})
    kit.declare(get_issue, risk="read", **issue, example=sample | {"body": "", "comments": []})
    kit.declare(
        read_file,
        risk="read",
        resource=lambda repo, path: resource(repo, "files", path),
        example={"path": "README.md", "sha": "0" * 40, "size": 7, "content": "Example"},
    )

    kit.declare(open_issue, **issues, example={"number": 1, "url": sample["url"]})
    kit.open_issue.describe(lambda repo, title: f"Open an issue in {repo}: {title}")
    kit.open_issue.observe(repository_state)
    kit.open_issue.reconcile(find_issue)

    kit.declare(comment, **issue, example={"id": 1, "url": sample["url"]})
    kit.comment.describe(lambda repo, number: f"Comment on {repo}#{number}")
    kit.comment.observe(issue_state)
    kit.comment.reconcile(find_comment)
    return kit


def _issue(item: Item) -> Item:
    labels = [label.get("name") for label in item.get("labels") or ()]
    known = {key: item.get(key) for key in ("number", "title", "state")}
    return known | {"author": _author(item), "labels": labels, "url": item.get("html_url")}


def _author(item: Item) -> str | None:
    return (item.get("user") or {}).get("login")


def _opened(item: Item) -> Item:
    return {"number": item.get("number"), "url": item.get("html_url")}


def _commented(item: Item) -> Item:
    return {"id": item["id"], "url": item.get("html_url")}


def _text(file: Item) -> str:
    if file.get("encoding") != "base64" or file.get("content") is None:
        raise NotApplied("invalid_input", "The forge gives no content for this: it is too large, or not a file.")
    try:
        return base64.b64decode(file["content"]).decode()
    except ValueError:
        raise NotApplied("invalid_input", "That file is not UTF-8 text.") from None


def _check_address(address: str) -> str:
    base = web.check_base(address)
    return "https://api.github.com" if base in ("https://github.com", "https://www.github.com") else base


def _test(connection: Connection) -> str:
    if "token" not in connection.secrets:
        raise NotApplied("unauthorized", "The connection has no token. Without one it can only read what is public.")
    reply = Forge(connection).service.request("GET", "/user", changes=False)
    if reply.status == 404 or (reply.status == 200 and not isinstance(reply.body, dict)):
        hint = "That is not a forge's API. Gitea's address ends with /api/v1, and GitHub Enterprise's with /api/v3."
        raise NotApplied("invalid_input", hint)
    # A token that is not valid gets 401. One that is limited to issues gets this.
    if reply.status == 403 and reply.is_json:
        return f"The forge is there, but this token may not read its own account, so it is untested: {reply.said()}"
    if reply.status != 200:
        raise web.failure(reply, changes=False)
    return f"Signed in as {reply.body.get('login')}."


KIND = Kind(
    name="forge",
    label="GitHub or Gitea",
    summary="Read issues and files, open an issue and comment.",
    address_label="API address",
    address_help="https://api.github.com, or for Gitea https://git.example.com/api/v1.",
    check_address=_check_address,
    secrets={"token": "Token"},
    test=_test,
    tools=lambda connection, catalog: list(tools(connection.name)),
)
