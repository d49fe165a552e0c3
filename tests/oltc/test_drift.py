"""Slow drift, told from the weather, on simulated histories whose trend is known."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from trafolens import InputError, oltc
from trafolens.oltc.results import Condition, Measure, Operation

START = datetime(2025, 7, 1, tzinfo=UTC)


def history(days, per_year_s, per_kelvin_s=-0.01):
    """Return a run time of 5 ± 0.25 s, every four days from midsummer on."""
    rng, day = np.random.default_rng(0), np.arange(0, days, 4)
    temperatures_c = 12 + 11 * np.cos(2 * np.pi * day / 365) + rng.normal(0, 3, len(day))
    values_s = (
        5 + per_year_s * day / 365 + per_kelvin_s * (temperatures_c - 23) + rng.normal(0, 0.02, len(day))
    )
    measures = [
        Measure(name="run time", unit="s", value=v, usual=5, spread=0.02, tolerance=0.25) for v in values_s
    ]
    operations = [
        Operation(
            start_s=0, end_s=6, events=[], condition=Condition(verdict="normal", findings=[], measures=[one])
        )
        for one in measures
    ]
    return operations, [START + timedelta(days=int(one)) for one in day], temperatures_c.tolist()


def test_a_drift_is_measured_apart_from_the_weather_and_warns_before_the_tolerance():
    [found] = oltc.drift(*history(365, 0.2))
    assert (found.per_year, found.per_kelvin) == (
        pytest.approx(0.2, abs=0.03),
        pytest.approx(-0.01, abs=0.002),
    )
    assert found.warns
    assert abs(found.crosses_at - (START + timedelta(days=365 * 0.25 / 0.2))) < timedelta(days=60)
    assert "reaches its tolerance around" in found.message


@pytest.mark.parametrize("days", [90, 180, 400])
@pytest.mark.parametrize("knows_temperature", [True, False])
def test_winter_is_no_drift(days, knows_temperature):
    operations, times, temperatures_c = history(days, 0)
    [found] = oltc.drift(operations, times, temperatures_c if knows_temperature else None)
    assert (found.warns, found.weather) == (False, "temperature" if knows_temperature else "season")


@pytest.mark.parametrize("days", [120, 150, 180])
def test_winter_is_no_drift_by_an_air_temperature_whose_days_the_oil_does_not_follow(days):
    operations, times, oil_c = history(days, 0)
    air_c = oil_c + np.random.default_rng(1).normal(0, 8, len(oil_c))
    assert [found.warns for found in oltc.drift(operations, times, air_c.tolist())] == [False]


def test_a_far_tolerance_does_not_warn_and_a_short_history_says_nothing():
    [found] = oltc.drift(*history(730, 0.065))
    assert (found.warns, found.crosses_at is None) == (False, False)
    assert oltc.drift(*history(30, 2)) == []


def test_each_operation_needs_its_time():
    operations, times, _ = history(60, 0)
    with pytest.raises(InputError, match="one for each of the 15 operations"):
        oltc.drift(operations, times[1:])
