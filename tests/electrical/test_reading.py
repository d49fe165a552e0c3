import io
from datetime import date

import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from trafolens.electrical.report import electrical_report
from trafolens.errors import InputError, LimitError
from trafolens.readers.electrical.table import read_tests
from trafolens.readers.options import TableOptions
from trafolens.records.rejections import first_rows

LONG = "asset,date,test,part,phase,tap,value\n"
BOOKS = (
    "bushings", "hot_collar", "winding_power_factor", "turns_ratio", "winding_resistance", "exciting_current",
    "impedance",
)  # fmt: skip


def read(source, **options):
    return read_tests(source.encode() if isinstance(source, str) else source, TableOptions(**options))


def places(tests):
    return tests.rows.select("test", "part", "phase", "tap", "value").rows()


@pytest.mark.parametrize(
    ("heading", "expected"),
    [
        ("C1 H1 %", ("bushing_power_factor_percent", "H1", "", "", 2)),
        ("H2 tan δ (%)", ("bushing_power_factor_percent", "H2", "", "", 2)),
        ("Bushing X1 PF", ("bushing_power_factor_percent", "X1", "", "", 2)),
        ("C2 H0 pF", ("bushing_c2_capacitance_pf", "H0", "", "", 2)),
        ("Hot collar X1 (W)", ("hot_collar_mw", "X1", "", "", 2000)),
        ("hot_collar_w", ("hot_collar_mw", "", "", "", 2000)),
        ("Y0 mW", ("hot_collar_mw", "Y0", "", "", 2)),
        ("Y ICT+ICTH Pf", ("winding_capacitance_pf", "CT+CTH", "", "", 2)),
        ("CHL nF", ("winding_capacitance_pf", "CHL", "", "", 2000)),
        ("H-X MID [%] ONAF 2", ("impedance_percent", "H-X", "", "MID", 2)),
        ("H-Y POS12 T", ("turns_ratio", "H-Y", "T", "12", 2)),
        ("TTR HV/LV phase 2 tap 16L", ("turns_ratio", "H-X", "2", "16L", 2)),
        ("Y POS1 R 75°C [mΩ]", ("winding_resistance_mohm", "Y", "R", "1", 2)),
        ("Resistance H1-H0 Tap 03 (Ω)", ("winding_resistance_mohm", "H", "H1-H0", "3", 2000)),
        ("LV resistance (A) µΩ", ("winding_resistance_mohm", "X", "A", "", 0.002)),
        ("Y POS2 mA", ("exciting_current_ma", "", "Y", "2", 2)),
        ("Exciting current B (A)", ("exciting_current_ma", "", "B", "", 2000)),
        ("Core ground MΩ", ("insulation_resistance_megohm", "core", "", "", 2)),
        ("Resistencia de aislamiento AT-BT (GΩ)", ("insulation_resistance_megohm", "H-X", "", "", 2000)),
    ],
)
def test_a_heading_gives_the_test_the_place_and_the_unit(heading, expected):
    tests = read(f"Serial;Date;{heading};Remark\n007;2024-03-31;2;fine")
    assert places(tests) == [expected]
    assert (tests.rows["asset"][0], tests.account.ignored_columns) == ("007", ["Remark"])
    # What a column was read as can be given back as its mapping.
    mapped = read("id,date,mine\n7,2024-03-31,2", columns={"mine": tests.account.columns[heading]})
    assert places(mapped) == [(*expected[:4], 2)]


def test_a_long_table_takes_users_words_units_nameplates_and_temperatures():
    tests = read(
        "Transformer;Test date;Test;Part;Phase;Tap;Result;Unit;Nameplate;Temperature (°F)\n"
        "T1;31.03.2024;Winding resistance;HV;Phase a;Pos. 3;0,125;ohm;0,12;68\n"
        "T1;31.03.2024;Power factor;H1;;-;0,31;%;;\n"
        "T1;31.03.2024;bushing_capacitance_pf;H1 C2;;;410;pF;;\n"
        "T1;31.03.2024;insulation_resistance_megohm;Tank 1;;;>50000;;;\n"
    )
    assert places(tests) == [
        ("winding_resistance_mohm", "H", "A", "3", 125),
        ("bushing_power_factor_percent", "H1", "", "", 0.31),
        ("bushing_c2_capacitance_pf", "H1", "", "", 410),
        ("insulation_resistance_megohm", "TANK 1", "", "", 50_000),
    ]
    assert tests.rows.row(0)[-2:] == pytest.approx((120, 20))


def test_phases_may_stand_side_by_side_in_a_frame():
    frame = pd.DataFrame(
        {"date": pd.to_datetime(["2024-03-31"]), "test": "TTR", "tap": 1, "R": 3.771, "S": 3.772}
    )
    assert places(read(frame)) == [("turns_ratio", "", "R", "1", 3.771), ("turns_ratio", "", "S", "1", 3.772)]


def test_a_mapped_column_keeps_its_own_unit():
    tests = read(
        "id,date,Rezystancja (Ω)\n7,2024-03-31,2", columns={"Rezystancja (Ω)": "winding_resistance_mohm H"}
    )
    assert places(tests) == [("winding_resistance_mohm", "H", "", "", 2000)]


def test_a_workbook_may_have_a_sheet_for_each_test():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for headings in (["C1 H1 pF", "C1 H2 pF", "C1 H3 pF"], ["H-X POS1 R"]):
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["SERIE", "FECHA", *headings])
            sheet.write_row(1, 0, [182_418, "2024-03-31", *[3.5] * len(headings)])
    assert read(file.getvalue()).rows.select("asset", "part").rows() == [
        ("182418", part) for part in ("H1", "H2", "H3", "H-X")
    ]


def test_a_bad_cell_is_named_and_the_rest_of_its_row_is_kept():
    tests = read(
        "id,date,C1 H1 %,C1 H2 %,C1 H3 %,C1 H0 %\nT,2024-03-31,0.3,0..4,0,13146\nT,2023-03-31,,,N/A,"
    )
    assert (places(tests), tests.empty_rows) == ([("bushing_power_factor_percent", "H1", "", "", 0.3)], 1)
    assert [(one.row, one.reason) for one in first_rows(tests.rejected)] == [
        (2, "Under “C1 H2 %”: “0..4” is not a number."),
        (2, "Under “C1 H3 %”: 0 is taken as not measured."),
        (2, "Under “C1 H0 %”: 13146 is no possible result of this test."),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,date,h2,ch4\nT,2024-03-31,5,3", "No column is known to hold an electrical test"),
        ("id,C1 H1 %,C1 H2 %\nT,0.3,0.3", "Add the column date"),
        ("id,date,C1 H1 %,H1 tan delta\nT,2024-03-31,0.3,0.4", "both mean"),
        ("id,date,C1 H1 P.F.,C1 H1 PF\nT,2024-03-31,0.3,340", "picofarads.*bushing_capacitance_pf H1"),
        ("Urządzenie,date,C1 H1 %\nT1,2024-03-31,0.3\nT2,2024-03-31,0.4", "name the unit"),
        (LONG + "T,01/02/2024,turns_ratio,,A,1,3", "date_order"),
        (LONG, "no rows"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_the_remedy(text, words):
    with pytest.raises(InputError, match=words):
        read(text)


def test_too_many_parts_are_refused():
    with pytest.raises(LimitError, match="200 parts"):
        read(LONG + "".join(f"T,2024-03-31,turns_ratio,P{number},,,3\n" for number in range(201)))


ROWS = st.tuples(
    st.sampled_from(["T1", "T2", ""]),
    st.sampled_from(["2024-03-31", "2024-03-31T14:00:00", "2023-12-24", "soon", ""]),
    st.sampled_from(["turns_ratio", "winding_resistance_mohm", "colour", ""]),
    st.sampled_from(["H", "HV", "=1+1"]),
    st.sampled_from(["A", "a", ""]),
    st.sampled_from(["1", "1.0"]),
    st.sampled_from(["3.5", "3.6", "0", "-2", "<1", "x", "", "1e999", "3%", "1,2,3"]),
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(ROWS, min_size=1, max_size=30))
def test_rows_in_are_read_repeated_or_rejected(rows):
    tests = read(LONG + "T0,2020-01-31,turns_ratio,H,A,1,3\n" + "\n".join(map(",".join, rows)))
    assert tests.rows.height + tests.repeated + tests.rejected.height == len(rows) + 1
    assert not tests.rows.drop("value").is_duplicated().any()
    assert set(tests.rows["value"]) <= {3, 3.5, 3.6}


def test_a_utilitys_workbooks_load_as_saved_and_few_units_are_critical(public_data):
    tables = []
    for book in BOOKS:
        path = public_data / "fleet2" / f"{book}.xlsx"
        rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
        filled = sum(cell != "" for row in rows[1:] for cell in row[2:])
        tables.append(tests := read(path))
        assert tests.rows.height + tests.repeated + tests.rejected.height == filled
        assert tests.rejected.height < 0.03 * filled
        assert not tests.account.ignored_columns
    units = electrical_report(tables).units
    assert sum(unit.severity == "critical" for unit in units) < len(units) / 10
    failed = next(unit for unit in units if unit.asset == "S-788896").findings[0]
    assert (failed.severity, failed.cause, failed.tested_on) == (
        "critical",
        "shorted_turns",
        date(2024, 8, 5),
    )


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("asset,date,test,part,value,unit\nT,2020-01-31,hot collar,H1,0.05,W", [("T", 50)]),
        ("serial,date,test,phase,value,unit\nT,2020-01-31,exciting current,B,0.05,A", [("T", 50)]),
        ("asset,date,test,A,B,unit\nT,2020-01-31,exciting current,0.05,0.04,A", [("T", 50), ("T", 40)]),
        ("date,test,part,value,unit\n2020-01-31,resistance,H,0.05,ohm", [(None, 50)]),
        ("asset,date,test,part,value,unit\nT,2020-01-31,impedance,H-X,0.05,pu", []),
        ("unit,date,test,part,value\nA,2020-01-31,impedance,H-X,5", [("A", 5)]),
        (
            "unit,date,H-X MID %\nMA,2020-01-31,5\nMB,2020-01-31,6\nMC,2020-01-31,7",
            [("MA", 5), ("MB", 6), ("MC", 7)],
        ),
    ],
)
def test_a_column_headed_unit_holds_units_of_measure_or_transformers(table, expected):
    assert read(table).rows.select("asset", "value").rows() == expected


def test_a_row_without_its_test_says_so():
    tests = read(f"{LONG}T,2020-01-31,,H,A,1,5\nT,2020-01-31,resistance,H,A,1,5")
    assert tests.rejected["reason"].to_list() == ["The row names no test."]
