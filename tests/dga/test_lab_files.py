"""Laboratories' files, through the batch route."""

import csv
import io

import pytest
import xlsxwriter

from trafolens.readers.places import compartment_named, fluid_named
from trafolens.readers.tables.headings import Vocabulary
from trafolens.readers.tables.sources import read_table

BATCH = "/v1/dga/diagnose/batch"
CLEAN = (
    "unit,date,h2,ch4,c2h6,c2h4,c2h2,o2,n2\n"
    "007,2024-03-31,85.5,34,9,72,0,2000,60000\n"
    "Süd,2024-04-01,1200,70,14,2.5,0,20000,60000\n"
)


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, text in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(csv.reader(io.StringIO(text))):
                sheet.write_row(
                    number,
                    0,
                    [float(cell) if cell[:1] in "123456789" and "-" not in cell else cell for cell in row],
                )
    return file.getvalue()


HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
SAVED = {
    "german": (
        "Ölanalyse\n\nTrafo-Nr.;Datum;Wasserstoff;Methan;Ethan;Ethen;Ethin;O2;N2\n"
        "007;31.03.2024;85,5;34;9;72;<0,5;2.000;60.000\n;;;\nSüd;01.04.2024;1.200;70;14;2,5;n.d.;20.000;60.000\n"
    ).encode("cp1252"),
    "names in another order": (
        "Sample Date\tEquipment ID\tAcethylene\tEthylene (ppm)\t"
        "Ethane C2H6\tCH₄ µL/L\tH2ppm\tO2 (%)\tN2 vol%\n"
        "3/31/2024\t007\tND\t72\t9\t34\t85.5\t0.2\t6\n4/1/2024\tSüd\t-\t2.5\t14\t70\t1200\t2\t6\n"
    ).encode("utf-16"),
    "a row of units": (
        b"UNIT,DATE,H2,CH4,C2H6,C2H4,C2H2,O2,N2\n,,ppm,ppm,ppm,ppb,ppm,%,%\n"
        b"007,2024-03-31,85.5,34,9,72000,0,0.2,6\nS\xc3\xbcd,2024-04-01,1200,70,14,2500,0,2,6\n"
    ),
    "a column for each sample": (
        "Certificate\nEquipment,,007,Süd,Limit\nDate,,2024-03-31,2024-04-01,\nHydrogen,ppm,85.5,1200,100\n"
        "Methane,ppm,34,70,120\nEthane,ppm,9,14,65\nEthylene,ppm,72,2.5,50\nAcetylene,ppm,ND,ND,1\n"
        "Oxygen,ppm,2000,20000,\nNitrogen,ppm,60000,60000,\n"
    ).encode(),
    "workbook": workbook(Cover="Report", Data=CLEAN),
    "a sheet for each month": workbook(March=HEADER + FIRST, April=HEADER + SECOND),
}


def results(client, content, query=""):
    response = client.post(BATCH + query, content=content)
    assert response.status_code == 200, response.text
    return response.json()["results"]


@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_results_however_it_was_saved(client, form):
    clean = results(client, CLEAN)
    assert [(row["id"], row["date"], row["status"]) for row in clean] == [
        ("007", "2024-03-31", 2),
        ("Süd", "2024-04-01", 3),
    ]
    assert results(client, SAVED[form]) == clean


def test_an_age_is_not_taken_from_a_year_in_doubt(client):
    content = "date,year_built,h2,ch4,c2h6,c2h4,c2h2\n24/03/01,2020,10,60,4,3,0\n24/03/30,2020,10,60,4,3,0\n"
    assert "year_first" in client.post("/v1/dga/diagnose/batch", content=content).json()["detail"]
    results = client.post("/v1/dga/diagnose/batch?date_order=year_first", content=content).json()["results"]
    alone = {"h2": 10, "ch4": 60, "c2h6": 4, "c2h4": 3, "c2h2": 0, "age_years": 4}
    assert [one["status"] for one in results] == [
        client.post("/v1/dga/diagnose", json=alone).json()["status"]
    ] * 2


def test_a_bad_row_gets_its_own_error_and_the_rest_go_on(client):
    content = "id,h2,ch4,c2h6,c2h4,c2h2\na,high,1,1,1,1\nb,-5,1,1,1,1\nc,,,,,\nd,1,5,1,1,1,1\ne,500,9,1,1,\n"
    *bad, good = results(client, content)
    causes = ["“high” is not a number", "-5 is not within", "has none", "more cells"]
    assert [cause in row["error"] for row, cause in zip(bad, causes, strict=True)] == [True] * 4
    assert [row["id"] for row in bad] == ["a", "b", "c", "d"]
    assert (good["status"], "Without C2H2" in good["reason"]) == (3, True)


def test_dates_in_doubt_come_back_as_written_but_stop_a_history(client):
    content = "date,h2,ch4,c2h6,c2h4,c2h2\n01/02/2024,1,1,1,1,0\n"
    assert results(client, content)[0]["date"] == "01/02/2024"
    assert "date_order" in client.post("/v1/dga/history", content=content).json()["detail"]
    report = client.post("/v1/dga/history?date_order=month_first", content=content).json()
    assert report["units"][0]["sampled_at"] == "2024-01-02"


def test_an_unknown_first_column_comes_back_but_never_mixes_histories(client):
    content = "Urządzenie,date,h2,ch4,c2h6,c2h4,c2h2\nA,2024-01-01,1,1,1,1,0\nB,2024-06-01,39,1,1,1,0\n"
    assert [row["id"] for row in results(client, content)] == ["A", "B"]
    assert "“Urządzenie”" in client.post("/v1/dga/history", content=content).json()["detail"]


def test_sites_that_share_an_id_keep_their_own_histories(client):
    content = "site,name,unit,date,h2,ch4,c2h2\nA,T1,ppm,2024-01-01,1,1,0\nB,T1,ppm,2024-06-01,39,1,0\n"
    units = client.post("/v1/dga/history", content=content).json()["units"]
    assert {unit["id"]: unit["status"] for unit in units} == {"A/T1": 1, "B/T1": 1}


def test_shares_are_never_read_as_levels(client):
    assert results(client, "%CH4,ch4,c2h4,c2h2\n90,9,1,0\n")[0]["status"] == 1
    assert "in percent" in client.post(BATCH, content="%CH4,%C2H4,%C2H2\n90,10,0\n").json()["detail"]


def test_a_row_of_dashes_is_no_clean_bill_of_health(client):
    assert "has none" in results(client, "id,h2,ch4,c2h6,c2h4,c2h2,co2\nT1,-,-,-,-,-,-\n")[0]["error"]


def test_the_year_of_manufacture_gives_the_age(client):
    rows = "".join(f"{year},13/06/2024,5,60,1,1,0,1000,60000\n" for year in (2020, 2000, ""))
    content = "year_mfg,date,h2,ch4,c2h6,c2h4,c2h2,o2,n2\n" + rows
    assert [row["status"] for row in results(client, content)] == [2, 1, 1]


def test_a_sheet_named_for_tap_changers_is_not_judged_as_main_tanks(client):
    content = workbook(Transformers=HEADER + FIRST, LTCs=HEADER + SECOND)
    assert [row["status"] for row in results(client, content)] == [2, None]


@pytest.mark.parametrize(
    ("apparatus", "tank", "kind"),
    [
        (None, None, "main_tank"),
        ("XFMR", "Main", "main_tank"),
        ("Power transformer", "Tank 2, bottom", "main_tank"),
        ("XFMR", "LTC", "tap_changer"),
        ("OLTC REACTOR", "MAIN", "tap_changer"),
        ("DIV", "Sel Sw", "tap_changer"),
        (None, "tap_changer", "tap_changer"),
        ("OCB TANK 1", "MAIN", "breaker"),
        ("Bushing", None, "other"),
        (None, "РПН 1", "tap_changer"),
        (None, "Przepust", "other"),
    ],
)
def test_compartments_as_laboratories_name_them(apparatus, tank, kind):
    assert compartment_named(apparatus, tank)[0] == kind


def test_an_unknown_fluid_is_never_taken_for_mineral_oil():
    names = [None, "Mineral Oil", "FR3", "Midel 7131", "SILICONE", "askarel", "ester", "olej"]
    kinds = [None, "mineral", "natural_ester", "synthetic_ester", "silicone", "other", "other", "other"]
    assert [fluid_named(name) for name in names] == kinds


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_a_results_file_says_what_the_json_says(client, form):
    content = CLEAN + '"=HYPERLINK(""x"")",2024-05-01,bad,1,1,1,1,,\n'
    expected = results(client, content, "?detail=full")
    response = client.post(f"{BATCH}?format={form}&detail=full", content=content)
    columns = ["id", "fault", "p_T3", "duval_pentagon_2", "key_gas", "summary", "error"]
    table = read_table(response.content, Vocabulary([], {name: [] for name in columns}))
    assert table.text("id").to_list() == ["007", "Süd", '=HYPERLINK("x")']
    assert table.numbers("p_T3").values[:2].tolist() == [row["probabilities"]["T3"] for row in expected[:2]]
    for name in ("fault", "summary", "error", "duval_pentagon_2", "key_gas"):
        assert table.text(name).to_list() == [(row | row.get("methods", {})).get(name) for row in expected]


def test_a_real_export_is_diagnosed(client, public_data):
    export = (public_data / "dga" / "fleet_export.csv").read_text()
    rows = list(csv.DictReader(io.StringIO(export)))
    found = results(client, export)
    assert [(one["id"], one["date"]) for one in found] == [
        (row["equipnum"], row["sampledate"]) for row in rows
    ]
    assert ["error" in one for one in found] == [not row["h2"] for row in rows]
    assert [bool(one.get("status")) for one in found] == [
        row["apprtype"] == "XFMR" and bool(row["h2"]) for row in rows
    ]
    judged = [one for one in found if one.get("status")]
    assert sum(one["status"] > 1 for one in judged) / len(judged) == pytest.approx(0.28, abs=0.01)
