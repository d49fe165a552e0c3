"""The verdict on an online monitor's gases.

The standard's rises and rates were made for a sample every few months, and a monitor's noise breaks them
daily. Here each gas is reduced to daily medians, which removes spikes and the day's swing with temperature.
A rise must then outgrow the monitor's own noise and go on after its largest step, which a recalibration
does not, unless it is too large to be one.
"""

from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from trafolens.dga.standards.fluids import Norm
from trafolens.dga.standards.measurement import RELATIVE_ERROR
from trafolens.dga.standards.tanks import danger_of
from trafolens.dga.standards.verdict import Concern, Verdict, ppm, verdict_of
from trafolens.records.gases import FAULT_GASES, FORMULAS, STATUS_GASES, StatusGas
from trafolens.records.limits import Limits

Array = NDArray[np.float64]

HISTORY_DAYS = 125
# Under this a sound monitor may repeat a reading for days, or show none.
LEAST_MOVING_PPM = 20
_RISE_STANDS_DAYS = 30
# A window's days, the multiple of the least rise, and the share of the level that weather and load may move.
_WINDOWS = ((7, 1, 0.15), (30, 1.5, 0.3), (90, 2, 0.5))
_NOISE_FACTOR = 3.5
_SUDDEN_SHARE = 0.6
_DENSE_READINGS, _DENSE_STEP_DAYS, _LOOKED_AT_READINGS = 14, 1.5, 60


class _Gas(NamedTuple):
    """In ppm: IEEE's laxer limit, a monitor's offset, the least lasting rise, and the least sudden one."""

    limit_ppm: float
    offset_ppm: float
    lasting_ppm: float
    sudden_ppm: float


# The offsets are the accuracy that makers state near zero. Carbon oxides move too much to judge their rise.
_GASES = {
    "h2": _Gas(80, 25, 20, 70),
    "ch4": _Gas(90, 10, 10, 35),
    "c2h6": _Gas(90, 10, 15, 50),
    "c2h4": _Gas(50, 10, 10, 35),
    "c2h2": _Gas(2, 2, 1.5, 4),
    "co": _Gas(1100, 50, np.inf, np.inf),
    "co2": _Gas(18_750, 500, np.inf, np.inf),
}


class _Rise(NamedTuple):
    rise_ppm: float
    least_ppm: float
    window_days: int
    days_ago: int


def are_dense(days: Array, bounds: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Tell a monitor's readings from a laboratory's samples, which do not come daily for weeks.

    Args:
        bounds: The first row of each oil, and then the end of the last.
    """
    steps_days, last = np.diff(days, prepend=days[:1]), bounds[1:] - 1
    first = np.maximum(bounds[:-1], bounds[1:] - _LOOKED_AT_READINGS)
    totals = (steps_days > 0).cumsum(), (steps_days > _DENSE_STEP_DAYS).cumsum()
    steps, long_steps = (total[last] - total[first] for total in totals)
    return np.asarray((steps >= _DENSE_READINGS - 1) & (2 * long_steps <= steps))


def monitor_verdict(
    days: Array, gases_ppm: Array, today: date, limits: Limits, norm: Norm | None = None
) -> tuple[Verdict, Array, list[int]]:
    """Judge rows of `STATUS_GASES`, oldest first. Also return their levels, and the columns at fault.

    Args:
        norm: The limits of an oil that is not a main tank's mineral one.
    """
    origin = f"{norm.origin if norm else 'IEEE C57.104-2019'}, plus a monitor’s error"
    levels_ppm, concerns, days_ago = np.full(len(STATUS_GASES), np.nan), {}, 0
    rising: list[StatusGas] = []
    is_alive = _alive(gases_ppm)
    for column, gas in enumerate(STATUS_GASES):
        known = ~np.isnan(gases_ppm[:, column]) & is_alive
        if not known.any():
            continue
        own, kind = limits.get(gas), _kind(column, norm)
        daily_ppm, noise_ppm = _daily(days[known], gases_ppm[known, column], kind)
        level_ppm = levels_ppm[column] = daily_ppm[-1]
        over_ppm = own.warning if own else (kind.limit_ppm + kind.offset_ppm) / (1 - RELATIVE_ERROR)
        high_days = _days_high(
            daily_ppm, over_ppm, own.warning * (1 - RELATIVE_ERROR) if own else kind.limit_ppm
        )
        rise = _rise(daily_ppm, noise_ppm, kind)
        if not high_days and not rise:
            continue
        reason, broken = f"{FORMULAS[gas]} is {ppm(level_ppm)}", []
        if high_days:
            broken.append(f"{ppm(over_ppm)} ({own.origin if own else origin})")
        if rise:
            reason += f", up by {ppm(rise.rise_ppm)} within {rise.window_days} days"
            broken.append(f"a rise of {ppm(rise.least_ppm)} (trafolens, from this monitor’s noise)")
            rising += FAULT_GASES[column : column + 1]
        danger = danger_of(column, level_ppm, bool(rise), limits)
        concerns[column] = Concern(reason, f"{FORMULAS[gas]}: {' and '.join(broken)}", danger)
        days_ago = max(days_ago, high_days - 1, rise.days_ago if rise else 0)
    # A date that moved on with each reading would never fall due.
    verdict = verdict_of([*concerns.values()], today - timedelta(days_ago), rising=rising, is_new=True)
    return verdict, levels_ppm, list(concerns)


def worth_a_look_ppm(gas: str, level_ppm: float) -> float:
    """Return the reading that is halfway from a level to a sudden rise; infinity for a gas that has none."""
    return level_ppm + max(_GASES[gas].sudden_ppm, _SUDDEN_SHARE * level_ppm) / 2 if gas in _GASES else np.inf


def _kind(column: int, norm: Norm | None) -> _Gas:
    """Return what a gas may do. A stray gas may rise for years, so only its fluid's warning level counts."""
    kind = _GASES[STATUS_GASES[column]]
    if norm is None:
        return kind
    if STATUS_GASES[column] == norm.stray_gas:
        return kind._replace(limit_ppm=np.inf, lasting_ppm=np.inf)
    return kind._replace(limit_ppm=norm.status_2_above_ppm[column])


def _alive(gases_ppm: Array) -> NDArray[np.bool_]:
    """Flag the rows up to where every gas drops to 0 for good. Only a failed monitor's do that."""
    most_ppm = np.fmax.reduce(gases_ppm, axis=1)
    last = np.flatnonzero(most_ppm > 0).max(initial=0)
    return np.arange(len(most_ppm)) <= (last if most_ppm[last] >= LEAST_MOVING_PPM else np.inf)


def _daily(days: Array, values_ppm: Array, kind: _Gas) -> tuple[Array, float]:
    """Return the level of each day up to the last reading, and the noise of a day's median."""
    ago = np.floor(days[-1] - days + 1e-6).astype(np.intp)
    kept = ago < HISTORY_DAYS
    day, values_ppm = ago[kept].max() - ago[kept], values_ppm[kept]
    ordered_ppm = values_ppm[np.lexsort((values_ppm, day))]
    present, starts, counts = np.unique(day, return_index=True, return_counts=True)
    medians_ppm = ordered_ppm[starts + (counts - 1) // 2]
    # Second differences, so that a steady rise is not taken for noise.
    bends_ppm = np.abs(np.diff(medians_ppm, 2))
    noise_ppm = float(np.median(bends_ppm)) / 0.6745 / 6**0.5 if len(bends_ppm) >= 5 else 0.0
    if len(medians_ppm) >= 3:
        smooth_ppm = np.median(sliding_window_view(medians_ppm, 3), axis=1)
        medians_ppm = np.concatenate([smooth_ppm[[0, 0]], smooth_ppm])
    else:
        medians_ppm = np.minimum.accumulate(medians_ppm)
    # Over a gap the level stands, so that a monitor that comes back recalibrated shows one step.
    daily_ppm = medians_ppm[present.searchsorted(np.arange(day[-1] + 1), side="right") - 1]
    # A sudden fault cannot wait for the medians: two readings in a row show it.
    fresh_ppm = values_ppm[-2:].min()
    if fresh_ppm - daily_ppm[-1] > max(kind.sudden_ppm, _SUDDEN_SHARE * daily_ppm[-1]):
        daily_ppm = np.append(daily_ppm[: max(len(daily_ppm) - 1, 1)], fresh_ppm)
    return daily_ppm, noise_ppm


def _days_high(daily_ppm: Array, over_ppm: float, back_ppm: float) -> int:
    """Count the days since the level went over, unless it has come back since."""
    since = np.flatnonzero(daily_ppm <= back_ppm).max(initial=-1) + 1
    over = np.flatnonzero(daily_ppm[since:] > over_ppm)
    return int(len(daily_ppm) - since - over[0]) if len(over) else 0


def _rise(daily_ppm: Array, noise_ppm: float, kind: _Gas) -> _Rise | None:
    """Find a rise that ended within the last month, and that the level has not taken back."""
    if np.ptp(daily_ppm) <= kind.lasting_ppm:
        return None
    for window_days, factor, share in _WINDOWS:
        padded_ppm = np.concatenate([np.full(window_days, daily_ppm[0]), daily_ppm])
        windows = sliding_window_view(padded_ppm, window_days + 1)[-_RISE_STANDS_DAYS:]
        base_ppm = windows[:, 0]
        rise_ppm = np.minimum(windows[:, -1], daily_ppm[-1]) - base_ppm
        # A recalibration is what the steepest two days gain beyond the window's usual pace.
        gains_ppm = np.sort(windows[:, 2:] - windows[:, :-2]).clip(0)
        step_ppm = gains_ppm[:, -1] - gains_ppm[:, gains_ppm.shape[1] // 2 - 1]
        least_ppm = np.maximum(max(factor * kind.lasting_ppm, _NOISE_FACTOR * noise_ppm), share * base_ppm)
        sudden_ppm = np.maximum(max(kind.sudden_ppm, 2 * _NOISE_FACTOR * noise_ppm), _SUDDEN_SHARE * base_ppm)
        least_ppm = np.minimum(least_ppm + step_ppm, factor * sudden_ppm)
        if len(found := np.flatnonzero(rise_ppm > least_ppm)):
            most = found[rise_ppm[found].argmax()]
            return _Rise(
                float(rise_ppm[most]), float(least_ppm[most]), window_days, int(len(windows) - 1 - found[0])
            )
    return None
