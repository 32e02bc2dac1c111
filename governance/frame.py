"""What surrounds every page: the navigation, the inbox count and the banner of a halt."""

from functools import cached_property
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.urls import path

from runs import access
from runs.pages.frame import page, polled


class Link(NamedTuple):
    label: str
    url: str
    icon: str
    current: bool


# Label, address, and the other addresses that belong to that section.
WORK = [
    ("Inbox", "/", "/approvals"),
    ("Overview", "/overview"),
    ("Runs", "/runs", "/effects", "/artifacts"),
    ("Authority", "/authority", "/halts", "/leases"),
    ("Agents", "/agents", "/rules"),
    ("Audit", "/audit"),
]
ADMIN = [
    ("Connections", "/connections"),
    ("People", "/people", "/groups"),
    ("Workers", "/workers"),
    ("Destinations", "/destinations"),
]
ACCOUNT = [
    ("Notifications", "/notifications"),
    ("Tokens", "/tokens"),
    ("Security", "/accounts/", "/accounts"),
]


class Frame:
    """Each part is read at most once for a request, and only if a template asks for it."""

    def __init__(self, request: HttpRequest) -> None:
        self.request = request

    @cached_property
    def user(self) -> Any:
        user = getattr(self.request, "user", None)
        return user if user and user.is_authenticated else None

    @cached_property
    def inbox_count(self) -> int:
        from approvals import inbox

        return inbox.count(self.user) if self.user else 0

    @cached_property
    def halts(self) -> list[Any]:
        from approvals import halts

        return list(halts.holding_for(self.user)) if self.user else []

    @cached_property
    def work(self) -> list[Link]:
        return self._links(WORK)

    @cached_property
    def admin(self) -> list[Link]:
        if self.user.is_superuser:
            return self._links(ADMIN)
        # Connections and destinations serve every agent, so the admin of one agent does not manage them.
        shared = [section for section in ADMIN if section[0] in ("People", "Workers")]
        return self._links(shared) if access.administers_any(self.user) else []

    @cached_property
    def account(self) -> list[Link]:
        return self._links(ACCOUNT)

    @cached_property
    def in_account(self) -> bool:
        return any(link.current for link in self.account)

    def _links(self, sections: list[Any]) -> list[Link]:
        here = "/" + self.request.path.split("/")[1]
        return [Link(label, urls[0], label.lower(), here in urls) for label, *urls in sections]


def context(request: HttpRequest) -> dict[str, Any]:
    frame = Frame(request)
    return {"frame": frame, "inbox_count": lambda: frame.inbox_count, "halts": lambda: frame.halts}


@page
def refresh(request: HttpRequest) -> HttpResponse:
    """The count and the banner, which every open page polls."""
    frame = Frame(request)
    version = (frame.inbox_count, [halt.pk for halt in frame.halts])
    return polled(request, "components/frame_refresh.html", {"frame": frame}, version=version)


urlpatterns = [path("frame", refresh, name="frame")]
