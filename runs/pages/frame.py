"""What every page view shares: who may ask, how a refusal looks, how a page stays live and how a form acts."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from datetime import UTC
from functools import wraps
from typing import Any, TypeVar
from urllib.parse import unquote, unquote_to_bytes, urlsplit

from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect, QueryDict
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.template.response import SimpleTemplateResponse
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from runs import access
from runs.refusals import Forbidden, NotFound, Refusal
from runs.typed import zone_named

VERSION_HEADER = "Rienda-Version"
ZONE_COOKIE = "zone"

Result = TypeVar("Result")
View = Callable[..., HttpResponseBase]

_HEADINGS = {
    400: "That request could not be read",
    403: "You may not do that",
    405: "That does not work this way",
    409: "That is no longer possible",
}


class PageRequest(HttpRequest):
    """For annotations: a request that passed `@page`, and so comes from a person."""

    user: User


def page(*methods: Any) -> Any:
    """Make a view a page for signed-in people: `@page` for GET, `@page("POST")` or `@page("GET", "POST")`."""
    if methods and callable(methods[0]):
        return page()(methods[0])
    allowed = set(methods or ["GET"])
    allowed |= {"HEAD"} if "GET" in allowed else set()

    def decorate(view: View) -> View:
        @wraps(view)
        def serve(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
            zone = zone_named(unquote(request.COOKIES.get(ZONE_COOKIE, ""))) or UTC
            with timezone.override(zone), access.remembering() if request.method == "GET" else nullcontext():
                response = _turn_away(request, allowed) or _answer(view, request, *args, **kwargs)
            if _from_htmx(request) and isinstance(response, HttpResponseRedirect):
                # The browser would follow a redirect itself, and the new page would land inside the fragment.
                status = 200 if request.user.is_authenticated else 401
                response = HttpResponse(status=status, headers={"HX-Redirect": response.url})
            add_never_cache_headers(response)
            return response

        return serve

    return decorate


def polled(
    request: HttpRequest,
    template: str,
    context: Mapping[str, Any] | Callable[[], Mapping[str, Any]],
    *,
    version: object,
    every: int = 1,
    url: str = "",
) -> HttpResponse:
    """Render a page whose `data-live` regions follow `version`, or answer its poll with 204 if that has not changed.

    `version` is anything whose `repr` changes when the regions would. Read it before the data that it stands for, and
    pass `context` as a function, so that an idle poll costs only the version. A page shown in reply to a POST polls
    only if given the `url` at which it can be fetched.
    """
    current = hashlib.sha256(repr(version).encode(errors="backslashreplace")).hexdigest()[:16]
    if request.headers.get(VERSION_HEADER) == current:
        return HttpResponse(status=204)
    url = url or (request.get_full_path() if request.method == "GET" else "")
    poll = {"url": url, "version": current, "every": every}
    values = context() if callable(context) else context
    return render(request, template, {**values, "poll": poll, "polling": is_poll(request)})


def is_poll(request: HttpRequest) -> bool:
    """Whether the page asked by itself, which is no sign that a person is looking."""
    return VERSION_HEADER in request.headers


def posted(request: HttpRequest) -> QueryDict | None:
    """What to bind a form to on a page that also shows it."""
    return request.POST if request.method == "POST" else None


def act(
    request: HttpRequest,
    action: Callable[[], Result],
    *,
    to: str | Callable[[Result], str],
    done: str | Callable[[Result], str] = "",
    form: BaseForm | None = None,
    show: Callable[[], HttpResponse] | None = None,
) -> HttpResponse:
    """Call the action if the form is valid, then redirect `to` with the message `done`.

    When the form or the action refuses, `show` renders the page again, with the cause and what was typed still in
    `form`. A button with nothing to retype leaves `show` out, and the cause appears as a message at `to`.
    """
    if form is not None and not form.is_valid():
        status, cause = 422, " ".join(str(error) for errors in form.errors.values() for error in errors)
    else:
        try:
            result = action()
        except Refusal as refusal:
            if isinstance(refusal, NotFound) or (show is None and isinstance(refusal, Forbidden)):
                raise
            status, cause = refusal.status, str(refusal)
            if form is not None:
                form.add_error(refusal.field if refusal.field in form.fields else None, cause)
        else:
            if message := done(result) if callable(done) else done:
                messages.success(request, message)
            return HttpResponseRedirect(to(result) if callable(to) else to)
    if show is None and callable(to):
        return _error(request, status, cause)
    if show is None or form is None:
        messages.error(request, cause)
    if show is None:
        return HttpResponseRedirect(str(to))
    response = show()
    response.status_code = status
    return response


def _turn_away(request: HttpRequest, allowed: set[str]) -> HttpResponse | None:
    if not request.user.is_authenticated:
        return redirect_to_login(_way_back(request))
    if request.method not in allowed:
        response = _error(request, 405, "Nothing was changed. Use the buttons on the page instead of this address.")
        response["Allow"] = ", ".join(sorted(allowed))
        return response
    if not _is_text(request):
        return _error(request, 400, "The address or the form holds a NUL character or text that is not valid UTF-8.")
    return None


def _answer(view: View, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
    try:
        response = view(request, *args, **kwargs)
        # Rendered now, while the reader's zone is active.
        return response.render() if isinstance(response, SimpleTemplateResponse) else response
    except (Http404, NotFound):
        # One page for both, so that it does not tell what is hidden from what does not exist.
        return _error(request, 404, "That does not exist, or it is not shared with you.")
    except Refusal as refusal:
        return _error(request, refusal.status, str(refusal))


def _error(request: HttpRequest, status: int, cause: str) -> HttpResponse:
    if _from_htmx(request):
        return render(request, "components/refusal.html", {"cause": cause}, status=status)
    template = f"{status}.html" if status in (403, 404) else "400.html"
    heading = _HEADINGS.get(status, "That was not accepted")
    return render(request, template, {"heading": heading, "cause": cause, "status": status}, status=status)


def _way_back(request: HttpRequest) -> str:
    """Where to go after signing in: the page the person was on, never a fragment or a form's target."""
    if request.method == "GET" and not _from_htmx(request):
        return request.get_full_path()
    try:
        origin = urlsplit(request.headers.get("HX-Current-URL") or request.headers.get("Referer", ""))
    except ValueError:
        return "/"
    return "/" + origin.path.lstrip("/\\") + (f"?{origin.query}" if origin.query else "")


def _is_text(request: HttpRequest) -> bool:
    # Django replaces bytes that are not UTF-8 without a word, so those are looked for in the raw form.
    raw = [request.META.get("QUERY_STRING", "").encode(errors="replace")]
    if request.content_type == "application/x-www-form-urlencoded":
        raw.append(request.body)
    fields = [*request.GET.lists(), *request.POST.lists()]
    text = "".join([request.path, *(name + "".join(values) for name, values in fields)])
    try:
        unquote_to_bytes(b"&".join(raw)).decode()
        return b"\x00" not in text.encode()
    except UnicodeError:
        return False


def _from_htmx(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"
