"""Laboratory tables as people type them, and as laboratory systems export them."""

import random

import numpy as np
import pytest

from trafolens.errors import InputError, LimitError
from trafolens.readers.laboratory.table import read_export, read_gas_table
from trafolens.readers.options import LabOptions

GASES = ("Hydrogen", "Methane", "Ethane", "Ethylene", "Acetylene")
SAMPLES = {
    "T1,2026-03-14,Main": (1240, 310, 45, 520, 410.5),
    "T1,2026-03-14,LTC": (9240, 1310, 245, 2520, 14100),
    "T2,2026-03-14,Main": (10, 3, 4, 5, 0),
}
LONG_HEADER = "Asset,Date,Tank,Test,Result,Unit"
LONG_ROWS = [
    f"{labels},{gas},{ppm},ppm"
    for labels, own in SAMPLES.items()
    for gas, ppm in zip(GASES, own, strict=True)
]


def read(*lines, remembered=None, **options):
    return read_export("\n".join(lines).encode(), LabOptions(**options), remembered)


def by_place(lab):
    places = zip(lab.label("id"), lab.label("part"), strict=True)
    return dict(zip(places, map(tuple, lab.gases.fault_gases_ppm.tolist()), strict=True))


EXPECTED = dict(zip([("T1", "main"), ("T1", "ltc"), ("T2", "main")], SAMPLES.values(), strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_a_row_for_each_result_gives_the_same_samples_in_any_order(seed):
    rows = [*LONG_ROWS, *LONG_ROWS[:2], "", LONG_HEADER]
    random.Random(seed).shuffle(rows)
    assert by_place(read("Oil laboratory", LONG_HEADER, *rows)) == EXPECTED


def test_each_test_has_its_unit_and_an_unknown_one_is_named():
    own = ["Acetylene,ND,", "Moisture,12,mg/kg", "Oil temp,140,°F", "Sulphur,none,"]
    rows = [*LONG_ROWS[5:], *LONG_ROWS[:4], *(f"T1,2026-03-14,Main,{cells}" for cells in own)]
    lab = read(LONG_HEADER, *(row.replace("Hydrogen,1240,ppm", "HYDROGEN,1240,µl/l") for row in rows))
    assert by_place(lab)["T1", "main"] == (1240, 310, 45, 520, 0)
    assert (lab.oil["water_ppm"][2], lab.oil["oil_c"][2]) == (12, 60)
    assert (lab.account.ignored_columns, lab.account.row_numbers.tolist()) == (["Sulphur"], [2, 7, 12])


def test_a_long_tables_headings_and_tests_are_mapped_and_remembered():
    lines = [
        line.replace("Hydrogen", "Wodór") for line in ("Nr trafo,Date,Tank,Badanie,Wynik,Unit", *LONG_ROWS)
    ]
    columns = {"Badanie": "quantity", "Wynik": "value"}
    with pytest.raises(InputError, match=r"“Wodór \(ppm\)” is not known"):
        read(*lines, columns=columns)
    lab = read(*lines, columns=(columns := columns | {"Wodór (ppm)": "h2"}))
    assert by_place(lab) == EXPECTED
    assert by_place(read(lines[0], *LONG_ROWS, remembered={lab.account.layout: columns})) == EXPECTED


def test_two_results_of_one_test_are_not_chosen_between():
    with pytest.raises(InputError, match="Row 7 gives one sample a second result of “Hydrogen”"):
        read(LONG_HEADER.replace("Tank", "Punkt"), *LONG_ROWS)


def test_numbered_results_do_not_become_samples():
    lines = [f"No,{LONG_HEADER}", *(f"{number},{row}" for number, row in enumerate(LONG_ROWS))]
    with pytest.raises(InputError, match="“No” differs in every row"):
        read(*lines)
    assert by_place(read(*lines, columns={"No": None})) == EXPECTED


def test_results_that_would_spread_over_a_vast_table_are_refused():
    with pytest.raises(LimitError, match="too few tests in common"):
        read(LONG_HEADER, LONG_ROWS[0], *(f"U{n},2026-03-14,Main,Test {n % 900},1," for n in range(5000)))


@pytest.mark.parametrize("mark", ['""""', "-do-", "Idem", "同上"])
def test_a_ditto_mark_stands_for_the_label_above(mark):
    labels = ("T1,2026-03-14,Main", f"{mark},{mark},LTC", f"T2,{mark},Main")
    rows = [",".join(map(str, [own, *ppm])) for own, ppm in zip(labels, SAMPLES.values(), strict=True)]
    lab = read(f"Asset,Date,Tank,{','.join(GASES)}", *rows)
    assert (by_place(lab), set(lab.label("date"))) == (EXPECTED, {"2026-03-14"})


def test_a_flag_or_an_uncertainty_leaves_the_number():
    lab = read(f"Asset;Date;{';'.join(GASES)}", "T1;2026-03-14;1.240 ± 15%;310 (H);Traces;520 ↑;410,5*")
    assert lab.gases.fault_gases_ppm.tolist() == [[1240, 310, 0, 520, 410.5]]


def test_a_converted_value_at_a_limit_stays_there():
    lab = read("Asset,Date,H2,CH4,C2H2", "T1,2026-03-14,0.009,0.035,0.0003", gas_unit="percent")
    np.testing.assert_array_equal(lab.gases.fault_gases_ppm, [[90, 350, np.nan, np.nan, 3]])


def test_the_column_that_may_name_the_units_is_neither_a_count_nor_a_constant():
    rows = (f"{n + 1},Utility,{name},2026-03-1{n},1,2,3,4,5" for n, name in enumerate("ABA"))
    content = "\n".join(["Lp,Właściciel,Obiekt,Date,H2,CH4,C2H6,C2H4,C2H2", *rows]).encode()
    assert '{"Obiekt":"id"}' in read_gas_table(content, LabOptions()).history_obstacle.message


def oil_of(lab):
    return [
        {field: values[row] for field, values in lab.oil.items() if not np.isnan(values[row])}
        for row in range(len(lab.sampled_at))
    ]


def test_a_cells_own_unit_goes_before_its_headings():
    lab = read(
        "Asset;Date;Water;Oil temp (°C);2FAL (ppm);BDV",
        "T1;2026-03-14;12,5 ppm;140 °F;350 ppb;60 kV",
        "T2;2026-03-14;1,250 ppm;40;0,2;60 kg",
    )
    assert oil_of(lab) == [
        {"water_ppm": 12.5, "oil_c": 60, "furfural_ppm": 0.35, "breakdown_kv": 60},
        {"water_ppm": 1.25, "oil_c": 40, "furfural_ppm": 0.2},
    ]
    assert lab.warnings.first() == (1, "breakdown_kv: “60 kg” is not a number.")


METHODS = {"ASTM D877-13": "astm_d877_kv", "D1816 (1 mm)": "astm_d1816_1mm_kv", "IEC 60156": "breakdown_kv"}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Asset,Date,Water,Breakdown (kV),Method", "T{0},2026-03-14,9,28,{1}"),
        (
            "Asset,Date,Test,Method,Result,Unit",
            "T{0},2026-03-14,Dielectric breakdown,{1},28,kV\nT{0},2026-03-14,Water,D1533,9,ppm",
        ),
    ],
)
def test_a_column_of_methods_gives_each_breakdown_voltage_its_scale(header, row):
    lab = read(header, *(row.format(*numbered) for numbered in enumerate(METHODS)))
    assert oil_of(lab) == [{"water_ppm": 9, field: 28} for field in METHODS.values()]


def test_d1816_without_its_gap_is_not_judged_on_any_scale():
    lab = read("Asset,Date,Water,Breakdown,Method", "T1,2026-03-14,12,28,D1816")
    assert (oil_of(lab), "names no gap" in lab.warnings.first()[1]) == ([{"water_ppm": 12}], True)
    with pytest.raises(InputError, match="names no gap"):
        read("Asset,Date,Test,Method,Result", "T1,2026-03-14,Breakdown,D1816,28")


@pytest.mark.parametrize("heading", ["DP (calculated)", "Method"])
def test_a_column_that_gives_no_result_is_named(heading):
    lab = read(f"Asset,Date,Water,{heading}", "T1,2026-03-14,12,450")
    assert (oil_of(lab), lab.account.ignored_columns) == ([{"water_ppm": 12}], [heading])


@pytest.mark.parametrize(
    ("heading", "cell", "words"),
    [("Sample type", "Buchholz gas", "holds “Buchholz gas”"), ("Tan delta 90C (‰)", "0.05", "a multiple")],
)
def test_relay_gas_and_per_mille_are_asked_about(heading, cell, words):
    with pytest.raises(InputError, match=words):
        read(f"Asset,Date,{','.join(GASES)},{heading}", f"T1,2026-03-14,10,3,4,5,0,{cell}")


@pytest.mark.parametrize(("unit", "ppm"), [("ml/l", 2000), ("vol%", 20_000), ("ppb", 0.002), ("µl/l", 2)])
def test_a_column_of_units_holds_for_the_gases(unit, ppm):
    lab = read(f"Asset,Date,{','.join(GASES)},Units", f"T1,2026-03-14,2,2,2,2,2,{unit}")
    assert lab.gases.fault_gases_ppm.tolist() == [[ppm] * 5]


@pytest.mark.parametrize(("further", "units"), [("Water", ["ppm", "ml/l"]), ("2FAL", ["ppb"])])
def test_a_column_of_units_that_varies_or_fits_more_is_asked_about(further, units):
    rows = [f"T{number},2026-03-14,2,2,2,2,2,350,{unit}" for number, unit in enumerate(units)]
    lines = (f"Asset,Date,{','.join(GASES)},{further},Units", *rows)
    with pytest.raises(InputError, match="may hold for “Hydrogen”"):
        read(*lines)
    assert read(*lines, columns={"Units": None}).gases.fault_gases_ppm.max() == 2


def test_a_gas_is_not_lost_for_the_limit_in_its_heading():
    with pytest.raises(InputError, match="No column is known to hold H2"):
        read(f"Asset,Date,H2 (limit 100),{','.join(GASES[1:])}", "T1,2026-03-14,2400,2,2,2,2")
