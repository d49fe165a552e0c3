"""Swagger UI in a real browser: a user gives a key and presses Execute on every route, down the page."""

import json
import re

import pytest

from tests.support.apps import eventually
from tests.support.systems import Embedded


def execute(page, operation):
    block = page.locator(f"#operations-{operation['tags'][0]}-{operation['operationId']}")
    block.locator(".opblock-summary-control").dispatch_event("click")
    # The panel fills in its examples once its schemas are resolved.
    block.locator(".responses-wrapper").wait_for()
    page.evaluate("new Promise(done => requestIdleCallback(() => setTimeout(done, 150)))")
    with page.expect_response(lambda response: "/docs" not in response.url) as sent:
        block.locator("button.execute").dispatch_event("click")
    problem = None if sent.value.ok else sent.value.json()["detail"]
    block.locator(".opblock-summary-control").dispatch_event("click")
    return problem


def open_docs(page, url, key):
    page.goto(f"{url}/docs")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".auth-container input").fill(key)
    page.locator(".auth-btn-wrapper .authorize").click()
    page.locator(".auth-btn-wrapper .btn-done").click()


def parts(spec):
    """Yield the spec in order, a few paths at a time, since every panel parses all of it again.

    The schemas of answers are left out: drawing their examples takes most of the time, and sends nothing.
    """
    schemas, answers = spec["components"]["schemas"], {"responses": {"200": {"description": ""}}}
    paths = [(path, {m: one | answers for m, one in own.items()}) for path, own in spec["paths"].items()]
    for start in range(0, len(paths), 6):
        some, used = dict(paths[start : start + 6]), {}
        while missing := set(re.findall(r'#/components/schemas/([^"]+)', json.dumps([some, used]))) - set(
            used
        ):
            used |= {name: schemas[name] for name in missing}
        yield spec | {"paths": some, "components": spec["components"] | {"schemas": used}}


@pytest.mark.installation
@pytest.mark.timeout(900)
def test_every_example_works_offline(browser):
    with Embedded() as system, browser.new_context(viewport={"width": 640, "height": 300}) as context:
        key = system.command("keys", "create", "engineer", "--role", "admin").strip()
        eventually(lambda: system.client.get("/metrics").status_code == 401)
        page, addresses = context.new_page(), []
        page.on("request", lambda request: addresses.append(request.url))
        page.set_default_timeout(90_000)
        spec, problems = system.client.get("/openapi.json").json(), {}
        open_docs(page, system.url, key)
        assert page.locator(".opblock").count() == sum(map(len, spec["paths"].values()))
        for part in parts(spec):
            page.route("**/openapi.json", lambda route, _, part=part: route.fulfill(json=part))
            open_docs(page, system.url, key)
            for methods in part["paths"].values():
                for operation in methods.values():
                    if problem := execute(page, operation):
                        problems[operation["operationId"]] = problem
    # A fresh server has nothing to roll back to, and says so.
    assert "No version was active before" in problems.pop("roll_back_model")
    # No example can know the id of a record to delete, and `latest` deletes nothing.
    for name in ("sample", "event", "alert", "webhook", "dataset", "work", "source"):
        assert "no " in problems.pop(f"delete_{name}").lower()
    assert "no " in problems.pop("undo_import").lower()
    # No stored example can be a reading of the last hours.
    for name in ("overload", "forecast"):
        assert "too old" in problems.pop(f"ask_unit_{name}")
    assert problems == {}
    assert all(address.removeprefix("blob:").startswith((system.url, "data:")) for address in addresses)
