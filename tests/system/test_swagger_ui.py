"""Swagger UI in a real browser, with a key."""

import pytest
from playwright.sync_api import expect

from tests.support.apps import eventually
from tests.support.systems import Embedded


@pytest.fixture(scope="module")
def page(browser):
    with Embedded("dga", "oltc", "inrush") as system, browser.new_context() as context:
        key = system.command("keys", "create", "engineer").strip()
        eventually(lambda: system.client.get("/metrics").status_code == 401)
        page, addresses = context.new_page(), []
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(f"{system.url}/docs")
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.locator(".auth-container input").fill(key)
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".auth-btn-wrapper .btn-done").click()
        yield page
        assert all(address.startswith((system.url, "data:")) for address in addresses)


@pytest.mark.parametrize(
    ("operation", "wanted"),
    [
        ("dga-diagnose", '"fault": "T3"'),
        ("oltc-classify_recording", "diverter_switch"),
        ("inrush-recommend_closing", "below_rated"),
    ],
)
def test_execute_gives_a_real_answer(page, operation, wanted):
    block = page.locator(f"#operations-{operation}")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Execute").click()
    expect(block.locator(".live-responses-table")).to_contain_text(wanted, timeout=60_000)
