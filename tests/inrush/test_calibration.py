import base64
import json
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.inrush.records import combined, opening, solved_closing, written, zipped
from tests.inrush.spice import netlist, spice_peaks_pu
from tests.inrush.units import NAMEPLATE, fluxes, other_core, random_unit, seen_closings
from tests.support.places import program
from trafolens import inrush
from trafolens.errors import InputError
from trafolens.inrush.calibration.recorded import recorded_closing
from trafolens.inrush.calibration.requests import RecordOptions
from trafolens.inrush.physics.circuit import REFERENCE
from trafolens.inrush.physics.simulator import peaks_pu
from trafolens.readers.comtrade.record import read_pair, read_record_file

TRUE = REFERENCE.model_copy(update={"knee_flux_pu": 1.13, "saturated_x_pu": 0.15})
FLUX = (0.6, -0.45, -0.15)
CASES = [
    (FLUX, 20, (0, 0, 0)),
    ((-0.3, 0.5, -0.2), 300, (0, 12, 25)),
    ((0.1, 0.2, -0.3), 95, (40, 0, 15)),
    ((0.7, -0.1, -0.6), 215, (0, 0, 0)),
]


@cache
def solved(connection, flux_pu, angle_deg, delay_deg):
    """Return ngspice's peaks of a closing of the true unit, and the way to its records."""
    case = (TRUE.model_copy(update={"connection": connection}), flux_pu, angle_deg, np.array(delay_deg))
    return spice_peaks_pu(program("ngspice"), netlist(*case, 2, 400)), solved_closing(
        program("ngspice"), *case
    )


def typed(count=4):
    return [
        {
            "residual_flux_pu": list(flux_pu),
            "closing_angle_deg": angle_deg,
            "pole_delay_deg": list(delay_deg),
            "peak_current_pu": solved("YNd", flux_pu, angle_deg, delay_deg)[0].max(),
        }
        for flux_pu, angle_deg, delay_deg in CASES[:count]
    ]


def ask(client, closings, transformer="reference", **fields):
    request = {"transformer": transformer, "closings": closings} | fields
    return client.post("/v1/inrush/calibrate", json=request).json()


def codes(answer):
    return {point["code"] for point in answer["left_open"]}


def encoded(record):
    return base64.b64encode(combined(*written(record))).decode()


def test_ngspices_closings_give_its_core_as_a_circuit_that_the_other_routes_take(client):
    answer = ask(client, typed())
    unit = answer["transformer"]
    assert (unit["knee_flux_pu"], unit["saturated_x_pu"]) == pytest.approx((1.13, 0.15), abs=0.006)
    assert answer["air_core_x_pu"]["low"] < 0.19 < answer["air_core_x_pu"]["high"] < 0.22
    assert codes(answer) == {"not_fitted"}
    (seen,) = typed(1)
    peak_pu = seen.pop("peak_current_pu")
    again = client.post("/v1/inrush/simulate", json=seen | {"transformer": unit}).json()
    assert again["peak_current_pu"] == pytest.approx(peak_pu, rel=0.01)
    advice = client.post("/v1/inrush/recommend", json={"transformer": unit, "residual_flux_pu": FLUX}).json()
    assert "uncertain_core" in {warning["code"] for warning in advice["warnings"]}


@pytest.mark.parametrize("connection", ["YNd", "YN5limb", "Yd", "D"])
def test_four_noisy_closings_predict_other_peaks_within_five_percent(connection):
    rng = np.random.default_rng(31)
    true = other_core(rng, told := random_unit(rng, connection))
    fitted = inrush.calibrate(transformer=told, closings=seen_closings(rng, true, 4)).transformer
    others = (fluxes(rng, 50), rng.uniform(0, 360, (50, 1)))
    assert np.median(np.abs(peaks_pu(fitted, *others) / peaks_pu(true, *others) - 1)) < 0.05


def test_one_closing_leaves_both_values_open_and_the_truth_within_the_ranges(client):
    answer = ask(client, typed(1))
    assert codes(answer) >= {"knee", "air_core", "unchecked"}
    assert answer["knee_flux_pu"]["low"] < 1.13 < answer["knee_flux_pu"]["high"]
    assert answer["prediction_error_percent"] > 2 * ask(client, typed())["prediction_error_percent"]


def test_closings_that_never_saturate_say_nothing_of_the_air_core(client):
    quiet = {"residual_flux_pu": [0.8, -0.4, -0.4], "closing_angle_deg": 180, "peak_current_pu": 0.003}
    answer = ask(client, [quiet] * 4)
    assert codes(answer) >= {"knee", "air_core", "unchecked"}
    assert answer["air_core_x_pu"]["value"] == pytest.approx(0.25, rel=0.1)
    assert answer["air_core_x_pu"]["high"] > 3 * answer["air_core_x_pu"]["low"]


def test_one_bad_closing_among_many_is_named_and_does_not_move_the_fit(client):
    closings = seen_closings(np.random.default_rng(32), TRUE, 10)
    closings[3]["peak_current_pu"] += 3
    answer = ask(client, closings)
    assert [c["is_explained"] for c in answer["closings"]] == [n != 3 for n in range(10)]
    assert "unexplained" in codes(answer)
    assert answer["transformer"]["knee_flux_pu"] == pytest.approx(1.13, abs=0.03)


def test_each_closing_has_its_own_voltage(client):
    closings = typed()
    for closing, voltage_pu in zip(closings, (1.08, 1.05, 0.95, 1.06), strict=True):
        at_deg = np.add(closing["closing_angle_deg"], closing["pole_delay_deg"])
        peak_pu = peaks_pu(
            TRUE.model_copy(update={"voltage_pu": voltage_pu}), closing["residual_flux_pu"], at_deg
        )
        closing |= {"voltage_pu": voltage_pu, "peak_current_pu": peak_pu.item()}
    unit = ask(client, closings)["transformer"]
    assert (unit["knee_flux_pu"], unit["saturated_x_pu"]) == pytest.approx((1.13, 0.15), abs=0.006)


def test_a_reversed_sign_is_refused_unless_it_is_stated(client):
    closings = [c | {"residual_flux_pu": [-flux for flux in c["residual_flux_pu"]]} for c in typed()]
    assert "sign reversed" in ask(client, closings)["detail"]
    stated = ask(client, closings, measurement={"polarity": "reversed"})
    assert stated["transformer"] == ask(client, typed())["transformer"]


def test_an_assumed_source_stays_marked_in_the_fitted_circuit(client):
    answer = ask(client, typed(), NAMEPLATE)
    assert "source" in codes(answer)
    assert {"knee_flux_pu", "fault_level_mva"} & {a["field"] for a in answer["assumed"]} == {
        "fault_level_mva"
    }
    closing = {"transformer": answer["transformer"], "residual_flux_pu": FLUX, "closing_angle_deg": 0}
    assert client.post("/v1/inrush/simulate", json=closing).json()["voltage_dip_percent"] is None


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        (lambda c: [], "closings", "at least 1"),
        (lambda c: c * 13, "closings", "at most 50"),
        (lambda c: [c[0] | {"peak_current_pu": 880}], "closings.0.peak_current_pu", "100"),
        (lambda c: [c[0], c[1] | {"residual_flux_pu": [0.5, 0.5, 0]}], "closings.1.residual_flux_pu", "sum"),
        (lambda c: [one | {"peak_current_pu": 60} for one in c], "closings", "No core explains"),
        (lambda c: [{"record": "closing.cff", "residual_flux_pu": FLUX}], "closings.0.record", "base64"),
        (lambda c: [{"record": encoded(opening(FLUX))}], "closings.0.residual_flux_pu", "opening_record"),
    ],
)
def test_closings_that_cannot_be_used_are_refused_with_their_place(client, change, field, cause):
    problem = ask(client, change(typed()))
    assert (problem["status"], problem["field"]) == (422, field)
    assert cause in problem["detail"]


@pytest.mark.parametrize(
    ("connection", "delay_deg", "conditions", "within_deg"),
    [
        ("YN", (0, 50, 130), {}, 4),
        ("YN", (0, 50, 130), {"per_cycle": 400, "noise": 0.01}, 2),
        ("YN", (0, 50, 130), {"per_cycle": 200, "ring": 1}, 3),
        ("YN", (0, 50, 130), {"nominal_hz": 50.15}, 4),
        ("YNd", (0, 1100, 1100), {}, 4),
        ("Yd", (0, 50, 130), {}, 4),
        ("D", (0, 0, 100), {"between": True}, 4),
    ],
)
def test_a_record_gives_the_instants_and_peaks_that_ngspice_was_given(
    connection, delay_deg, conditions, within_deg
):
    expected_pu, record = solved(connection, FLUX, 40, delay_deg)
    unit = REFERENCE.model_copy(update={"connection": connection})
    found = recorded_closing(record(**conditions), unit, RecordOptions())
    assert np.add(found.closing_angle_deg, found.pole_delay_deg) == pytest.approx(
        np.add(40, delay_deg), abs=within_deg
    )
    assert found.peak_current_pu == pytest.approx(expected_pu.max(), abs=0.05)
    assert found.voltage_pu == pytest.approx(1, abs=0.005)


def test_records_calibrate_alike_through_the_route_and_the_library(client, tmp_path):
    sent, paths = [], []
    for n, case in enumerate(CASES):
        cfg, dat = written(solved("YNd", *case)[1](per_cycle=128, seed=n), "BINARY")
        contents = {
            "record": zipped({"r.cfg": cfg, "r.dat": dat}),
            "opening_record": combined(*written(opening(case[0]))),
        }
        sent.append({name: base64.encodebytes(content).decode() for name, content in contents.items()})
        paths.append({name: tmp_path / f"{name}{n}" for name in contents})
        for name, content in contents.items():
            paths[-1][name].write_bytes(content)
    answer = ask(client, sent)
    assert answer["transformer"]["knee_flux_pu"] == pytest.approx(1.13, abs=0.03)
    assert answer["air_core_x_pu"]["value"] == pytest.approx(0.19, rel=0.08)
    assert json.loads(inrush.calibrate(transformer="reference", closings=paths).model_dump_json()) == answer


def with_channels(record, change, numbers=range(1, 7)):
    return replace(record, channels=[change(c) if c.number in numbers else c for c in record.channels])


def secondary(record, stated):
    def scaled(c):
        ratio = 300 if c.unit == "kV" else 80
        return replace(c, values=c.values / ratio, to_primary=ratio if stated else 1)

    return with_channels(record, scaled)


def test_secondary_values_take_the_records_ratio_or_the_users():
    record = solved("YNd", *CASES[0])[1]()
    expected_pu = recorded_closing(record, REFERENCE, RecordOptions()).peak_current_pu
    stated = recorded_closing(read_pair(*written(secondary(record, True))), REFERENCE, RecordOptions())
    told = recorded_closing(secondary(record, False), REFERENCE, RecordOptions(ct_ratio=80))
    assert (stated.peak_current_pu, told.peak_current_pu) == pytest.approx((expected_pu,) * 2, abs=0.001)
    assert (stated.voltage_pu, told.voltage_pu) == (pytest.approx(1, abs=0.005), None)


def test_the_sources_voltages_and_a_trip_do_not_mislead():
    record = solved("YN", FLUX, 40, (0, 50, 130))[1]()
    bank, time_s = (
        REFERENCE.model_copy(update={"connection": "YN"}),
        np.arange(len(record.time_s) + 128) / 3200,
    )
    busbar = [
        replace(
            c,
            number=c.number + 6,
            name=f"Bus {c.name}",
            values=24.5 * np.sin(314 * time_s - 2.094 * c.number),
        )
        for c in record.channels[:3]
    ]
    tripped = with_channels(record, lambda c: replace(c, values=np.pad(c.values, (0, 128))))
    with_busbar = replace(tripped, time_s=time_s, channels=busbar + tripped.channels)
    with pytest.raises(InputError, match="holds no closing"):
        recorded_closing(with_busbar, bank, RecordOptions(channels="7,8,9"))
    found = recorded_closing(with_busbar, bank, RecordOptions())
    assert (found.channels, found.closing_angle_deg) == (["Va", "Vb", "Vc"], pytest.approx(40, abs=4))


def as_load(c):
    return replace(
        c, values=300 * np.sin(np.arange(len(c.values)) * np.pi / 32) * (np.arange(len(c.values)) > 75)
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: opening(FLUX), "holds no closing"),
        (lambda r: solved("YNd", *CASES[0])[1](per_cycle=12), "samples a cycle"),
        (lambda r: solved("YNd", *CASES[0])[1](between=True), "voltages to ground"),
        (lambda r: secondary(r, False), "states no ratio"),
        (lambda r: replace(r, channels=r.channels[:3]), "Name the three currents"),
        (
            lambda r: with_channels(r, lambda c: replace(c, values=c.values / 3), (1, 2, 3)),
            "kV between phases",
        ),
        (lambda r: with_channels(r, lambda c: replace(c, values=-c.values), (2,)), "polarity"),
        (lambda r: with_channels(r, lambda c: replace(c, values=c.values.clip(-700, 700)), (4,)), "clipped"),
        (lambda r: with_channels(r, as_load, (4, 5, 6)), "a load or a fault"),
    ],
)
def test_a_record_that_cannot_give_the_closing_says_why(change, cause):
    with pytest.raises(InputError, match=cause):
        recorded_closing(change(solved("YNd", *CASES[0])[1]()), REFERENCE, RecordOptions())


@pytest.mark.parametrize(
    ("connection", "told", "factor", "cause"),
    [
        ("D", "D", 0, "must sum to zero"),
        ("Yd", "Yd", 0.5, "must sum to zero"),
        ("YNd", "Yd", 1, "neutral is grounded"),
        ("Yd", "YNd", 1, "leave the N out"),
        ("YNd", "YNd", 0, "Ib carries no current"),
    ],
)
def test_currents_that_the_winding_cannot_draw_are_refused(connection, told, factor, cause):
    record = solved(connection, *CASES[0])[1]()
    changed = with_channels(record, lambda c: replace(c, values=factor * c.values), (5,))
    with pytest.raises(InputError, match=cause):
        recorded_closing(changed, REFERENCE.model_copy(update={"connection": told}), RecordOptions())


def test_one_reversed_current_transformer_changes_nothing():
    record, unit = solved("D", *CASES[0])[1](), REFERENCE.model_copy(update={"connection": "D"})
    turned = with_channels(record, lambda c: replace(c, values=-c.values), (5,))
    assert recorded_closing(turned, unit, RecordOptions()) == recorded_closing(record, unit, RecordOptions())


def test_peaks_far_too_small_are_refused_with_a_hint_at_the_ratio(client):
    closings = [
        {"residual_flux_pu": FLUX, "closing_angle_deg": angle_deg, "peak_current_pu": 0.01}
        for angle_deg in (20, 60, 100, 320)
    ]
    assert "current transformers' ratio" in ask(client, closings)["detail"]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.sampled_from([0, 1e-9, -1, 30, 1e9, np.nan]))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_record_of_a_closing_is_read_or_refused(seed, factor):
    rng, record = np.random.default_rng(seed), solved("YNd", *CASES[0])[1](per_cycle=32)
    (start, stop), count = np.sort(rng.integers(-40, 240, 2).clip(0)), rng.integers(60, 300)
    for channel in record.channels:
        channel.values[start:stop] *= factor if rng.random() < 0.5 else 1
    cut = with_channels(
        replace(record, time_s=record.time_s[:count]), lambda c: replace(c, values=c.values[:count])
    )
    with suppress(InputError):
        found = recorded_closing(cut, REFERENCE, RecordOptions())
        assert 0 <= found.closing_angle_deg < 360
        assert 0 <= found.peak_current_pu <= 100
        assert max(found.pole_delay_deg) < 3600


def test_no_public_record_passes_for_a_closing(public_data):
    refused = 0
    for path in (public_data / "inrush" / "comtrade").glob("*/*"):
        if path.suffix.lower() in (".cfg", ".cff"):
            with pytest.raises(InputError):
                recorded_closing(read_record_file(path), REFERENCE, RecordOptions())
            refused += 1
    assert refused == 17
