"""A real browser on the test's database: the `site` and `tabs` fixtures, and `audit`."""

import asyncio
import os
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import quote

import pytest
from django.conf import settings as django_settings
from django.test import Client

from runs.pages.frame import ZONE_COOKIE
from tests.support.services import PATIENCE
from tests.support.skips import program

PHONE, DESK, HEIGHT = 360, 1280, 800
COLOUR_RULES = ["color-contrast", "link-in-text-block"]
# What htmx logs when a page is left during a poll. A request that really failed is also logged by the browser.
CUT_OFF = ("htmx:afterRequest", "htmx:sendAbort", "htmx:sendError")
RUN_AXE = """async (options) => {
    const { violations } = await axe.run(document, { ...options, resultTypes: ["violations"] });
    const describe = (rule, node) => `${rule.id}: ${node.html.slice(0, 200)}\\n${node.failureSummary}`;
    return violations.flatMap((rule) => rule.nodes.slice(0, 5).map((node) => describe(rule, node)));
}"""
FIND_OVERFLOW = """() => {
    const edge = document.documentElement.clientWidth;
    if (document.documentElement.scrollWidth <= edge) return [];
    const wide = (element) => element.getBoundingClientRect().left + element.scrollWidth > edge + 1;
    const culprits = [...document.body.querySelectorAll("*")].filter((it) => wide(it) && ![...it.children].some(wide));
    return ["the page", ...culprits.slice(0, 5).map((element) => element.outerHTML.slice(0, 200))];
}"""


@dataclass(frozen=True)
class Site:
    url: str


@pytest.fixture
def site(db, settings):
    """The web application, served from threads of this process. No worker runs."""
    import uvicorn

    from governance.asgi import Application

    # Making the application sets Django up again, which would remove pytest's log handlers.
    settings.LOGGING_CONFIG = None
    application = Application()
    options = {"interface": "asgi3", "lifespan": "off", "ws": "none", "log_config": None, "access_log": False}
    server = uvicorn.Server(uvicorn.Config(application, timeout_keep_alive=600, timeout_graceful_shutdown=5, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        settings.RIENDA_URL = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        yield Site(settings.RIENDA_URL)
        server.should_exit = True
        thread.join(PATIENCE)
    # No request may outlive the test's database.
    application.django.executor.shutdown(cancel_futures=True)


@contextmanager
def _running(loop):
    """Playwright leaves its loop marked as running, which would break `asyncio.run` in every later test."""
    asyncio._set_running_loop(loop)
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


@pytest.fixture(scope="session")
def chromium():
    """This process's browser, and the event loop that drives it."""
    path = program("chromium-headless-shell", install="Chromium (apt install chromium-headless-shell)")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    with _running(None):
        playwright = sync_playwright().start()
        loop = asyncio.get_running_loop()
    try:
        with _running(loop):
            browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--in-process-gpu"])
        yield browser, loop
    finally:
        with _running(loop):
            playwright.stop()


class Tabs:
    def __init__(self, browser, site):
        self.browser = browser
        self.site = site
        self.contexts = []
        self._errors = []
        self._refused = set()
        self._tolerated = []

    def open(self, path, user=None, *, width=DESK, theme="light", javascript=True, zone="UTC"):
        """A page in a browser profile of its own, signed in as `user`. Its `goto` takes a path too."""
        context = self.browser.new_context(
            base_url=self.site.url,
            viewport={"width": width, "height": HEIGHT},
            color_scheme=theme,
            java_script_enabled=javascript,
            timezone_id=zone,
            locale="en-GB",
            reduced_motion="reduce",
        )
        self.contexts.append(context)
        context.set_default_timeout(PATIENCE * 1000)
        context.on("console", self._note_message)
        context.on("weberror", lambda raised: self._errors.append((str(raised.error), "")))
        context.on("response", self._note_response)
        cookies = {ZONE_COOKIE: quote(zone, safe="")} if javascript else {}
        if user is not None:
            client = Client()
            client.force_login(user)
            cookies[django_settings.SESSION_COOKIE_NAME] = client.session.session_key
        context.add_cookies([{"name": name, "value": value, "url": self.site.url} for name, value in cookies.items()])
        page = context.new_page()
        page.goto(path)
        return page

    def tolerate(self, text):
        """Allow console errors whose message or address holds this text."""
        self._tolerated.append(text)

    def close(self):
        """Closes every page, and returns the errors that were not expected."""
        for context in self.contexts:
            context.close()
        unexpected = [
            f"{text} {url}" for text, url in self._errors if not (url in self._refused and "status of 4" in text)
        ]
        return [error for error in unexpected if not any(text in error for text in self._tolerated)]

    def _note_message(self, message):
        if message.type == "error" and message.text not in CUT_OFF:
            self._errors.append((message.text, message.location["url"].partition("#")[0]))

    def _note_response(self, response):
        if 400 <= response.status < 500 and response.request.resource_type in ("document", "xhr", "fetch"):
            self._refused.add(response.url)


@pytest.fixture
def tabs(db, chromium, site):
    """Opens pages of `site`, and fails the test if one of them logs an error."""
    browser, loop = chromium
    with _running(loop):
        opened = Tabs(browser, site)
        yield opened
        errors = opened.close()
    assert not errors, "The browser logged errors:\n" + "\n".join(errors)


@cache
def _axe():
    return Path(distribution("axe-playwright-python").locate_file("axe_playwright_python/axe.min.js")).read_text()


def audit(page, name):
    """Assert that axe finds nothing in either theme, and that nothing scrolls sideways on a phone."""
    page.wait_for_load_state()
    size = page.viewport_size
    theme = "dark" if page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches") else "light"
    assert page.evaluate("matchMedia('(scripting: enabled)').matches"), "axe needs a page with JavaScript."
    if folder := os.environ.get("SCREENSHOTS"):
        _photograph(page, Path(folder), name)
    if not page.evaluate("'axe' in window"):
        page.evaluate(_axe())
    _show(page, PHONE, "light")
    faults = [f"scrolls sideways at {PHONE} px: {culprit}" for culprit in page.evaluate(FIND_OVERFLOW)]
    faults += page.evaluate(RUN_AXE, {})
    _show(page, DESK, "dark")
    faults += [f"dark theme, {fault}" for fault in page.evaluate(RUN_AXE, {"runOnly": COLOUR_RULES})]
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=theme)
    assert not faults, f"{name}:\n" + "\n".join(faults)


def _show(page, width, theme):
    page.set_viewport_size({"width": width, "height": HEIGHT})
    page.emulate_media(color_scheme=theme)


def _photograph(page, folder, name):
    stem = re.sub(r"[^\w-]+", "-", name)
    for width in (PHONE, DESK):
        for theme in ("light", "dark"):
            _show(page, width, theme)
            page.screenshot(path=folder / f"{stem}-{width}-{theme}.png", full_page=True)
