"""The dashboard in real Chromium, against a real server that needs keys."""

import io
import re
import signal
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.fleet.calls import GAS_HEADER, days_ago
from tests.support.apps import eventually
from tests.support.systems import Embedded
from trafolens.fleet.demo import loading as demo
from trafolens.fleet.models import models_in
from trafolens.keys import create_key
from trafolens.registry.folder import Registry
from trafolens.settings import Settings
from trafolens.store.database import open_database

HEADINGS = {
    "unit/SIM-007": "SIM-007",
    "unit/SIM-058": "SIM-058",
    "due": "Sampling list",
    "due?kind=job": "Job list",
}
PAGES = [
    *HEADINGS,
    "fleet",
    "alerts",
    "plan",
    "report",
    "import",
    "sources",
    "diagnose",
    "inrush",
    "models",
    "settings",
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def server():
    with Embedded("fleet", "dga", "inrush", "modelops") as system:
        settings = Settings(data_dir=system.data_dir)
        system.registry, engine = Registry(settings.registry_dir), open_database(settings)
        demo.load_demo(engine, models_in(system.registry), "test", datetime.now(UTC), lambda *_: None)
        engine.dispose()
        system.keys = {
            role: create_key(settings.keys_file, role, role) for role in ("read", "write", "admin")
        }
        eventually(lambda: system.client.get("/v1/fleet/assets").status_code == 401)
        system.client.headers["X-API-Key"] = system.keys["admin"]
        yield system


@pytest.fixture
def visit(browser, server):
    """Open a page as one more person. Then require no script error, broken policy or outside request."""
    trouble = []
    with ExitStack() as people:

        def open_page(path, role="admin", **options):
            context = people.enter_context(
                browser.new_context(**{"viewport": {"width": 1366, "height": 900}} | options)
            )
            page = context.new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: trouble.append(error))
            page.on(
                "console",
                lambda note: (
                    note.type != "error" or "Failed to load" in note.text or trouble.append(note.text)
                ),
            )
            page.on(
                "request",
                lambda one: one.url.removeprefix("blob:").startswith(server.url) or trouble.append(one.url),
            )
            page.goto(f"{server.url}/#/{path}")
            page.get_by_label("Key", exact=True).fill(server.keys[role])
            page.keyboard.press("Enter")
            return loaded(page)

        yield open_page
    assert trouble == []


def loaded(page):
    expect(page.locator(".page[aria-busy=false]")).to_have_count(1)
    expect(page.locator(".region[aria-busy=true]")).to_have_count(0)
    return page


def press(place, name):
    place.get_by_role("button", name=name, exact=True).first.click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def items(server, path, **query):
    return server.client.get(f"/v1/fleet/{path}", params=query | {"limit": 1000}).json()["items"]


def printed(page):
    """Return a printed page's text without its spaces, which a PDF does not keep well."""
    sheets = PdfReader(io.BytesIO(loaded(page).pdf())).pages
    return re.sub(r"\s", "", "".join(sheet.extract_text() for sheet in sheets))


def test_the_files_are_open_under_a_strict_policy(server):
    page = server.client.get("/", headers={"X-API-Key": ""})
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert server.client.get("/dashboard/..%2Froutes.py").status_code == 404


def test_every_page_loads_and_fits_a_phone_where_a_tap_reads_a_chart(visit, server):
    page = visit("fleet", viewport={"width": 375, "height": 800}, has_touch=True)
    assert region(page, "Risk matrix").bounding_box()["y"] < region(page, "Ranking").bounding_box()["y"]
    for path in reversed(PAGES):
        page.goto(f"{server.url}/#/{path}")
        expect(page.get_by_role("heading", level=1)).to_contain_text(
            HEADINGS.get(path, path), ignore_case=True
        )
        assert loaded(page).locator(".failed").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
    page.get_by_role("group", name="C₂H₄").tap()
    expect(page.locator(".reading .tip")).to_contain_text("ppm")


def test_the_keyboard_leads_to_a_units_charts_and_back_to_the_same_place(visit):
    page = visit("fleet", "read")
    rows = page.locator(".ranking tbody tr")
    expect(page.get_by_text("Simulated data.")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("sim-007")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").press("Enter")
    expect(region(page, "Verdict")).to_contain_text("HI5")
    for title in ("Temperature.", "Degree of polymerisation", "Diverter transfer", "C₂H₄"):
        expect(page.get_by_role("group", name=title).locator("canvas")).to_be_attached()
    chart = page.get_by_role("group", name="C₂H₄")
    chart.press("ArrowLeft")
    expect(page.locator(".reading .tip")).to_contain_text("ppm")
    chart.drag_to(chart, source_position={"x": 90, "y": 60}, target_position={"x": 190, "y": 60})
    expect(page.get_by_role("button", name="Zoom out")).to_have_count(1)
    page.get_by_role("link", name="← Fleet").click()
    expect(page.get_by_label("Search")).to_have_value("sim-007")

    page.get_by_label("Search").fill("sim")
    expect(rows).to_have_count(25)
    press(region(page, "Ranking"), "Next")
    expect(page.get_by_text("26–50 of")).to_be_visible()
    asset = rows.last.get_by_role("link").inner_text()
    rows.last.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(asset)
    page.go_back()
    expect(region(page, "Ranking").get_by_role("link", name=asset)).to_be_focused()
    expect(rows.last).to_be_in_viewport()


def test_a_cell_of_the_matrix_filters_the_list_and_its_export(visit):
    page = visit("fleet")
    cell = page.get_by_role("button", name="in HI5").first
    count = int(cell.inner_text())
    cell.click()
    expect(page.locator(".ranking .chip")).to_have_text(["HI5 Very poor"] * count)
    with page.expect_download() as started:
        press(page, "Export")
    assert len(pd.read_excel(started.value.path(), engine="calamine")) == count


def test_a_read_key_is_named_and_offered_no_change(visit):
    page = visit("unit/SIM-007", "read")
    expect(page.locator("#user")).to_contain_text("read · read")
    assert page.get_by_role("button", name=re.compile("Edit|Acknowledge|Record|Exclude|Rename")).count() == 0
    press(page, "Sign out")
    expect(page.get_by_label("Key", exact=True)).to_be_visible()


def test_two_people_at_once_lose_nothing(visit, server):
    pages = [visit("unit/SIM-023", role) for role in ("write", "admin")]
    for page, label in zip(pages, ("Manufacturer", "Group"), strict=True):
        press(page, "Edit")
        page.get_by_label(label).first.fill(f"{label} X")
    for page in pages:
        confirm(page, "Save")
    plate = server.client.get("/v1/fleet/assets/SIM-023").json()["nameplate"]
    assert (plate["manufacturer"], plate["group"]) == ("Manufacturer X", "Group X")
    for page, note in zip(pages, ("<b>Sample ordered</b>", "Load moved"), strict=True):
        expect(page.get_by_role("button", name="Edit")).not_to_have_attribute("aria-busy", "true")
        press(page, "Acknowledge")
        page.get_by_label("Note").fill(note)
    for page in pages:
        confirm(page, "Acknowledge")
    expect(pages[1].locator(".thread li")).to_contain_text(["<b>Sample ordered</b>", "Load moved"])


def test_the_models_page_follows_the_server_and_returns_only_to_the_version_that_it_named(visit, server):
    registry = server.registry
    bundle = registry.read("dga", "default", bundled := registry.pointer("dga", "default").version)
    for version in ("v2", "v3"):
        registry.publish(replace(bundle, manifest=bundle.manifest.model_copy(update={"version": version})))
    page = visit("models")
    active = page.get_by_role("row").filter(has_text="dga /").filter(has_text="active")
    press(page.get_by_role("row").filter(has_text="v2"), "Promote")
    confirm(page, "Promote")
    press(active, "Roll back")
    expect(page.get_by_role("dialog")).to_contain_text(bundled)
    registry.promote("dga", "default", "v3")
    press(page.get_by_role("dialog"), "Roll back")
    expect(page.get_by_role("dialog")).to_contain_text("Look again")
    page.keyboard.press("Escape")
    expect(active).to_contain_text("v3")


def test_training_starts_from_an_uploaded_file(visit):
    page, sent = visit("models", "write"), []
    page.route(
        "**/v1/jobs", lambda route: (sent.append(route.request.post_data_json), route.fulfill(json={}))
    )
    press(page, "Train a model")
    page.get_by_label("Name").fill("mine")
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": b"h2,label"}
    )
    confirm(page, "Start")
    assert [(job["kind"], job["name"], bool(job["dataset"])) for job in sent] == [("dga", "mine", True)]


def test_the_report_a_unit_the_plan_and_the_sampling_list_print_whole(visit, server):
    page = visit("report", "read")
    text, alerts = printed(page), items(server, "alerts", state="active")
    assert all(unit["id"] in text for unit in items(server, "assets", in_service=True))
    assert all(re.sub(r"\s", "", alert["message"])[:20] in text for alert in alerts)
    assert text.index("Critical") < text.index("Warning")
    assert "Simulateddata." in text

    page.goto(f"{server.url}/#/unit/SIM-007")
    expect(region(page, "Gas samples")).to_contain_text("1–8 of")
    text = printed(page)
    assert all(sample["time"][:10] in text for sample in items(server, "samples", asset="SIM-007"))

    page.goto(f"{server.url}/#/due?until={days_ago(-800)[:10]}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sampling list")
    assert (
        printed(page).count("SIM-")
        == sum(one["asset"].startswith("SIM-") for one in items(server, "actions", kind="sample"))
        >= 60
    )

    page.goto(f"{server.url}/#/plan")
    page.get_by_label("Budget a year").fill("1e9")
    with page.expect_response("**/plan") as answer:
        press(page, "Make the plan")
    expect(region(page, "Work")).to_contain_text(demo.HOT_BUSHING)
    text, work = printed(page), answer.value.json()["work"]
    assert (text.count("SIM-"), "Outagedays" in text) == (
        sum(job["asset"].startswith("SIM-") for job in work),
        True,
    )


def test_no_result_stays_under_other_inputs(visit, server):
    page = visit("plan", "read")
    for path, action, result, label in [
        ("plan", "Make the plan", "Work", "Years to plan"),
        ("inrush", "Find the closing angle", "Inrush curve", "Rating (MVA)"),
        ("diagnose", "Diagnose", "Diagnosis", "C₂H₂"),
    ]:
        page.goto(f"{server.url}/#/{path}")
        for gas in ("h2", "ch4", "c2h2") if path == "diagnose" else ():
            page.locator(f"[name={gas}]").fill("300")
        press(page, action)
        expect(region(page, result)).to_be_visible()
        page.get_by_label(label).fill("7")
        expect(region(page, result)).to_have_count(0)


def test_a_file_is_shown_first_corrected_imported_worked_on_and_undone(visit, server):
    page, asset = visit("import", "write"), "<img src=x onerror=alert(1)>/#?"
    rows = [
        GAS_HEADER.replace(",h2,", ",Gas A,"),
        f"{asset},{days_ago(9)[:10]},9000,900,300,900,456.7",
        f"SIM007,{days_ago(2000)[:10]},1,1,1,1,0",
        "SIM-001,2020-01-01,<i>x</i>,1,1,1,1",
    ]
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "lab.csv", "mimeType": "text/csv", "buffer": "\n".join(rows).encode()}
    )
    expect(page.locator(".decision")).to_contain_text("Choose its gas under Columns")
    page.get_by_label("Read Gas A as").select_option("h2")
    expect(region(page, "Rejected")).to_contain_text("<i>x</i>")
    expect(region(page, "New units").get_by_role("row").nth(1)).to_contain_text("SIM-007")
    page.get_by_label("SIM007 really is").fill("SIM-007")
    page.keyboard.press("Tab")
    expect(page.locator(".decision")).to_contain_text("Look it over")
    assert items(server, "assets", search="img") == []
    press(page, "Import")
    page.get_by_role("link", name="See the fleet").click()
    region(page, "Ranking").get_by_role("link", name=asset).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(asset)
    expect(region(page, "Gas samples")).to_contain_text("456.7")
    press(page, "Record work")
    page.get_by_label("What was done").select_option("unit_replaced")
    confirm(page, "Save")
    expect(region(page, "Verdict")).to_contain_text("Unknown")
    press(region(page, "Work log"), "Delete")
    confirm(page, "Delete")
    expect(region(page, "Verdict")).to_contain_text("HI5")
    page.get_by_role("link", name="Import").click()
    press(page.get_by_role("row").filter(has_text="lab.csv"), "Undo")
    confirm(page, "Undo")
    assert items(server, "assets", search="img") == items(server, "assets", search="SIM007") == []


def test_a_save_that_was_sent_shows_though_its_dialog_is_closed(visit):
    page, held = visit("unit/SIM-058"), []
    page.route(
        "**/assets/SIM-058",
        lambda route: held.append(route) if route.request.method == "PATCH" else route.fallback(),
    )
    press(page, "Edit")
    page.get_by_label("Year built").fill("1999")
    press(page, "Save")
    press(page, "Close; it is on its way")
    eventually(lambda: page.wait_for_timeout(10) or held)
    held[0].continue_()
    expect(page.get_by_text("built 1999")).to_be_visible()


def test_a_server_that_hangs_or_stops_is_named_and_the_page_recovers(visit, server):
    page = visit("unit/nothing")
    expect(page.locator(".failed p")).to_have_text("There is no such asset.")
    banner, process = page.locator("#outage"), server.processes["server"]
    process.send_signal(signal.SIGSTOP)
    try:
        page.get_by_role("link", name="Due").click()
        expect(banner).to_contain_text("does not answer")
        expect(page.locator(".failed")).to_contain_text("does not answer")
    finally:
        process.send_signal(signal.SIGCONT)
    expect(page.get_by_text("samples due by")).to_be_visible()
    expect(banner).to_be_empty()
    page.context.set_offline(True)
    expect(banner).to_contain_text("does not answer")


def test_a_pushed_tag_is_placed_from_the_list_of_unmapped_ones(server, visit):
    reading = {"tag": "ALDER.<b>T1</b>.TOT", "time": days_ago(1), "value": 140}
    server.client.post("/v1/fleet/readings", json=[reading])
    page = visit("sources")
    page.get_by_role("button", name=f"Place {reading['tag']}").click()
    page.locator("dialog [name=asset]").fill("ALDER-1")
    page.get_by_label("Quantity").select_option("top_oil_c")
    page.get_by_label("Unit of measure").select_option("°F")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The tag is placed, on the new unit ALDER-1.")).to_be_visible()
    assert server.client.post("/v1/fleet/readings", json=[reading]).json()["readings_added"] == 1
    page.get_by_role("link", name="push", exact=True).click()
    expect(page.get_by_role("region", name="Tags", exact=True)).to_contain_text("60 °C")
    server.client.delete("/v1/fleet/assets/ALDER-1")


def test_a_tag_sheet_that_spells_a_unit_otherwise_is_asked_about(server, visit):
    server.client.patch("/v1/fleet/assets/BIRCH-1", json={"rating_mva": 40})
    server.client.put("/v1/fleet/sources/birch", json={"protocol": "push"})
    page = visit("sources?name=birch")
    page.get_by_role("button", name="Load a spreadsheet").click()
    sheet = b"address,asset,quantity\nB.TOT,birch-1,top_oil_c\n"
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "tags.csv", "mimeType": "text/csv", "buffer": sheet}
    )
    page.get_by_label("Numbers such as 007 and 7").select_option("same")
    expect(page.get_by_text("1 new tag,")).to_be_visible()
    page.get_by_role("button", name="Place these tags").click()
    expect(page.get_by_role("region", name="Tags", exact=True)).to_contain_text("BIRCH-1")
    server.client.delete("/v1/fleet/sources/birch")
    server.client.delete("/v1/fleet/assets/BIRCH-1")
