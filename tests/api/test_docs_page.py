import pytest
from playwright.sync_api import expect


@pytest.mark.sqlite
def test_the_docs_load_from_this_server_alone_under_the_content_security_policy(site, tabs):
    page, requested = tabs.open("/healthz"), []
    page.on("request", lambda request: requested.append(request.url))
    assert "default-src 'self'" in page.goto("/api/v1/").headers["content-security-policy"]
    expect(page.locator("#operations-Approvals-approve")).to_contain_text("/api/v1/approvals/{id}/approve")
    assert [url for url in requested if not url.startswith((site.url, "data:"))] == []
