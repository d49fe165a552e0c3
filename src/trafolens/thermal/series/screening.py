"""Readings that cannot be true: out of range, dropped out or frozen."""

import numpy as np
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.records.quantities import SIGNALS
from trafolens.thermal.physics.blocks import blockwise
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.windings import LOAD_COLUMNS
from trafolens.thermal.series.quality import SeriesIssue, issue_at, runs, within

Flags = NDArray[np.bool_]

MEASURED = ("top_oil_c", "hot_spot_c")
LOADS = ("load_pu", *LOAD_COLUMNS.values())
# These rightly stand still, or at 0, for any length of time.
POSITIONS = ("cooling_stage", "tap_position")
POSSIBLE = {
    name: ((quantity := SIGNALS["load_pu" if name in LOADS else name]).least, quantity.most)
    for name in (*LOADS, "ambient_c", *MEASURED, *POSITIONS)
}
_UNITS = {
    **dict.fromkeys(LOADS, "Give it in per unit, or set load_unit to percent, kVA or MVA."),
    "tap_position": "Give the tap's number.",
    "cooling_stage": "Number the stages from 0, the lowest.",
}
# A coarse gauge on a lightly loaded unit truly stands still for over a day.
_FROZEN_S = 48 * 3600
_DROPOUT_K = 10
_DIP_K = 20


def without_impossible(name: str, time_s: Array, values: Array, issues: list[SeriesIssue]) -> Array:
    """Blank readings that are out of range, and refuse a column that is plainly in another unit."""
    low, high = POSSIBLE[name]
    if low <= np.fmin.reduce(values) and np.fmax.reduce(values) <= high:
        return values
    wrong = (values < low) | (values > high)
    share = wrong.sum() / max(np.count_nonzero(~np.isnan(values)), 1)
    # A historian's error codes take few values, however long the outage.
    distinct = len(np.unique(values[wrong]))
    if share == 1 or (share > 0.5 and distinct > 1) or (share > 0.05 and distinct > 10):
        raise InputError(
            f"{share:.0%} of the readings, such as {values[wrong][0]:g}, lie outside {low:g} to {high:g}. "
            + _UNITS.get(name, "Give temperatures in °C."),
            f"series.{name}",
        )
    issues += issue_at("impossible", name, time_s[wrong], f"Outside {low:g} to {high:g}; taken as missing.")
    return np.where(wrong, np.nan, values)


def dropouts(time_s: Array, temperature_c: Array) -> Flags:
    """Flag a temperature's sudden visits to exactly 0, and single readings far below both neighbours."""
    last = len(time_s) - 1
    starts, stops = runs(temperature_c == 0)
    before, after = np.maximum(starts - 1, 0), np.minimum(stops, last)
    sudden = (temperature_c[before] > _DROPOUT_K) & (time_s[starts] - time_s[before] <= 3600)
    sudden |= (temperature_c[after] > _DROPOUT_K) & (time_s[after] - time_s[stops - 1] <= 3600)
    flags = within(len(time_s), starts[sudden], stops[sudden])
    falls = blockwise(lambda a, b: b - a < -_DIP_K, temperature_c[:-2], temperature_c[1:-1], dtype=bool)
    dips = np.flatnonzero(falls) + 1
    back = (temperature_c[dips + 1] - temperature_c[dips] > _DIP_K) & (
        time_s[dips + 1] - time_s[dips - 1] <= 1800
    )
    flags[dips[back]] = True
    return flags


def is_constant(values: Array) -> bool:
    """Tell whether a column holds no two different readings."""
    return not np.fmin.reduce(values) < np.fmax.reduce(values)


def frozen(time_s: Array, values: Array, may_be_constant: bool) -> Flags:
    """Flag readings that repeat for days. A column that may be constant must vary elsewhere to be flagged."""
    starts, stops = runs(values[1:] == values[:-1])
    stuck = (time_s[stops] - time_s[starts] >= _FROZEN_S) & (stops - starts >= 6)
    if stuck.any() and may_be_constant and is_constant(values):
        stuck[:] = False
    return within(len(time_s), starts[stuck] + 1, stops[stuck] + 1)
