"""Tables laid out as test sets and test forms have them."""

import pytest

from trafolens.readers.electrical.table import read_tests
from trafolens.readers.options import TableOptions
from trafolens.records.rejections import first_rows


def read(headings, *rows):
    content = f"asset,date,{headings}\n" + "\n".join(f"T1,2024-03-31,{row}" for row in rows)
    return read_tests(content.encode(), TableOptions())


@pytest.mark.parametrize(
    ("headings", "row", "results", "ignored"),
    [
        (
            "Insulation,mA,Watts,% PF,Corr % PF,Cap (pF)",
            "CH,12.3,0.39,0.32,0.29,3262",
            {"winding_power_factor_percent": 0.29, "winding_capacitance_pf": 3262},
            {"mA", "Watts", "% PF"},
        ),
        ("Insulation,% PF,Corr % PF", "CH,0.32,", {"winding_power_factor_percent": 0.32}, {"Corr % PF"}),
        ("Terminal,mA,Watts", "H1,0.1,0.03", {"hot_collar_mw": 30}, {"mA"}),
        ("Tap,A mA,A Watts", "1,10,95", {"exciting_current_ma": 10}, {"A Watts"}),
        ("C1 H1 %,H1 mW", "0.4,40", {"bushing_power_factor_percent": 0.4, "hot_collar_mw": 40}, set()),
        ("CH tan δ (‰)", "3.1", {"winding_power_factor_percent": 0.31}, set()),
        (
            "IR HV-E 1 min (MΩ),IR HV-E 10 min (MΩ)",
            "5 GΩ,9000",
            {"insulation_resistance_megohm": 5000},
            {"IR HV-E 10 min (MΩ)"},
        ),
        ("test,part,value", "winding resistance,H,0.431 Ω", {"winding_resistance_mohm": 431}, set()),
        ("test,part,value", "TTR,H-X,10.5:1", {"turns_ratio": 10.5}, set()),
    ],
)
def test_only_results_are_read_and_in_their_units(headings, row, results, ignored):
    tests = read(headings, row)
    assert dict(tests.rows.select("test", "value").rows()) == pytest.approx(results)
    assert (set(tests.account.ignored_columns), tests.rejected.height) == (ignored, 0)


@pytest.mark.parametrize(
    ("headings", "row", "nameplates", "ignored"),
    [
        ("Bushing,Nameplate PF %,PF %,Nameplate Cap (pF),Cap (pF)", "H1,0.25,0.4,337,340", [0.25, 337], []),
        ("Tap,Calculated ratio,Ratio A,Ratio B", "1,10.5,10.51,10.49", [10.5, 10.5], []),
        (
            "C1 H1 pF,C1 H2 pF,C2 H1 pF,H1 NP pF,H2 Nameplate nF,Nameplate",
            "340,341,500,337 pF,0.338,3",
            [337, 338, None],
            ["Nameplate"],
        ),
        ("C1 H1 pF,C1 X1 pF,Nameplate pF", "340,500,337", [None, None], ["Nameplate pF"]),
    ],
)
def test_a_nameplate_column_serves_the_results_of_its_test_and_place(headings, row, nameplates, ignored):
    tests = read(headings, row)
    assert (tests.rows["nameplate"].to_list(), tests.account.ignored_columns) == (nameplates, ignored)


def test_a_bad_nameplate_value_is_named():
    tests = read("test,part,value,nameplate", "capacitance,H1,300,x", "capacitance,H2,300,3 mA")
    assert [one.reason for one in first_rows(tests.rejected)] == [
        "nameplate: “x” is not a number.",
        "nameplate: It is not measured in mA.",
    ]


def test_a_corrected_resistance_is_not_corrected_again():
    tests = read("H A 75 °C (Ω),H A (Ω),X A (Ω),Temp", "1.4,1.2,0.1,86 F")
    assert tests.rows.select("part", "phase", "value", "temperature_c").rows() == [
        ("H", "A", 1400, None),
        ("X", "A", 100, pytest.approx(30)),
    ]


def test_three_ways_to_earth_two_windings_stay_apart():
    tests = read("test,part,value", "IR,HV-LV,900", "IR,HV-(LV+E),800", "IR,(HV+LV)-E,700")
    assert tests.rows["value"].to_list() == [900, 800, 700]
