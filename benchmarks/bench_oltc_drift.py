"""Warnings of drift on simulated run times, in weather that changes them by 0.1 to 0.4 % a kelvin.

A unit is recorded every three days for two years, and judged each month. Its tolerance is 5 %.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
from scipy import signal

from benchmarks.measuring import print_table
from trafolens.oltc.condition.drift import Observation, follow_drift
from trafolens.oltc.results import Measure

UNITS, USUAL_S, TOLERANCE_S = 100, 5.0, 0.25
DAYS = np.arange(0, 730, 3)
START = datetime(2024, 1, 1, tzinfo=UTC)


def history(rng, crossing_day, weather):
    """Return observations whose trend, if any, takes 300 days or more to reach the tolerance on this day."""
    spells_c = signal.lfilter([2.5], [1, -0.7], rng.standard_normal(len(DAYS)))
    temperatures_c = 12 + 11 * np.sin(2 * np.pi * (DAYS / 365 + rng.random())) + spells_c
    values_s = USUAL_S * (1 - rng.uniform(0.001, 0.004) * (temperatures_c - temperatures_c[:5].mean()))
    values_s += USUAL_S * rng.uniform(0.003, 0.015) * rng.standard_normal(len(DAYS))
    if crossing_day:
        onset = rng.uniform(0, crossing_day - 300)
        values_s += TOLERANCE_S * np.maximum(DAYS - onset, 0) / (crossing_day - onset)
    if weather == "Air":
        # The air shares the oil's seasons, but only half of its spells, and has days of its own.
        temperatures_c = temperatures_c - spells_c / 2 + rng.normal(0, 4, len(DAYS))
    read_c = temperatures_c + rng.normal(0, 1.5, len(DAYS))
    return [
        Observation(
            START + timedelta(days=int(day)),
            None,
            [Measure(name="run time", unit="s", value=value, usual=USUAL_S, spread=0, tolerance=TOLERANCE_S)],
            None if weather == "Season" else temperature_c,
        )
        for day, value, temperature_c in zip(DAYS, values_s, read_c, strict=True)
    ]


def first_warning_day(observations):
    for count in range(20, len(DAYS), 10):
        if any(drift.warns for drift in follow_drift(observations[:count])):
            return DAYS[count - 1]
    return np.inf


def main(seed=100, units=UNITS):
    rows = []
    for weather in ("Oil", "Air", "Season"):
        rng = np.random.default_rng(seed)
        steady = np.array([first_warning_day(history(rng, 0, weather)) for _ in range(units)])
        crossings = rng.uniform(400, 700, units)
        ahead = np.array([day - first_warning_day(history(rng, day, weather)) for day in crossings])
        rows.append([weather, np.isfinite(steady).sum(), (ahead > 0).sum(), f"{np.median(ahead):.0f}"])
    headings = ["Weather from", "Steady units warned", "Drifting units warned in time", "Median days ahead"]
    print_table(headings, rows, f"{units} simulated units each")


if __name__ == "__main__":
    main()
