"""A unit fitted by a real job, on simulated readings, as its routes serve it."""

import numpy as np
import pytest

from tests.support.apps import train
from tests.thermal.simulated import UNIT, as_columns, as_csv, readings, true_temperatures
from trafolens.registry.folder import Registry

PARAMS = {"transformer": UNIT, "horizon_h": 24}
SEEN, UNSEEN = readings(50), readings(40, seed=1, start="2024-04-20")
OIL = SEEN[:480].drop(columns="ambient_c").rename(columns={"hot_spot_c": "top_oil_c"})
OIL["top_oil_c"] -= 27 * OIL.load_pu**1.4


@pytest.fixture(scope="module")
def job(client):
    return train(client, "thermal", "T1", as_csv(SEEN), **PARAMS)


@pytest.fixture
def ask(client, job):
    def post(route, table=None, model="T1", **request):
        series = {} if table is None else {"series": as_columns(table)}
        response = client.post(f"/v1/thermal/{route}", params={"model": model}, json=series | request)
        assert response.status_code == 200, response.text
        return response.json()

    return post


def test_the_residual_beats_the_fit_which_beats_the_heat_run(job, ask):
    assert job["promoted"], job
    answer = ask("simulate", UNSEEN.drop(columns="hot_spot_c"), transformer=UNIT)
    learned_k, physics_k = (
        np.abs(answer[name] - UNSEEN.hot_spot_c).mean() for name in ("hot_spot_c", "physics_hot_spot_c")
    )
    assert learned_k < 0.7 * physics_k < 0.5 * job["metrics"]["held_out_nameplate_mae_k"]
    assert answer["model"] == job["model"]


def test_measurements_adapt_the_interval_and_leave_the_estimate(ask):
    noisy = UNSEEN.assign(hot_spot_c=UNSEEN.hot_spot_c + np.random.default_rng(0).normal(0, 2, len(UNSEEN)))
    blind, told = ask("simulate", noisy.drop(columns="hot_spot_c")), ask("simulate", noisy)
    covered = [
        noisy.hot_spot_c.between(a["hot_spot_lower_c"], a["hot_spot_upper_c"])[240:].mean()
        for a in (blind, told)
    ]
    assert covered[0] < 0.8 < 0.87 < covered[1] < 0.93
    assert told["hot_spot_c"] == blind["hot_spot_c"]


def test_far_beyond_its_loads_it_is_the_physics_with_an_interval_that_holds(ask):
    heavy = UNSEEN[:240].drop(columns="hot_spot_c").assign(load_pu=UNSEEN.load_pu + 0.8)
    answer, true_c = (
        ask("simulate", heavy),
        true_temperatures(heavy.load_pu.to_numpy(), heavy.ambient_c, 0, 0)[1],
    )
    np.testing.assert_allclose(answer["hot_spot_c"], answer["physics_hot_spot_c"], atol=0.01)
    assert ((answer["hot_spot_lower_c"] < true_c) & (true_c < answer["hot_spot_upper_c"])).all()
    assert any("outside the range" in warning for warning in answer["warnings"])


def test_known_inputs_sharpen_a_forecast(ask):
    errors_k = {"none": [], "both": []}
    for now in range(600, 900, 50):
        past, future = UNSEEN[:now], UNSEEN[now : now + 24]
        given = {"none": {}, "both": {"future": as_columns(future.drop(columns="hot_spot_c"))}}
        for name, errors in errors_k.items():
            answer = ask("forecast", past, **given[name])
            errors.append(np.abs(answer["temperature_c"] - future.hot_spot_c).mean())
    assert answer["time"][0] == future.time.iloc[0].replace("Z", ":00Z")
    assert np.mean(errors_k["both"]) < 0.8 < np.mean(errors_k["none"]) < 4


@pytest.mark.parametrize("column", ["load_pu", "ambient_c"])
def test_either_forecast_alone_moves_the_answer(ask, column):
    future = UNSEEN[600:624][["time", column]]
    usual, more = (
        ask("forecast", UNSEEN[:600], future=as_columns(future.assign(**{column: future[column] * k})))
        for k in (1, 1.3)
    )
    assert np.mean(more["temperature_c"]) > np.mean(usual["temperature_c"]) + 2


def test_failed_fans_raise_the_alarm_and_cut_the_headroom(ask):
    failing = readings(40, seed=1, start="2024-04-20", fans_fail_on_day=38)
    assert ask("cooling", UNSEEN)["episodes"] == []
    check = ask("cooling", failing)
    assert check["status"] == "alarm"
    assert check["episodes"][0]["raised_at"] < "2024-05-28T12"
    healthy, failed = (
        ask("overload", table, durations_h=[8])["permissible"][0] for table in (UNSEEN, failing)
    )
    assert failed["load_pu"] < healthy["load_pu"] - 0.08
    assert healthy["beyond_fitted_range"]


def test_the_permissible_load_is_safe_for_the_true_unit(ask):
    [row] = ask("overload", preload_pu=0.6, ambient_c=30, durations_h=[48])["permissible"]
    oil_c, hot_spot_c = true_temperatures(np.array([row["load_pu"]]), 30, sun=0.6, cooling_loss=0)
    assert oil_c[0] < 105
    assert 95 < hot_spot_c[0] < 120


def test_a_sudden_heavy_load_is_never_taken_lighter_than_by_the_heat_run(client, ask):
    series = {"time": [0, 1800, 3600], "load_pu": [0.5, 1.4, 1.4], "ambient_c": [20] * 3}
    heat_run = client.post("/v1/thermal/simulate", json={"transformer": UNIT, "series": series}).json()
    assert (np.array(ask("simulate", series=series)["hot_spot_upper_c"]) > heat_run["hot_spot_c"]).all()


def train_on_oil(client):
    return train(client, "thermal", "oil", as_csv(OIL), transformer=UNIT, horizon_h=4)


@pytest.fixture(scope="module")
def oil_job(client):
    return train_on_oil(client)


def test_a_new_version_is_compared_on_days_that_neither_has_seen(client, oil_job):
    again = train_on_oil(client)
    assert not again["promoted"]
    assert "Only 0 cases" in again["reason"]
    registry = Registry(client.settings.registry_dir)
    first, second = (
        registry.read("thermal", "oil", one["model"]["version"]).files for one in (oil_job, again)
    )
    assert first == second


def test_oil_temperature_and_load_alone_will_do(oil_job, ask):
    metrics = oil_job["metrics"]
    assert metrics["held_out_1h_mae_k"] < 0.5 * metrics["held_out_1h_persistence_mae_k"]
    assert ask("forecast", OIL, model="oil", horizon_h=4)["column"] == "top_oil_c"
    np.testing.assert_allclose(ask("simulate", OIL, model="oil")["hot_spot_c"], SEEN.hot_spot_c[:480], atol=4)


def test_too_little_data_fails_in_words(client):
    failed = train(client, "thermal", "short", as_csv(SEEN[:48]), **PARAMS)
    assert "Training needs 120" in failed["error"]
