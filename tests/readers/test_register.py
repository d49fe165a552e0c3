import pytest

from trafolens.readers.options import TableOptions
from trafolens.readers.register import read_register


def read(*rows):
    register = read_register("\n".join(rows).encode(), TableOptions(), 2025, {})
    return register.entries, [sentence for _, sentence in register.warnings.sentences()]


@pytest.mark.parametrize(
    ("heading", "cell", "entry"),
    [
        ("Rated kVA", "12/16/20 MVA", {"rating_mva": 20}),
        ("Rated kVA", "1500", {"rating_mva": 1.5}),
        ("MVA", "1000 kVA", {"rating_mva": 1}),
        ("Max MVA", "20 (ONAN) / 25 (ONAF)", {"rating_mva": 25}),
        ("MVA", "24/32/40//44.8", {"rating_mva": 44.8}),
        ("Мощность", "630 кВА", {"rating_mva": 0.63}),
        ("Voltage (V)", "69/13.8 kV", {"voltage_kv": 69}),
        ("kV", "13.8kV-480V", {"voltage_kv": 13.8}),
        ("kV", "13800/480 V", {"voltage_kv": 13.8}),
        ("kV", "138GrdY/79.67", {"voltage_kv": 138}),
        ("secondary_kv", "480 V", {"secondary_kv": 0.48}),
        ("Manufacture date", "06/15/1999", {"year_built": 1999}),
        ("Year built", "1999-06-15 00:00:00", {"year_built": 1999}),
        ("Fecha de fabricación", "15 junio 1999", {"year_built": 1999}),
        ("Año", "1999", {"year_built": 1999}),
        ("Status", "Retired", {"in_service": False}),
        ("Estado", "EN SERVICIO", {"in_service": True}),
        ("Betriebszustand", "außer Betrieb", {"in_service": False}),
        ("Status", "1", {}),
    ],
)
def test_a_cell_as_a_register_writes_it(heading, cell, entry):
    assert read(f"id,site,{heading}", f"T1,North,{cell}") == ([{"site": "North"} | entry], [])


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("kV", "138?/13.8"),
        ("MVA", "25 MW"),
        ("Built", "1975/2004"),
        ("Built", "Jun-99"),
        ("in_service", "Spare"),
    ],
)
def test_a_cell_in_doubt_is_left_out_and_named(heading, cell):
    entries, [warning] = read(f"id,site,{heading}", f"T1,North,{cell}")
    assert (entries, cell in warning) == ([{"site": "North"}], True)


def test_a_rebuilt_units_two_years_are_named_as_the_cause():
    entries, [warning] = read("id,site,Año Fab.", "T1,North,2021 (1972)")
    assert (entries, "two years" in warning) == ([{"site": "North"}], True)


def test_bare_kva_are_not_taken_for_mva():
    # 1,500 MVA at 13.8 kV would be 63 kA. The 100 beside it could pass alone.
    entries, warnings = read("id,kV,Capacity", "T1,13.8,1500", "T2,13.8,100", "T3,69,20 MVA")
    assert [entry.get("rating_mva") for entry in entries] == [None, None, 20]
    assert ["seems to be in kVA" in warning for warning in warnings] == [True, True]


def test_one_impossible_power_under_a_stated_unit_costs_only_its_cell():
    entries, warnings = read("id,kV,MVA", "T1,13.8,1500", "T2,400,1500")
    assert ([entry.get("rating_mva") for entry in entries], len(warnings)) == ([None, 1500], 1)


@pytest.mark.parametrize(
    ("heading", "cell", "entry"),
    [
        ("Altitude (ft)", "3000", {"altitude_m": 914.4}),
        ("Altitude (ft)", "300 m", {"altitude_m": 300}),
        ("Altitude (approx.)", "300", {"altitude_m": 300}),
        ("coast_km", "11.3 km", {"coast_km": 11.3}),
        ("coast_km", "2 miles", {"coast_km": 3.218688}),
        ("coast_km", "0 m", {"coast_km": 0}),
        ("peak_load_pu", "80%", {"peak_load_pu": 0.8}),
        ("demand_mva", "800 kVA", {"demand_mva": 0.8}),
        ("top_oil_rise_k", "99 °F", {"top_oil_rise_k": 55}),
        ("Impedance (pu)", "0.125", {"impedance_percent": 12.5}),
        ("bushing_rating_a", "1.25 kA", {"bushing_rating_a": 1250}),
        ("Replacement cost (EUR)", "800000", {"replacement_cost": 800_000}),
    ],
)
def test_a_stated_unit_is_converted(heading, cell, entry):
    assert read(f"id,site,{heading}", f"T1,North,{cell}") == ([{"site": "North"} | entry], [])


@pytest.mark.parametrize(
    "heading",
    [
        *(f"Replacement cost ({factor})" for factor in ("k€", "£'000", "x1000", "M USD", "thousands")),
        "Fault level (kA)",
        "Impedance (Ω)",
    ],
)
def test_a_number_under_a_factor_or_an_unfit_unit_is_left_out(heading):
    entries, (warning,) = read(f"id,site,{heading}", "T1,North,12")
    assert entries == [{"site": "North"}]
    assert "in its heading" in warning


@pytest.mark.parametrize(("field", "cell"), [("fault_level_mva", "12 kA"), ("demand_mva", "8 MW")])
def test_a_cell_in_an_unfit_unit_is_left_out(field, cell):
    entries, (warning,) = read(f"id,site,{field}", f"T1,North,{cell}")
    assert entries == [{"site": "North"}]
    assert cell in warning
