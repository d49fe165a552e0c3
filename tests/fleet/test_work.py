"""Work ends just what it addresses. What is due and what has changed follow from the findings."""

import io
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest

from tests.fleet import situations as s
from tests.fleet.calls import call, days_ago, get, health, upload
from tests.fleet.situations import work
from tests.fleet.test_situations import YOUNG, after
from tests.support.apps import cli, cli_json
from tests.support.places import EXAMPLES

WET, ACID = s.sample(20, *s.QUIET, water=70), s.sample(20, *s.QUIET, acidnum=0.6)
SELECTOR = s.tap(20, 9000, 2000, 300, 4000, 24_000, tank="SEL")
FANS = [s.plate(**s.HEAT_RUN), s.loaded(0.8, top_oil_c=s.until(-1, s.failed_fans(-4)))]


def hot(component):
    query = {"asset": "T", "time": days_ago(20), "component": component}
    return lambda client: call(
        client, "POST", "infrared", params=query, json={"delta_k": 30, "basis": "like_parts"}
    )


# The steps, the kind of alert that they raise, the work, and whether that ends it.
CASES = {
    "drying ends wet oil": ([WET], "oil", work(10, "oil_treated"), True),
    "drying before the sample ends nothing": ([WET], "oil", work(25, "oil_treated"), False),
    "drying leaves the acids": ([ACID], "oil", work(10, "oil_treated"), False),
    "new oil ends the acids": ([ACID], "oil", work(10, "oil_replaced"), True),
    "the tap changer's oil is another": ([WET], "oil", work(10, "oil_replaced", part="tap changer"), False),
    "degassing mends no arc": ([s.sample(20, *s.ARCING)], "gas_status", work(10, "oil_treated"), False),
    "an inspection mends nothing": ([s.sample(20, *s.ARCING)], "gas_status", work(10, "inspected"), False),
    "an overhaul ends an arcing selector": (
        [SELECTOR],
        "tap_changer",
        work(10, "tap_changer_overhauled"),
        True,
    ),
    "so does the selector's": (
        [SELECTOR],
        "tap_changer",
        work(10, "tap_changer_overhauled", part="sel"),
        True,
    ),
    "but not the diverter's": (
        [SELECTOR],
        "tap_changer",
        work(10, "tap_changer_overhauled", part="div"),
        False,
    ),
    "an overhaul leaves the main tank": (
        [s.sample(20, *s.ARCING)],
        "gas_status",
        work(10, "tap_changer_overhauled"),
        False,
    ),
    "an overhaul ends worn contacts": (
        [s.plate(tap_contact_condition="substantial")],
        "health",
        work(10, "tap_changer_overhauled"),
        True,
    ),
    "but not one of years ago": (
        [s.plate(tap_contact_condition="substantial")],
        "health",
        work(900, "tap_changer_overhauled"),
        False,
    ),
    "a new bushing is not hot": (
        [hot("Bushing H1")],
        "health",
        work(10, "bushing_replaced", part="H1"),
        True,
    ),
    "another one still is": ([hot("Bushing H2")], "health", work(10, "bushing_replaced", part="H1"), False),
    "and so is one of two": (
        [hot("Bushing H1"), hot("Bushing H2")],
        "health",
        work(10, "bushing_replaced"),
        False,
    ),
    "nor does it gas": (
        [s.sample(20, *s.ARCING, tank="Bushing H1")],
        "equipment_gas",
        work(10, "bushing_replaced", part="H1"),
        True,
    ),
    "a repair ends a cooling alarm": (FANS, "cooling", work(0.5, "cooling_repaired"), True),
    "unless it stays hot": (FANS, "cooling", work(3, "cooling_repaired"), False),
}


@pytest.mark.parametrize("name", CASES)
def test_work_ends_just_what_it_addresses(fleet, name):
    steps, kind, done, ends = CASES[name]

    def is_active(*more):
        return kind in [alert["kind"] for alert in after(fleet, *more)]

    assert is_active(YOUNG, *steps)
    assert is_active(done) != ends
    (entry,) = get(fleet, "work")["items"]
    assert is_active(lambda client: call(client, "DELETE", f"work/{entry['id']}"))


def samples_due(client):
    return {
        one["part"]: (one["due_at"][:10], one["task"])
        for one in get(client, "actions", kind="sample")["items"]
    }


def test_work_on_the_oil_asks_for_a_check_which_starts_a_new_baseline(either):
    after(
        either,
        YOUNG,
        s.sample(400, *s.QUIET),
        s.sample(100, 150, 20, 5, 5, 0),
        work(10, "oil_treated"),
        work(10, "oil_treated"),
    )
    assert samples_due(either) == {"main": (days_ago(-20)[:10], "Gases, oil quality")}
    assert after(either, s.sample(2, 30, 6, 3, 3, 0)) == []
    assert samples_due(either) == {"main": (days_ago(2 - 90)[:10], "Gases")}
    assert len(get(either, "trends/gases", asset="T")[0]["time"]) == 3


def test_new_oil_does_not_make_paper_young(fleet):
    def paper(*steps):
        after(fleet, *steps)
        evidence = get(fleet, "assets/T")["evidence"]
        return evidence["furfural_ppm"]["value"], evidence["life"]["years"]

    worn = paper(s.plate(year_built=1970), s.sample(400, *s.QUIET, furfural_ppm=4))
    assert paper(work(300, "oil_replaced"), s.sample(9, *s.QUIET, furfural_ppm=0.05)) == worn
    assert paper(s.sample(2, *s.QUIET, furfural_ppm=5))[0] == 5


def test_a_replaced_unit_has_nothing_of_its_predecessor_and_leaves_the_plan(fleet):
    def planned():
        return [job["asset"] for job in call(fleet, "POST", "plan", json={"budget_per_year": 5e6})["work"]]

    old = s.plate(
        year_built=1960, voltage_kv=33, site="North", tank_condition="substantial", failure_cost=5e6
    )
    overload = s.readings(
        30, load_pu=s.until(-12, s.noisy(1.9, 0.01)), ambient_c=s.until(-12, s.noisy(15, 0.3))
    )
    assert (
        len(
            after(
                fleet, old, s.sample(20, *s.ARCING, furfural_ppm=6, water=70), SELECTOR, hot("H1"), overload
            )
        )
        > 5
    )
    assert planned() == ["T"]
    assert after(fleet, work(10, "unit_replaced", serial="N2"), s.sample(20, *s.ARCING)) == []
    plate = get(fleet, "assets/T")["nameplate"]
    assert (plate["site"], plate["serial"], plate["tank_condition"]) == ("North", "N2", None)
    assert health(fleet, "T")["age_years"] <= 1
    assert (planned(), list(samples_due(fleet))) == ([], ["main"])


def test_history_follows_a_transformer_that_moves(either):
    history = [s.sample(200, *s.ARCING), s.sample(5, *s.QUIET)]
    moved = work(100, "unit_replaced", moved_to="SPARE", serial="N2", year_built=2020)
    assert after(either, s.plate(year_built=1970, serial="N1", site="North"), *history, moved, *history) == []
    units = {asset: get(either, f"assets/{asset}") for asset in ("T", "SPARE")}
    assert {
        a: [unit["nameplate"][name] for name in ("serial", "year_built", "site", "in_service")]
        for a, unit in units.items()
    } == {
        "T": ["N2", 2020, "North", True],
        "SPARE": ["N1", 1970, None, False],
    }
    assert [[one["c2h2"] for one in get(either, "samples", asset=asset)["items"]] for asset in units] == [
        [0],
        [260],
    ]
    assert units["SPARE"]["health"]["index"] >= 6.5


@pytest.fixture
def week(fleet):
    upload(
        fleet,
        "register",
        "id,site,year_built,in_service",
        "ARC,West,2010,",
        "LATE,East,2010,",
        "FINE,East,2010,",
        "NEVER,,2010,",
        "GONE,West,2010,no",
    )
    rows = {
        "ARC": (2, "400,90,12,130,260"),
        "LATE": (500, "8,4,3,3,0"),
        "FINE": (20, "8,4,3,3,0"),
        "GONE": (2, "400,90,12,130,260"),
    }
    upload(
        fleet,
        "imports",
        "id,date,h2,ch4,c2h6,c2h4,c2h2",
        *(f"{a},{days_ago(days)[:10]},{gases}" for a, (days, gases) in rows.items()),
    )
    return fleet


def test_the_lists_hold_what_is_due_by_site_and_nothing_out_of_service(week):
    query = {"until": days_ago(-30)[:10], "order": "site"}
    listed = get(week, "actions", **query)["items"]
    assert [(one["asset"], one["kind"], one["overdue"]) for one in listed] == [
        ("LATE", "sample", True),
        ("ARC", "job", True),
        ("ARC", "sample", False),
        ("NEVER", "sample", False),
    ]
    content = week.get("/v1/fleet/actions", params=query | {"kind": "sample", "format": "xlsx"}).content
    assert list(pd.read_excel(io.BytesIO(content), engine="calamine")["asset"]) == ["LATE", "ARC", "NEVER"]
    assert (
        get(week, "overview", in_service=True)["assets"] == get(week, "assets", in_service=True)["total"] == 4
    )
    shown = pl.read_csv(week.get("/v1/fleet/exports", params={"search": "west", "in_service": True}).content)
    assert shown["id"].to_list() == ["ARC"]


def test_changes_are_those_since_the_date(week):
    assert {one["kind"] for one in get(week, "changes", since="2020-01-01")["items"]} == {"new"}
    since = datetime.now(UTC).isoformat()
    assert get(week, "changes", since=since)["total"] == 0
    upload(
        week,
        "imports",
        "id,date,h2,ch4,c2h6,c2h4,c2h2",
        *(f"{a},{days_ago(1)[:10]},{g}" for a, g in [("FINE", "400,90,12,130,260"), ("LATE", "8,4,3,3,0")]),
    )
    call(week, "POST", "work", json={"asset": "ARC", "time": days_ago(1), "kind": "inspected"})
    changes = get(week, "changes", since=since)["items"]
    assert [(one["asset"], one["kind"]) for one in changes] == [
        ("FINE", "worse"),
        ("LATE", "better"),
        ("ARC", "work"),
    ]
    assert "C2H2 is 260 ppm" in changes[0]["message"]


def test_another_currency_converts_reference_costs_and_leaves_the_registers(week):
    call(week, "PATCH", "assets/FINE", json={"failure_cost": 1000})
    in_gbp = health(week, "ARC")["consequence"]
    call(week, "PUT", "currency", json={"code": "PEN", "per_gbp": 5})
    in_pen = health(week, "ARC")["consequence"]
    assert (in_pen["total"], in_pen["criticality"]) == (
        pytest.approx(5 * in_gbp["total"], abs=10),
        in_gbp["criticality"],
    )
    assert health(week, "FINE")["consequence"]["total"] == 1000
    plan = week.post("/v1/fleet/plan?format=csv", json={"budget_per_year": 1e7}).content
    assert "cost (PEN)" in pl.read_csv(plan).columns


def test_the_commands_do_a_weeks_work(tmp_path):
    def fleet(*arguments):
        return cli_json("fleet", *arguments, "--data-dir", tmp_path)

    imported = fleet("import", EXAMPLES / "fleet_samples_simulated.csv")
    cli("fleet", "rename", "SIM-002", "T2", "--data-dir", tmp_path)
    assert fleet("work", "T2", "oil_replaced", "--time", days_ago(3)[:10])["by"].startswith("command line")
    due = fleet("actions", "--kind", "sample", "--search", "T2", "--output", tmp_path / "list.csv")
    assert pl.read_csv(tmp_path / "list.csv")["task"].to_list() == [one["task"] for one in due["items"]] != []
    assert fleet("undo", imported["import_id"])["assets_removed"] == imported["assets_added"] - 1


def test_work_may_be_dated_by_its_day_alone(fleet):
    call(fleet, "PATCH", "assets/T1", json={})
    logged = call(fleet, "POST", "work", json={"asset": "T1", "time": "2024-03-03", "kind": "inspected"})
    assert logged["time"] == "2024-03-03T00:00:00Z"
