import asyncio

import pytest
from django.contrib.auth.models import User

from tests.support.browser import audit

pytestmark = pytest.mark.sqlite


def test_the_audit_and_the_console_notice_faults(tabs):
    page = tabs.open("/nowhere", User.objects.create_user("reader"))
    audit(page, "not found")

    page.evaluate("""() => {
        const picture = document.querySelector("main").appendChild(new Image());
        picture.style.cssText = "display: block; min-width: 900px; height: 9px";
        console.error("something broke");
    }""")
    with pytest.raises(AssertionError, match=r"(?s)scrolls sideways.*image-alt"):
        audit(page, "broken")
    assert [error.strip() for error in tabs.close()] == ["something broke"]
    tabs.tolerate("something broke")


def test_a_running_browser_leaves_asyncio_usable(chromium):
    assert asyncio.run(asyncio.sleep(0, "ran")) == "ran"
