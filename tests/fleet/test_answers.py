"""Overload, forecast, closing and points from stored data. All readings and closings are simulated."""

import json
import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.fleet.calls import HEALTHY, add_gases, call, days_ago, get, upload
from tests.support.places import EXAMPLES
from trafolens import inrush, thermal
from trafolens.fleet.answers import points as points_module
from trafolens.fleet.answers.points import PointReader
from trafolens.inrush.flux.advising import advise_from
from trafolens.inrush.model.kind import KIND as INRUSH
from trafolens.inrush.requests import AdviceRequest, Installation
from trafolens_services.cli.fleet import app

HEAT_RUN = {"cooling": "ONAF", "top_oil_rise_k": 50, "hot_spot_gradient_k": 25, "loss_ratio": 6}
PLATE = {"rated_mva": 40, "rated_kv": 110, "vector_group": "YNd11", "impedance_percent": 12}
REGISTER = HEAT_RUN | {
    "rating_mva": 40, "voltage_kv": 110, "secondary_kv": 20, "vector_group": "YNd11", "impedance_percent": 12,
}  # fmt: skip
# 40 MVA / (√3 · 110 kV)
RATED_A = 209.946
FLUXES = [0.6, -0.4, -0.2]
ARCING = "620,325,38,381,444"


def unit(fleet, **fields):
    call(fleet, "PATCH", "assets/T1", json=REGISTER | fields)


def readings(fleet, hours=48, ago_h=0.0, top_oil_excess_k=None, **others):
    """Store a daily cycle of load at 25 °C, and return it as the thermal routes take it."""
    end = datetime.now(UTC) - timedelta(hours=ago_h)
    end -= timedelta(seconds=end.timestamp() % 900)
    steps = np.arange(-4 * hours, 1)
    series = {
        "time": [(end + timedelta(minutes=15 * int(n))).isoformat(timespec="seconds") for n in steps],
        "load_pu": (0.7 + 0.2 * np.cos(steps * math.tau / 96)).round(4).tolist(),
        "ambient_c": (25 + np.sin(steps * math.tau / 96)).round(2).tolist(),
    }
    if top_oil_excess_k is not None:
        oil_c = thermal.simulate(series=series, transformer=HEAT_RUN).top_oil_c
        series["top_oil_c"] = (oil_c + top_oil_excess_k).round(2).tolist()
    series |= {name: [value] * len(steps) for name, value in others.items()}
    rows = (",".join(map(str, row)) for row in zip(*series.values(), strict=True))
    upload(fleet, "readings", ",".join(series), *rows, asset="T1")
    return series


def ask(fleet, route, **question):
    return call(fleet, "POST", route, params={"asset": "T1"}, json=question)


def refusal(fleet, route, **question):
    response = fleet.post(f"/v1/fleet/{route}", params={"asset": "T1"}, json=question)
    assert response.status_code == 409, response.text
    return response.json()["detail"]


def points(fleet):
    return {point["name"]: point for point in get(fleet, "points", asset="T1")["items"]}


def event(fleet, days, **fields):
    if "peak_current_pu" in fields:
        return call(fleet, "POST", "energisations", json={"asset": "T1", "time": days_ago(days), **fields})
    return call(fleet, "POST", "openings", params={"asset": "T1", "time": days_ago(days)}, json=fields)


def work(fleet, kind, days):
    call(fleet, "POST", "work", json={"asset": "T1", "time": days_ago(days), "kind": kind})


def test_overload_is_the_thermal_routes_in_mva_and_amperes(either):
    unit(either)
    series = readings(either)
    found = ask(either, "overload", loads_pu=[1.4])
    expected = thermal.overload(series=series, transformer=HEAT_RUN | {"size": "medium"}, loads_pu=[1.4])
    assert datetime.fromisoformat(found["as_of"]) == datetime.fromisoformat(series["time"][-1])
    assert [row["load_pu"] for row in found["permissible"]] == [row.load_pu for row in expected.permissible]
    assert found["time_to_limit"][0]["hours"] == expected.time_to_limit[0].hours
    for row in [*found["permissible"], *found["time_to_limit"]]:
        assert (row["load_mva"], row["load_a"]) == pytest.approx(
            (40 * row["load_pu"], RATED_A * row["load_pu"]), abs=0.01
        )
    assert found["findings_against"] == []
    assert either.post("/v1/fleet/overload?asset=T1").json()["permissible"] == found["permissible"]


@pytest.mark.parametrize(
    ("ratings", "part", "load_pu"),
    [
        ({"bushing_rating_a": 231, "tap_changer_rating_a": 400}, "bushing", 1.1),
        ({"bushing_rating_a": 800, "tap_changer_rating_a": 220.5}, "tap_changer", 1.05),
        # The secondary carries 1154.7 A.
        ({"tap_changer_rating_a": 1200}, "tap_changer", 1.039),
        ({"secondary_bushing_rating_a": 1250}, "secondary_bushing", 1.082),
    ],
)
def test_the_weakest_part_limits_even_a_callers_own_limits(fleet, ratings, part, load_pu):
    unit(fleet, **ratings)
    own = {"current_pu": 2, "top_oil_c": None, "hot_spot_c": 140}
    found = ask(fleet, "overload", preload_pu=0.5, ambient_c=0, durations_h=[1], loads_pu=[1.2], limits=own)
    assert (found["permissible"][0]["limited_by"], found["permissible"][0]["load_pu"]) == (part, load_pu)
    assert (found["time_to_limit"][0]["limited_by"], found["time_to_limit"][0]["hours"]) == (part, 0)


def test_overload_keeps_within_the_utilitys_limits(fleet):
    unit(fleet)
    limits = {"loading": {"hot_spot_c": {"warning": 105, "critical": 150}}}
    call(fleet, "PUT", "limits", json=limits)
    for duty, limit_c in (("normal_cyclic", 105), ("long_emergency", 140), ("short_emergency", 150)):
        assert (
            ask(fleet, "overload", preload_pu=0.5, ambient_c=20, duty=duty)["limits"]["hot_spot_c"] == limit_c
        )


def test_old_readings_are_refused_or_dated(fleet):
    unit(fleet)
    series = readings(fleet, ago_h=4)
    assert "too old" in refusal(fleet, "overload")
    assert "too old" in refusal(fleet, "forecast")
    # A fresh ambient says nothing of the load.
    upload(fleet, "readings", "time,ambient_c", f"{days_ago(0)},20", asset="T1")
    assert "too old" in refusal(fleet, "overload")
    assert {p["quality"] for name, p in points(fleet).items() if name.startswith(("perm", "hot"))} == {"bad"}
    plain = thermal.overload(series=series, transformer=HEAT_RUN)
    assert plain.as_of == datetime.fromisoformat(series["time"][-1])
    assert f"{plain.as_of:%Y-%m-%d %H:%M}" in plain.warnings[0]


def test_a_successor_answers_from_none_of_its_predecessors_records(fleet):
    unit(fleet, frequency_hz=60, bushing_rating_a=400)
    readings(fleet, ago_h=1)
    event(fleet, 0.03, residual_flux_pu=FLUXES)
    work(fleet, "unit_replaced", 0.01)
    plate = get(fleet, "assets/T1")["nameplate"]
    assert (plate["frequency_hz"], plate["bushing_rating_a"], plate["vector_group"]) == (60, None, None)
    assert "vector_group, impedance_percent" in refusal(fleet, "closing")
    unit(fleet)
    assert "since the transformer was replaced" in refusal(fleet, "overload")
    assert ask(fleet, "closing")["residual_flux_pu"] is None


def test_findings_speak_against_overload_and_closing(fleet):
    unit(fleet)
    readings(fleet)
    add_gases(fleet, "T1", (40, HEALTHY), (10, HEALTHY))
    sound = points(fleet)
    assert {point["quality"] for point in sound.values()} == {"good"}
    assert (sound["gas_status"]["number"], sound["worst_alert"]["number"]) == (1, 0)
    day = ask(fleet, "overload", durations_h=[24])["permissible"][0]
    assert sound["permissible_load_mva"]["number"] == day["load_mva"]
    add_gases(fleet, "T1", (1, ARCING))
    found, sick = ask(fleet, "overload"), points(fleet)
    assert found["findings_against"][0]["severity"] == "critical"
    assert found["findings_against"][0]["message"] in found["warnings"][0]
    assert ask(fleet, "closing")["findings_against"][0] == found["findings_against"][0]
    assert (sick["gas_status"]["number"], sick["worst_alert"]["number"]) == (3, 2)
    assert sick["health_index"]["number"] >= 6.5
    assert sick["permissible_load_pu"]["quality"] == "bad"


def test_points_go_bad_with_time_and_a_poll_calculates_nothing(fleet, monkeypatch):
    unit(fleet)
    series = readings(fleet)
    add_gases(fleet, "T1", (10, HEALTHY))
    reader, now = PointReader(fleet.engine, fleet.models), datetime.now(UTC)
    fresh = {point.name: point for point in reader.read("T1", now)}
    expected_c = thermal.simulate(series=series, transformer=HEAT_RUN).hot_spot_c[-1]
    assert fresh["hot_spot_c"].number == pytest.approx(expected_c, abs=0.06)
    with monkeypatch.context() as patch:
        patch.delattr(points_module, "stored_unit")
        assert reader.read("T1", now + timedelta(minutes=5)) == [*fresh.values()]
    later = {point.name: point.quality for point in reader.read("T1", now + timedelta(hours=3, seconds=1))}
    assert (later["gas_status"], later["hot_spot_c"], later["permissible_load_pu"]) == ("good", "bad", "bad")
    assert {point.quality for point in reader.read("T1", now + timedelta(days=800))} == {"bad"}


def test_the_gas_status_of_an_overdue_sample_is_uncertain(fleet):
    add_gases(fleet, "T1", (600, HEALTHY))
    point = points(fleet)["gas_status"]
    assert (point["number"], point["quality"], "was due" in point["reason"]) == (1, "uncertain", True)


def doubted(fleet):
    """Return the reasons of the thermal points that are not good."""
    names = ("hot_spot_c", "permissible_load_pu", "permissible_load_1h_pu")
    return {name: one["reason"] for name, one in points(fleet).items() if name in names and one["reason"]}


def test_the_load_for_an_hour_that_has_passed_is_not_good(fleet):
    unit(fleet)
    readings(fleet, ago_h=1.2)
    assert list(doubted(fleet)) == ["permissible_load_1h_pu"]


@pytest.mark.parametrize(
    ("spans", "reason"),
    [
        ([{"hours": 2}], "Under six hours"),
        ([{"ago_h": 30}, {"hours": 1}], "No load is stored from"),
        ([{"ago_h": 8.5}, {"hours": 8, "load_pu": 0.31}], "has not changed at all"),
        ([{"cooling_stage": 0}], "coolers are off"),
        ([{"ago_h": -5}], "in the future"),
    ],
)
def test_doubtful_readings_give_no_good_temperature_or_load(fleet, spans, reason):
    unit(fleet)
    for span in spans:
        readings(fleet, **span)
    assert [reason in text for text in doubted(fleet).values()] == [True] * 3
    assert reason in " ".join(ask(fleet, "overload")["warnings"])


def test_a_planned_step_of_the_load_is_not_frozen(fleet):
    unit(fleet)
    readings(fleet, ago_h=8.5, load_pu=0.5)
    readings(fleet, hours=8, load_pu=0.8)
    assert doubted(fleet) == {}


def test_with_a_measured_top_oil_idle_coolers_only_have_to_start(fleet):
    unit(fleet)
    readings(fleet, top_oil_excess_k=0, cooling_stage=0)
    assert doubted(fleet) == {}
    assert "only if all of them start" in ask(fleet, "overload")["warnings"][0]


def test_an_impossible_load_is_not_bridged_by_an_older_one(fleet):
    unit(fleet)
    readings(fleet, ago_h=1)
    upload(fleet, "readings", "time,load_mva", f"{days_ago(0)},400", asset="T1")
    assert "10 times the rating" in refusal(fleet, "overload")
    assert points(fleet)["hot_spot_c"]["quality"] == "bad"


def test_a_hot_spot_under_the_top_oil_is_not_passed_on(fleet):
    unit(fleet)
    series = readings(fleet, top_oil_excess_k=0, hot_spot_c=21)
    point = points(fleet)["hot_spot_c"]
    assert (point["quality"], point["number"] > series["top_oil_c"][-1]) == ("uncertain", True)


def test_an_earlier_day_stands_in_for_one_without_readings(fleet):
    unit(fleet)
    series = readings(fleet, hours=72, ago_h=48)
    readings(fleet, hours=1)
    day_c = thermal.simulate(series=series, transformer=HEAT_RUN).hot_spot_c[-96:]
    found_c = ask(fleet, "forecast")["temperature_c"]
    assert min(found_c) == pytest.approx(min(day_c), abs=1)


@pytest.mark.parametrize("excess_k", [0, 15])
def test_without_a_fit_tomorrow_repeats_today_as_hot_as_it_was_measured(fleet, excess_k):
    unit(fleet)
    series = readings(fleet, hours=72, top_oil_excess_k=excess_k)
    today_c = thermal.simulate(series=series | {"top_oil_c": None}, transformer=HEAT_RUN).hot_spot_c[-93::4]
    found = ask(fleet, "forecast")
    assert found["temperature_c"] == pytest.approx(today_c + excess_k, abs=0.1)
    assert datetime.fromisoformat(found["time"][0]) - datetime.fromisoformat(found["as_of"]) == timedelta(
        hours=1
    )
    assert "the last day repeats" in " ".join(found["warnings"])


def test_registers_give_vector_group_and_impedance(fleet):
    report = upload(
        fleet,
        "register",
        "equipnum;Vector Group;pct_impedance_hx;Frequency;Bushing rating (A)",
        "T1;Dyn1;8,5 %;60 Hz;400",
        "T2;;0;;",
        "T3;YNd11;0,12;;",
    )
    names = ("vector_group", "impedance_percent", "frequency_hz", "bushing_rating_a")
    plates = [[get(fleet, f"assets/T{n}")["nameplate"][name] for name in names] for n in (1, 2, 3)]
    assert plates == [["Dyn1", 8.5, 60, 400], [None] * 4, ["YNd11", None, None, None]]
    assert "0,12" in json.dumps(report["warnings"])


def test_closing_uses_the_last_opening_only_while_it_is_the_last_thing_that_happened(fleet):
    unit(fleet)
    expected = fleet.models(INRUSH).get().recommend(AdviceRequest(transformer=PLATE, residual_flux_pu=FLUXES))
    assert ask(fleet, "closing", residual_flux_pu=FLUXES)["closing_angle_deg"] == expected.closing_angle_deg
    event(fleet, 9, residual_flux_pu=FLUXES)
    found = ask(fleet, "closing")
    assert (found["closing_angle_deg"], found["residual_flux_pu"]) == (expected.closing_angle_deg, FLUXES)
    assert ask(fleet, "closing", residual_flux_pu=None)["opened_at"] is None
    tested = f"T1,{days_ago(9)[:10]},winding_resistance_mohm,HV,A,410"
    sheet = upload(fleet, "tests", "asset,date,test,part,phase,value", tested)
    assert ask(fleet, "closing")["residual_flux_pu"] is None
    call(fleet, "DELETE", f"imports/{sheet['import_id']}")
    assert ask(fleet, "closing")["residual_flux_pu"] == FLUXES
    work(fleet, "inspected", 8)
    assert "work or a DC test" in ask(fleet, "closing")["notes"][0]
    untested = {"measurement": {"dc_test_since_opening": False}}
    assert ask(fleet, "closing", **untested)["residual_flux_pu"] == FLUXES
    readings(fleet, hours=1)
    assert "energised since" in ask(fleet, "closing", **untested)["notes"][0]


def test_a_reclosure_within_the_hour_shows_in_the_load_but_a_lingering_mean_does_not(fleet):
    unit(fleet)
    event(fleet, 50 / 1440, residual_flux_pu=FLUXES)
    upload(fleet, "readings", "time,load_pu", f"{days_ago(20 / 1440)},0.3", asset="T1")
    assert ask(fleet, "closing")["residual_flux_pu"] == FLUXES
    upload(fleet, "readings", "time,load_pu", f"{days_ago(5 / 1440)},0.6", asset="T1")
    assert "energised since" in ask(fleet, "closing")["notes"][0]


def test_an_opening_that_is_dated_in_the_future_gives_no_fluxes(fleet):
    unit(fleet)
    event(fleet, -0.2, residual_flux_pu=FLUXES)
    found = ask(fleet, "closing")
    assert (found["residual_flux_pu"], "in the future" in found["notes"][0]) == (None, True)


def test_a_recorded_opening_gives_the_inrush_routes_advice(fleet):
    unit(fleet)
    record = EXAMPLES / "inrush_opening_simulated.cff"
    call(fleet, "POST", "openings", params={"asset": "T1", "time": days_ago(1)}, content=record.read_bytes())
    installation = Installation(transformer=PLATE)
    expected = advise_from(inrush.remanence(record), installation, fleet.models(INRUSH).get())
    found = ask(fleet, "closing")
    assert found["residual_flux_pu"] == expected.advice.residual_flux_pu
    assert found["closing_angle_deg"] == expected.advice.closing_angle_deg


def test_stored_closings_calibrate_the_core(fleet):
    unit(fleet, fault_level_mva=3000)
    true = PLATE | {"fault_level_mva": 3000, "knee_flux_pu": 1.08, "air_core_x_pu": 0.17}
    seen = [(FLUXES, 20), ([-0.3, 0.5, -0.2], 300), ([0.1, 0.2, -0.3], 95), ([0.7, -0.1, -0.6], 215)]
    for n, (fluxes, angle) in enumerate(seen):
        peak = inrush.simulate(transformer=true, residual_flux_pu=fluxes, closing_angle_deg=angle)
        event(fleet, 41 - 10 * n, residual_flux_pu=fluxes, flux_error_pu=0.01)
        event(fleet, 40 - 10 * n, peak_current_pu=peak.peak_current_pu, closing_angle_deg=angle)
    found = ask(fleet, "closing")
    assert found["unit"]["circuit"]["knee_flux_pu"] == pytest.approx(1.08, abs=0.03)
    assert found["calibration"]["air_core_x_pu"]["value"] == pytest.approx(0.17, abs=0.015)
    assert found["residual_flux_pu"] is None


def test_commands_answer_as_the_routes_do(fleet, tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(app, [*map(str, arguments), "--data-dir", str(fleet.settings.data_dir)])
        assert done.exit_code == 0, repr(done.exception)
        return done.stdout

    unit(fleet)
    readings(fleet, ago_h=2)
    found = ask(fleet, "overload", durations_h=[2])
    assert json.loads(run("overload", "T1", "--hours", 2, "--json"))["permissible"] == found["permissible"]
    assert f"{found['permissible'][0]['load_mva']:.2f}" in run("overload", "T1", "--load-pu", 1.3)
    assert "hot_spot_c" in run("forecast", "T1")
    assert "permissible_load_mva" in run("points", "T1")
    (tmp_path / "opening.json").write_text(json.dumps({"residual_flux_pu": FLUXES}))
    run("opening", "T1", tmp_path / "opening.json", "--time", days_ago(0.01))
    assert "The fluxes are those of the opening" in run("closing", "T1")
