"""Any utility's headings, and asking where they leave doubt."""

import json

import pytest

from trafolens.errors import InputError
from trafolens.readers.electrical.table import read_tests
from trafolens.readers.historian.signals import vocabulary
from trafolens.readers.historian.table import read_reading_table
from trafolens.readers.laboratory.table import lab_vocabulary, read_export
from trafolens.readers.options import LabOptions, ReadingOptions, TableOptions
from trafolens.readers.register import read_register
from trafolens.records.quantities import GASES, OIL_TESTS

ROW = "15/03/2024,1800,18,9,2,0,200,2000,900,50000"
LANGUAGES = {
    "spanish": (
        "Nº de serie,Fecha de muestreo,Hidrógeno,Metano,Etano,Etileno,"
        "Acetileno,Monóxido de carbono,Dióxido de carbono,Oxígeno,Nitrógeno"
    ),
    "portuguese": (
        "NUM_SERIE,DT_COLETA,HIDROGENIO,METANO,ETANO,ETILENO,ACETILENO,"
        "MONOX_CARBONO,DIOX_CARBONO,OXIGENIO,NITROGENIO"
    ),
    "french": (
        "Repère,Date de prélèvement,Hydrogène,Méthane,Éthane,Éthylène,"
        "Acétylène,Oxyde de carbone,Gaz carbonique,Oxygène,Azote"
    ),
    "german": (
        "Fabr.-Nr.,Entnahmedatum,Wasserstoff,Methan,Äthan,Äthylen,Azetylen,"
        "Kohlenmonoxid,Kohlendioxid,Sauerstoff,Stickstoff"
    ),
    "italian": (
        "Matricola,Data prelievo,Idrogeno,Metano,Etano,Etilene,Acetilene,"
        "Ossido di carbonio,Anidride carbonica,Ossigeno,Azoto"
    ),
    "russian": (
        "Зав. №,Дата отбора,Водород,Метан,Этан,Этилен,Ацетилен,Оксид углерода,Диоксид углерода,Кислород,Азот"
    ),
    "cyrillic formulas": "Трансформатор,Дата,Н2,СН4,С2Н6,С2Н4,С2Н2,СО,СО2,О2,N2",
    "chinese": "设备编号,取样日期,氢气(μL/L),甲烷含量,乙烷,乙烯,乙炔,一氧化碳,二氧化碳,氧气,氮气",
    "slips": "Asset,Date,Hydrogene,Methanne,Ethane,Ethylyne,Acetelene,Carbon monoxid,C02,Oxigen,Nitrogene",
    "prefixes": "Unit,Timestamp," + ",".join(f"TX4.DGA.{gas.upper()} (ppm)" for gas in GASES),
    "formulas in brackets": "id,date," + ",".join(f"Gaz {n}x ({gas.upper()})" for n, gas in enumerate(GASES)),
}


def post(client, route, content, **query):
    return client.post(f"/v1/dga/{route}", content=content, params=query)


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_column_is_read(client, language):
    report = post(client, "history", f"{LANGUAGES[language]}\nA7,{ROW}\n").json()
    (unit,) = report["units"]
    assert (unit["id"], unit["sampled_at"], unit["status"], report["ignored_columns"]) == (
        "A7",
        "2024-03-15",
        3,
        [],
    )
    assert [trend["ppm"] for trend in unit["trends"].values()] == [1800, 18, 9, 2, 0, 200, 2000]
    # The limit of a sealed unit shows that O2 and N2 were read.
    assert unit["trends"]["h2"]["status_3_above_ppm"] == 200


@pytest.mark.parametrize(
    "heading",
    [
        "Tasa H2",
        "H2 (ppm/day)",
        "CH4/H2",
        "Methanol",
        "Etanol",
        "H2 limit",
        "Methene",
        "Previous C2H2",
        "H22",
        "Humedad ambiente (%)",
    ],
)
def test_what_only_resembles_a_result_is_not_read_as_one(heading):
    meaning = lab_vocabulary(*OIL_TESTS).meaning(heading)
    assert meaning is None or meaning.field == "other"


@pytest.mark.parametrize(
    ("heading", "field", "unit"),
    [
        ("Rigidez Dieléctrica (ASTM D1816, kV/2 mm)", "astm_d1816_2mm_kv", "kV"),
        ("Dielectric breakdown D877 kV", "astm_d877_kv", "kV"),
        ("BDV kV", "breakdown_kv", "kV"),
        ("Contenido de humedad (ASTM D1533, ppm)", "water_ppm", "ppm"),
        ("2-FAL µg/kg", "furfural_ppm", "µg/kg"),
        ("Водород, % об.", "h2", "vol%"),
        ("Load (MW)", "load_mw", "MW"),
        ("Q (Mvar)", "load_mvar", "Mvar"),
        ("Wicklungstemperatur [°C]", "hot_spot_c", "°C"),
        ("TopOilTempF", "top_oil_c", "°F"),
    ],
)
def test_a_heading_gives_its_field_and_unit(heading, field, unit):
    words = lab_vocabulary(*OIL_TESTS, "voltage_kv") if field in (*OIL_TESTS, *GASES) else vocabulary()
    assert (words.meaning(heading).field, words.meaning(heading).unit) == (field, unit)


@pytest.mark.parametrize(
    ("content", "heading", "field", "status"),
    [
        ("Wodór,ch4,c2h6,c2h4,c2h2\n1800,18,9,2,0", "Wodór", "h2", 3),
        ("h2,Tlen,n2,ch4,c2h6,c2h4,c2h2\n60,500,30000,35,55,12,0", "Tlen", "o2", 1),
        ("Kind,h2,ch4,c2h6,c2h4,c2h2\nLTC,900,90,9,200,2000", "Kind", "compartment", None),
        ("Olej,h2,ch4,c2h6,c2h4,c2h2\nFR3,9,9,200,2,0", "Olej", "fluid", 1),
    ],
)
def test_an_unknown_column_that_could_decide_is_asked_about(client, content, heading, field, status):
    refusal = post(client, "diagnose/batch", content).json()
    assert (refusal["field"], f'"{heading}":"{field}"' in refusal["detail"]) == ("columns", True)
    answer = post(client, "diagnose/batch", content, columns=json.dumps({heading: field})).json()
    assert answer["results"][0]["status"] == status
    assert post(client, "diagnose/batch", content, columns=json.dumps({heading: None})).json()[
        "ignored_columns"
    ] == [heading]


@pytest.mark.parametrize(
    "heading",
    [
        *("CO2 (µmol/l)", "CO2 (x1000 ppm)", "CO2 (10^3 ppm)", "CO2 (µl/l ×10³)", "Oil temperature (0.1 °C)"),
        *("Acidity (mg KOH/100g)", "Acidity (µg KOH/g)", "BDV (kV/mm)"),
    ],
)
def test_a_unit_that_changes_the_number_is_never_passed_over(heading):
    with pytest.raises(InputError, match="Convert it"):
        read_export(
            f"id,date,h2,ch4,c2h6,c2h4,c2h2,{heading}\nT1,2024-01-01,9,8,7,6,5,4".encode(), LabOptions()
        )


@pytest.mark.parametrize("heading", ["H2 (×10-6)", "H2 (10^-6)", "H2 (x10⁻⁶)", "TX10.H2"])
def test_a_millionth_is_ppm(heading):
    lab = read_export(f"id,date,{heading},ch4,c2h6,c2h4,c2h2\nT1,2024-01-01,9,8,7,6,5".encode(), LabOptions())
    assert lab.gases.gases_ppm[0, 0] == 9


@pytest.mark.parametrize(
    ("heading", "cells", "top_oil_c"),
    [
        ("value (°F)", "122", [50]),
        ("value,unit", "122,F", [50]),
        ("value (avg)", "50", [50]),
        ("value (x10)", "50", []),
    ],
)
def test_a_column_of_values_keeps_its_unit(heading, cells, top_oil_c):
    content = f"asset,time,tag,{heading}\nT1,2024-01-01,top oil,{cells}".encode()
    readings = read_reading_table(content, ReadingOptions())
    assert list(readings.columns.get("top_oil_c", [])) == pytest.approx(top_oil_c)
    assert bool(readings.bad_values) == (not top_oil_c)


@pytest.mark.parametrize(
    ("cells", "values"),
    [("exciting_current_ma,H,A,0.05,A", [50]), ("bushing_power_factor_percent,H1,,0.004,pu", [])],
)
def test_a_tests_unit_of_measure_is_not_taken_for_a_second_name(cells, values):
    content = f"asset,date,test,part,phase,value,unit\nT1,2024-01-01,{cells}".encode()
    tests = read_tests(content, TableOptions(), {})
    assert (tests.rows["value"].to_list(), tests.rejected.height) == (values, 1 - len(values))


def test_an_impedance_in_ohms_is_not_taken_for_per_cent():
    register = read_register(b"id,site,Impedance (ohm)\nT1,North,12", TableOptions(), 2025, {})
    assert (register.entries, len(register.warnings)) == ([{"site": "North"}], 1)


def test_columns_that_cannot_be_the_missing_gas_are_only_named(client):
    content = "Lp,Remark,TDCG,Level (bar),h2,ch4,c2h4,c2h2\n" + "".join(
        f"{n},fine,9,2,5,2,2,0\n" for n in range(4)
    )
    assert post(client, "diagnose/batch", content).json()["ignored_columns"] == [
        "Lp",
        "Remark",
        "TDCG",
        "Level (bar)",
    ]


@pytest.mark.parametrize(
    ("columns", "words"),
    [('{"Gone": "h2"}', "No column is headed"), ('{"h2": "h3"}', "no field"), ("h2", "JSON")],
)
def test_a_wrong_mapping_is_refused(client, columns, words):
    assert words in post(client, "diagnose/batch", "h2,ch4,c2h2\n1,1,1", columns=columns).json()["detail"]


def test_another_script_needs_its_encoding(client):
    content = f"{LANGUAGES['russian']}\nТ-1,{ROW}\n".encode("cp1251")
    assert "encoding" in post(client, "history", content).json()["detail"]
    assert post(client, "history", content, encoding="cp1251").json()["units"][0]["id"] == "Т-1"
    assert post(client, "history", content, encoding="klingon").json()["field"] == "encoding"


@pytest.mark.parametrize("heading", ["h2,ch4,c2h4,c2h2", "h2 (%),ch4 (%),c2h4 (%),c2h2 (%)"])
def test_per_cent_by_volume_is_never_taken_for_ppm(client, heading):
    content = f"{heading}\n0.035,0.012,0.02,0.004\n"
    assert post(client, "diagnose/batch", content).json()["field"] == "gas_unit"
    (result,) = post(client, "diagnose/batch", content, gas_unit="percent", detail="full").json()["results"]
    assert result["gases"]["c2h2"]["ppm"] == pytest.approx(40)


SIDE_BY_SIDE = "2024-03-15,9,6,5,0,150,60,70,25\n"


@pytest.mark.parametrize(
    "content",
    [
        "Date,"
        + ",".join(f"{phase}: {gas}" for phase in ("Red", "Blue") for gas in ("H2", "CH4", "C2H4", "C2H2"))
        + "\n"
        + SIDE_BY_SIDE,
        "Date,Red,,,,Blue,,,\n,H2,CH4,C2H4,C2H2,H2,CH4,C2H4,C2H2\n" + SIDE_BY_SIDE,
        "Date,Phase,H2,CH4,C2H4,C2H2\n2024-03-15,Red,9,6,5,0\n2024-03-15,Blue,150,60,70,25\n",
    ],
)
def test_each_phase_has_its_own_history(client, content):
    units = post(client, "history", content).json()["units"]
    assert [(unit["compartment"], unit["status"]) for unit in units] == [("blue", 3), ("red", 1)]


@pytest.mark.parametrize(
    "content",
    [
        "Asset,Sampled,Gases in oil,,,Rate of "
        "change,,\n,,H2,CH4,C2H2,H2,CH4,C2H2\nT4,2024-03-15,150,60,25,1,1,0\n",
        "Asset,Sampled,Gases in oil (ppb),,\n,,H2,CH4,C2H2\nT4,2024-03-15,150000,60000,25000\n",
        "Asset,,T4\nGas,Unit,15 mars 2024\nH2,ppm,150\nCH4,ppm,60\nC2H2,ppm,25\n",
        "Owner,Asset,Date,H2,CH4,C2H2\nCity Limits,T4,2024年3月15日,150,60,25\nAverage,,,1,1,1\n",
        "Asset,Date,H2,CH4,C2H2,degassed,exclude\nT4,15 de marzo de 2024,150,60,25,NULL,N/A\n",
    ],
)
def test_layouts_give_the_same_sample(client, content):
    (unit,) = post(client, "history", content).json()["units"]
    assert (unit["id"], unit["sampled_at"], unit["timeline"][0]["degassed"]) == ("T4", "2024-03-15", False)
    assert [trend["ppm"] for trend in unit["trends"].values()] == [150, 60, 25]


def test_an_unknown_query_parameter_is_named(client):
    refusal = post(client, "diagnose", '{"h2": 1, "ch4": 1, "c2h2": 1}', detial="full")
    assert (refusal.status_code, refusal.json()["field"]) == (422, "detial")
    assert post(client, "diagnose", '{"h2": 1, "ch4": 1, "c2h2": 1}', _="171").is_success
