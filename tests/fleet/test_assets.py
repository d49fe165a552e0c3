import csv
import io
from datetime import UTC, datetime
from urllib.parse import quote

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.fleet.calls import (
    GAS_HEADER,
    HEALTHY,
    add_gases,
    audited,
    call,
    days_ago,
    get,
    health,
    push,
    upload,
)
from trafolens.fleet.assess import assessing, batch, gathering
from trafolens.store.tables import metadata


def ids(client, **query):
    return [unit["id"] for unit in get(client, "assets", **query)["items"]]


def test_the_migrations_give_the_tables_that_the_code_uses(either):
    with either.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_ranking_is_paged_searched_and_filtered(either):
    upload(either, "register", "id,site,voltage_kv", "A,Überlingen 100%,132", "B,North,33", "C,North,33")
    add_gases(either, "B", (5, "400,90,12,130,260"))
    add_gases(either, "C", (5, HEALTHY))
    assert ids(either) == ["B", "A", "C"]
    assert (ids(either, limit=1, offset=1), get(either, "assets", offset=9)) == (
        ["A"],
        {"total": 3, "items": []},
    )
    assert (ids(either, search="ÜBER"), ids(either, search="%"), ids(either, search="north c")) == (
        ["A"],
        ["A"],
        ["C"],
    )
    assert (ids(either, band="HI5"), ids(either, data="none"), ids(either, order="risk")[-1]) == (
        ["B"],
        ["A"],
        "C",
    )
    overview = get(either, "overview")
    assert (overview["assets"], overview["no_data"], sum(cell["assets"] for cell in overview["matrix"])) == (
        3,
        1,
        3,
    )


@pytest.mark.parametrize(
    "asset", ["North/T1 #2?", "'; DROP TABLE fleet_assets; --", '\\N "変圧器", 100%', "\\."]
)
def test_any_printable_id_works_from_import_to_deletion(either, asset):
    upload(either, "imports", GAS_HEADER, '"{}",2020-01-01,{}'.format(asset.replace('"', '""'), HEALTHY))
    path = f"assets/{quote(asset, safe='')}"
    assert get(either, path)["id"] == asset
    call(either, "DELETE", path)
    assert (ids(either), get(either, "samples", asset=asset)["total"]) == ([], 0)
    assert audited(either) == [("asset.delete", asset)]


def test_a_field_is_set_and_cleared(fleet):
    assert (
        call(fleet, "PATCH", "assets/T1", json={"year_built": 2000, "site": "N"})["health"]["age_assumed"]
        is False
    )
    changed = call(fleet, "PATCH", "assets/T1", json={"year_built": None})
    assert (changed["health"]["age_assumed"], changed["nameplate"]["site"]) == (True, "N")


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_what_is_exported_imports_again_as_it_was(either, form):
    upload(either, "register", "id,site,year_built,bunded,in_service", "007,North,1980,yes,no")
    rows = [
        f"XFMR,007,2020-01-01,{HEALTHY},0.35,",
        f"DIV,007,2020-01-01T10:30Z,{HEALTHY},,1",
        f"OCB TANK 2,007,2020-01-02,{HEALTHY},,",
    ]
    upload(either, "imports", f"apprtype,{GAS_HEADER},furfural ppm,exclude", *rows)
    push(either, {"asset": "007", "time": "2024-01-01T00:00:00Z", "load_mva": 7.5, "top_oil_c": -3.25})

    def everything():
        return [
            get(either, "assets/007")["nameplate"],
            *(get(either, name, asset="007") for name in ("samples", "readings")),
        ]

    before, routes = everything(), {"register": "register", "samples": "imports", "readings": "readings"}
    files = {
        route: either.get("/v1/fleet/exports", params={"table": t, "format": form}).content
        for t, route in routes.items()
    }
    call(either, "DELETE", "assets/007")
    for route, content in files.items():
        assert call(either, "POST", route, content=content)["rejected"] == []
    assert everything() == before


@pytest.mark.parametrize(
    "table", ["ranking", "register", "samples", "readings", "events", "assessments", "alerts"]
)
def test_every_table_exports_empty_and_with_text_that_stays_text(either, table):
    def exported():
        response = either.get("/v1/fleet/exports", params={"table": table})
        return list(csv.reader(io.StringIO(response.raise_for_status().text)))[1:]

    assert exported() == []
    add_gases(either, "=1+1", (5, "400,90,12,130,260"))
    push(either, {"asset": "=1+1", "time": days_ago(0), "load_pu": 1})
    call(either, "POST", "energisations", json={"asset": "=1+1", "time": days_ago(1), "peak_current_pu": 2})
    assert "'=1+1" in exported()[0]


def test_the_history_keeps_each_change_with_its_input_and_model(either):
    add_gases(either, "T1", (200, HEALTHY))
    health(either, "T1")
    add_gases(either, "T1", (5, "400,90,12,130,260"))
    assert call(either, "POST", "assessments") == {"assessed": 1, "pending": 0}
    call(either, "POST", "assessments")
    gases = [one["evidence"]["gases"][0] for one in get(either, "assessments", asset="T1")["items"]]
    assert [(gas["gases_ppm"]["c2h2"], gas["status"]) for gas in gases] == [(260, 3), (0, 1)]
    assert gases[0]["model"]["version"].startswith("bundled")
    assert call(either, "DELETE", "assessments", params={"asset": "T1"}) == {"deleted": 1}
    assert health(either, "T1")["band"] == "HI5"


def test_a_missing_model_is_named_and_the_default_stands_in(fleet):
    add_gases(fleet, "T1", (5, "400,90,12,130,260"))
    unit = call(fleet, "PATCH", "assets/T1", json={"dga_model": "gone"})
    assert unit["health"]["band"] == "HI5"
    assert "gone" in unit["evidence"]["problems"][0]


def test_data_that_arrives_during_an_assessment_is_not_missed(either, monkeypatch):
    gather = gathering.gather_evidence

    def interrupted(*arguments):
        evidence = gather(*arguments)
        add_gases(either, "T1", (2, "400,90,12,130,260"))
        return evidence

    monkeypatch.setattr(gathering, "gather_evidence", interrupted)
    add_gases(either, "T1", (200, HEALTHY))
    assessing.catch_up(either.engine, either.models, datetime.now(UTC))
    assert health(either, "T1")["band"] == "HI5"


def test_one_units_failure_holds_up_no_other(fleet, monkeypatch):
    assess = batch.assess_health
    monkeypatch.setattr(
        batch, "assess_health", lambda asset, *rest: 1 / 0 if asset == "B" else assess(asset, *rest)
    )
    upload(fleet, "imports", GAS_HEADER, *(f"{asset},{days_ago(5)[:10]},{HEALTHY}" for asset in "ABC"))
    states = {unit["id"]: (unit["pending"], unit["health"]["band"]) for unit in get(fleet, "assets")["items"]}
    assert states == {"A": (False, "HI2"), "B": (True, "HI3"), "C": (False, "HI2")}


def test_the_plan_takes_only_transformers_in_service(fleet):
    for asset in ("A", "B"):
        add_gases(fleet, asset, (5, "400,90,12,130,260"))
    call(fleet, "PATCH", "assets/B", json={"in_service": False})
    work = call(fleet, "POST", "plan", json={"budget_per_year": 1e7})["work"]
    assert [(item["asset"], item["action"]) for item in work] == [("A", "replace")]
