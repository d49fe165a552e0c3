"""Three windings, and losses that vary with the tap."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.support.places import EXAMPLES
from tests.thermal.peer import peer_three_windings
from tests.thermal.simulated import UNIT
from trafolens import InputError, thermal
from trafolens.schema import parse_json
from trafolens.thermal.model.fitted import FittedPhysics
from trafolens.thermal.model.kind import ThermalParams
from trafolens.thermal.series.cleaning import clean_series

HEAT_RUN = EXAMPLES / "thermal_three_windings.json"
THREE = json.loads(HEAT_RUN.read_text())
# By hand, from its pairs: at their own ratings the windings lose 187.5, 120 and 64.125 kW.
OWN_LOSS_KW = {"hv": 187.5, "mv": 120, "lv": 64.125}
LOADS = {"load_hv_pu": 0.9, "load_mv_pu": 0.7, "load_lv_pu": 1.2}
TAPPED = UNIT | {
    "tap_losses": [
        {"tap_position": 19, "load_loss_pu": 0.9},
        {"tap_position": 1, "load_loss_pu": 1.2},
        {"tap_position": 10, "load_loss_pu": 1},
    ]
}
HOURS = ["2025-07-01T12:00Z", "2025-07-01T13:00Z"]


def settled(unit, **columns):
    return thermal.simulate(time=HOURS, transformer=unit, **{"ambient_c": 20} | columns)


def oil_c(loads_pu):
    loss_kw = 50 + sum(loss * pu**2 for loss, pu in zip(OWN_LOSS_KW.values(), loads_pu, strict=True))
    return 20 + 52 * (loss_kw / 421) ** 0.8


@pytest.mark.parametrize("measured", [False, True])
def test_three_windings_agree_with_the_peer(measured):
    random = np.random.default_rng(0)
    time_s = 1.7e9 + 60 * random.integers(1, 40, 150).cumsum()
    loads_pu = dict(zip(LOADS, random.uniform(0, 1.4, (3, 150)), strict=True))
    ambient_c, top_oil_c = random.uniform(15, 20, 150), random.uniform(55, 60, 150) if measured else None
    peer_oil_c, peer_c, peer_h = peer_three_windings(THREE, time_s, loads_pu, ambient_c, top_oil_c)
    ours = thermal.simulate(
        time=time_s,
        ambient_c=ambient_c,
        top_oil_c=top_oil_c,
        transformer=THREE,
        start={"top_oil_c": ambient_c[0]},
        **loads_pu,
    )
    np.testing.assert_allclose(ours.top_oil_c, peer_oil_c, atol=1e-9, rtol=0)
    for name in OWN_LOSS_KW:
        np.testing.assert_allclose(getattr(ours, f"hot_spot_{name}_c"), peer_c[name], atol=1e-9, rtol=0)
    np.testing.assert_allclose(ours.hot_spot_c, np.max([*peer_c.values()], axis=0), atol=1e-9, rtol=0)
    assert ours.winding_loss_of_life_h == pytest.approx(peer_h)
    assert max(peer_h.values()) < ours.loss_of_life_h < sum(peer_h.values())


def test_with_its_third_winding_idle_a_unit_is_the_pair_that_was_tested():
    pair = UNIT | {"loss_ratio": 240 / 50, "top_oil_rise_k": 52 * (290 / 421) ** 0.8}
    three = settled(THREE, load_hv_pu=0.88, load_mv_pu=1.1, load_lv_pu=0)
    assert three.hot_spot_c == pytest.approx(settled(pair, load_pu=1.1).hot_spot_c)


def test_a_stage_scales_every_winding():
    fans_off = {"cooling": "ONAN", "rating_pu": 0.6, "top_oil_rise_k": 50, "hot_spot_gradient_k": 13}
    run = settled(THREE | {"cooling_stages": [fans_off]}, cooling_stage=0, **dict.fromkeys(LOADS, 0.6))
    assert run.top_oil_c[1] == pytest.approx(70, abs=0.1)
    assert [run.hot_spot_hv_c[1], run.hot_spot_lv_c[1]] == pytest.approx(
        run.top_oil_c[1] + np.array([12, 10])
    )


@pytest.mark.parametrize(
    "table",
    [
        "time,ambient,HV load (%),Load MV (MVA),Carga LV [kVA],Load,Load HV (MW)\n"
        + "".join(f"{hour},20,90,-56,36000,7,3\n" for hour in HOURS),
        "time,tag,value\n"
        + "".join(f"{hour},{tag},{v}\n" for hour in HOURS for tag, v in (LOADS | {"ambient_c": 20}).items()),
    ],
)
def test_a_table_gives_each_windings_load_in_its_own_unit(client, table):
    settings = json.dumps({"transformer": THREE})
    answer = client.post("/v1/thermal/simulate", params={"settings": settings}, content=table).json()
    assert answer["hot_spot_c"][-1] == pytest.approx(oil_c([0.9, 0.7, 1.2]) + 20 * 1.2**1.3)


def test_a_two_winding_unit_names_the_columns_that_it_leaves(client):
    table = "time,ambient,load,Load HV (MVA),tap position\n" + "".join(f"{h},20,1,9,x\n" for h in HOURS)
    settings = json.dumps({"transformer": UNIT})
    answer = client.post("/v1/thermal/simulate", params={"settings": settings}, content=table).json()
    assert (answer["hot_spot_c"], answer["ignored_columns"]) == ([98, 98], ["Load HV (MVA)", "tap position"])


def test_a_gap_in_one_winding_is_a_gap():
    hours = pd.date_range("2025-07-01", periods=30, freq="h")
    frame = pd.DataFrame(LOADS | {"ambient_c": 20}, index=hours)
    frame.loc[hours[10:20], "load_lv_pu"] = np.nan
    assert "long_gap" in {i.kind for i in thermal.simulate(frame, transformer=THREE).quality.issues}


def test_overload_keeps_the_windings_shares_and_watches_the_hottest():
    series = {"time": HOURS, "ambient_c": [20, 20]} | {name: [pu / 2] * 2 for name, pu in LOADS.items()}
    headroom = thermal.overload(transformer=THREE, series=series, ambient_c=30, durations_h=[168])
    assert dict(headroom.load_pattern) == {"hv": 0.75, "mv": 0.583, "lv": 1}

    def upper_c(load_pu):
        rise_k = oil_c(load_pu * np.array([0.75, 0.583, 1])) - 20 + 20 * load_pu**1.3
        return 30 + 12 + 1.1 * rise_k

    load_pu = headroom.permissible[0].load_pu
    assert upper_c(load_pu) <= 120 < upper_c(load_pu + 0.01)
    assert headroom.permissible[0].winding_loads_mva["hv"] == pytest.approx(75 * load_pu)
    pattern = {"hv": 1.5, "mv": 1.166, "lv": 2}
    alike = thermal.overload(
        transformer=THREE, preload_pu=0.6, ambient_c=30, load_pattern=pattern, durations_h=[168]
    )
    assert alike.permissible[0].load_pu == load_pu


def test_forecast_cooling_and_life_take_three_windings():
    hours = pd.date_range("2025-07-01", periods=40, freq="h")
    frame = pd.DataFrame(LOADS | {"ambient_c": 20}, index=hours)
    hot_spot_c = oil_c([0.9, 0.7, 1.2]) + 20 * 1.2**1.3
    ahead = thermal.forecast(frame[:30], future=frame[30:], horizon_h=6, transformer=THREE)
    assert ahead.temperature_c == pytest.approx([hot_spot_c] * 6, abs=0.01)
    assert thermal.cooling(frame.assign(top_oil_c=110), transformer=THREE).status == "alarm"
    case = {"in_service": "2000-01-01", "as_of": "2025-08-01", "history_from": "nameplate"}
    told = thermal.remaining_life(frame[["ambient_c"]].assign(hot_spot_c=hot_spot_c), **case)
    assert thermal.remaining_life(frame, transformer=THREE, **case).remaining_years == told.remaining_years


@pytest.mark.parametrize(
    ("tap", "loss_pu", "gradient_pu"),
    [(10, 1, 1), (1, 1.2, 1.2), (4, 1.2 - 0.2 / 3, 1.2 - 0.2 / 3), (19, 0.9, 1)],
)
def test_a_tap_changes_the_load_losses_alone(tap, loss_pu, gradient_pu):
    run = settled(TAPPED, load_pu=0.8, tap_position=tap)
    assert run.top_oil_c[1] == pytest.approx(20 + 52 * ((1 + 6 * loss_pu * 0.64) / 7) ** 0.8)
    assert run.hot_spot_c[1] - run.top_oil_c[1] == pytest.approx(26 * gradient_pu * 0.8**1.3)
    assert not any("hottest tap" in warning for warning in run.warnings)


def test_a_tap_holds_until_the_next_and_an_unknown_one_is_the_hottest():
    assert settled(TAPPED, load_pu=1, tap_position=[10, None]).hot_spot_c == pytest.approx([98, 98])
    unknown = settled(TAPPED, load_pu=1)
    assert unknown.hot_spot_c == pytest.approx(settled(TAPPED, load_pu=1, tap_position=1).hot_spot_c)
    assert any("hottest tap" in warning for warning in unknown.warnings)


@pytest.mark.filterwarnings("ignore:Columns not read")
def test_overload_counts_on_no_tap_but_the_one_named():
    series = {"time": HOURS, "ambient_c": [20, 20], "load_pu": [0.5, 0.5], "tap_position": [10, 10]}
    usual, hottest, named, plain = (
        thermal.overload(transformer=unit, series=series, durations_h=[4], tap_position=tap)
        for unit, tap in ((TAPPED, None), (TAPPED, 1), (TAPPED, 10), (UNIT, None))
    )
    assert usual.permissible == hottest.permissible
    assert usual.permissible[0].load_pu < named.permissible[0].load_pu == plain.permissible[0].load_pu


def test_taps_hold_for_three_windings_and_for_fitted_physics():
    run = settled(THREE | {"tap_losses": TAPPED["tap_losses"]}, tap_position=1, **LOADS)
    assert run.top_oil_c[1] == pytest.approx(oil_c(1.2**0.5 * np.array([0.9, 0.7, 1.2])))
    rest = {"target": "top_oil_c", "offset_k": 0, "fixed_ambient_c": 20, "gradient_fitted": False}
    physics = FittedPhysics(nameplate=TAPPED, unit=TAPPED, **rest)
    top_oil_c = physics.run(clean_series([0], load_pu=[1], tap_position=[19])).top_oil_c
    assert top_oil_c == pytest.approx([20 + 52 * (6.4 / 7) ** 0.8])


@pytest.mark.parametrize(
    ("unit", "columns", "field"),
    [
        (THREE, {"load_pu": 1}, "series.load_pu"),
        (THREE, {"load_hv_pu": 1, "load_mv_pu": 1}, "series.load_lv_pu"),
        (THREE, LOADS | {"load_unit": "MW", "power_factor": 0.9}, "load_unit"),
        (THREE | {"loss_ratio": 6}, LOADS, "transformer.loss_ratio"),
        (THREE | {"heat_run_loss_kw": 40}, LOADS, "transformer"),
        (THREE | {"load_loss_hv_lv_kw": 900}, LOADS, "transformer"),
        (THREE | {"no_load_loss_kw": True}, LOADS, "transformer.no_load_loss_kw"),
        (THREE | {"windings": {"hv": THREE["windings"]["hv"]}}, LOADS, "transformer.windings.mv"),
        (UNIT, LOADS, "series.load_hv_pu"),
        (TAPPED, {"load_pu": 1, "tap_position": -3}, "series.tap_position"),
        (UNIT | {"tap_losses": TAPPED["tap_losses"][:1]}, {"load_pu": 1}, "transformer.tap_losses"),
    ],
)
def test_what_does_not_fit_the_unit_is_refused(client, unit, columns, field):
    options = {name: columns[name] for name in ("load_unit", "power_factor") if name in columns}
    series = {name: [v] * 2 for name, v in (columns | {"ambient_c": 20}).items() if name not in options}
    body = {"transformer": unit, "series": series | {"time": HOURS}} | options
    assert client.post("/v1/thermal/simulate", json=body).json()["field"] == field


def test_a_three_winding_unit_is_not_fitted():
    with pytest.raises(InputError, match="cannot be fitted"):
        parse_json(ThermalParams, {"transformer": THREE})
    assert len(parse_json(ThermalParams, {"transformer": TAPPED}).transformer.tap_losses) == 3


def test_the_commands_take_three_windings(tmp_path, capsys):
    from trafolens_services.cli.thermal import app

    pd.DataFrame(LOADS | {"ambient_c": 20, "time": HOURS}).to_csv(table := tmp_path / "in.csv", index=False)
    unit = ["--transformer", str(HEAT_RUN)]
    app(["simulate", str(table), *unit, "-o", str(tmp_path / "out.csv")], standalone_mode=False)
    hot_spot_c = oil_c([0.9, 0.7, 1.2]) + 24 * 0.9**1.3
    assert f"{hot_spot_c:.1f}" in capsys.readouterr().out
    assert pd.read_csv(tmp_path / "out.csv").hot_spot_hv_c[0] == pytest.approx(hot_spot_c, abs=0.006)
    state = ["--preload-pu", "0.5", "--ambient-c", "20", "--hours", "1"]
    with pytest.raises(InputError, match="load_pattern"):
        app(["overload", *unit, *state], standalone_mode=False)
    app(["overload", *unit, *state, "--load-pattern", "1", "0.9", "0.3"], standalone_mode=False)
    assert "HV 1.00, MV 0.90, LV 0.30" in capsys.readouterr().out


@pytest.mark.parametrize(
    "slip",
    [
        {"heat_run_loss_kw": 421_000},
        {"heat_run_loss_kw": 60},
        {"load_loss_hv_mv_kw": 0.24, "load_loss_hv_lv_kw": 0.081, "load_loss_mv_lv_kw": 0.081},
    ],
)
def test_losses_in_another_unit_are_refused(slip):
    with pytest.raises(InputError, match="Give all losses in kW"):
        settled(THREE | slip, **LOADS)


# Of 100, 80 and 30 MVA: 100 against 72 + 15 is a tap's difference, and 100 against 0 + 15 is a dead meter.
@pytest.mark.parametrize(
    ("loads_pu", "warns"),
    [((1, 0.9, 0.5), False), ((-1, 0.9, -0.5), False), ((0.03, 0, 0), False), ((1, 0, 0.5), True)],
)
def test_loads_that_cannot_balance_are_warned_of(loads_pu, warns):
    pattern = dict(zip(OWN_LOSS_KW, np.abs(loads_pu).tolist(), strict=True))
    answers = [settled(THREE, **dict(zip(LOADS, loads_pu, strict=True)))]
    if max(pattern.values()) == 1:
        answers.append(
            thermal.overload(transformer=THREE, preload_pu=0.7, ambient_c=20, load_pattern=pattern)
        )
    for answer in answers:
        assert any("other two together" in warning for warning in answer.warnings) == warns


def test_a_pattern_that_cannot_balance_is_warned_of_after_a_series_that_does():
    series = pd.DataFrame({"time": HOURS, "ambient_c": 20} | LOADS)
    answer = thermal.overload(series, transformer=THREE, load_pattern={"hv": 1, "mv": 0, "lv": 0})
    assert sum("other two together" in warning for warning in answer.warnings) == 1
