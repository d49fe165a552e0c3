"""A recorded closing's line currents: their peaks, and whether those can be believed."""

from collections.abc import Sequence

import numpy as np

from trafolens.errors import InputError
from trafolens.inrush.physics.circuit import Array, Circuit
from trafolens.inrush.physics.simulator import second_harmonic_ratios

_CREST_DEG = 10
_FLOWING_PU = 0.2
# Of the peak: what ratio errors and capacitance may add to the currents' sum, and what counts as none.
_UNBALANCE, _NOTHING = 0.1, 0.02
_LARGE_PU = 1.0
# A current transformer that is wired the wrong way round changes no peak.
_POLARITIES = np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]])


def crest_pu(current_pu: Array, step_deg: float) -> float:
    """Fit a parabola to the highest crest, which lies between samples and under their noise."""
    reach = max(round(_CREST_DEG / step_deg), 1)
    # Averaging passes over the spike that charges the winding's capacitance.
    start = np.abs(np.convolve(current_pu, np.ones(2 * reach + 1), "valid")).argmax()
    near = np.arange(2 * reach + 1)
    parabola = np.polyfit(near, current_pu[start + near], 2)
    return round(float(np.abs(np.polyval(parabola, np.linspace(0, 2 * reach, 41))).max()), 4)


def check_inrush(cycle: Array, current_pu: Array, closed_at: Array, peak_pu: float) -> None:
    """Refuse currents that are another circuit's, a load's or a fault's."""
    if (np.abs(current_pu)[cycle < closed_at[:, None] - 0.1] > _FLOWING_PU + 0.1 * peak_pu).any():
        raise InputError(
            "A current flows before its pole seems to close. Name the currents through this breaker, in the "
            "order of the voltages. A saturated current transformer can also cause this.",
            "currents",
        )
    one_cycle = closed_at.max() + 0.5 + np.arange(64) / 64
    ratios, fundamentals_pu = second_harmonic_ratios(
        np.array([np.interp(one_cycle, cycle, i) for i in current_pu])
    )
    if (
        fundamentals_pu.max() > _FLOWING_PU
        and (ratios * fundamentals_pu).max() < 0.03 * fundamentals_pu.max()
    ):
        raise InputError("The currents have no second harmonic: a load or a fault, not an inrush.", "file")


def check_unclipped(cycle: Array, current_pu: Array) -> None:
    """Refuse a current that stays at its highest value."""
    for size_pu in np.abs(current_pu):
        at_top = (size_pu == size_pu.max()) & (size_pu > _FLOWING_PU)
        runs = np.flatnonzero(np.diff(at_top, prepend=False, append=False)).reshape(-1, 2)
        runs[:, 1] -= 1
        if ((np.diff(runs) >= 2) & (np.diff(cycle[runs]) > 0.05)).any():
            raise InputError("A current is clipped at the recorder's range, so its peak is lost.", "file")


def check_balance(current_pu: Array, step_deg: float, circuit: Circuit, names: Sequence[str]) -> None:
    """Refuse currents that the winding cannot draw. A lost phase would make the core look milder."""
    peaks_pu = [crest_pu(row, step_deg) for row in current_pu]
    peak_pu, neutral_pu = max(peaks_pu), min(crest_pu(row, step_deg) for row in _POLARITIES @ current_pu)
    if not circuit.grounded and neutral_pu > _UNBALANCE * peak_pu + _FLOWING_PU / 2:
        raise InputError(
            f"Without a ground the three currents must sum to zero, and theirs reaches {neutral_pu:.2f} pu. "
            "A current transformer is dead, saturated or of another ratio, or the neutral is grounded.",
            "currents",
        )
    if circuit.grounded and peak_pu > _LARGE_PU and neutral_pu < _NOTHING * peak_pu:
        raise InputError(
            "The three currents sum to zero, which a grounded wye's do not. If the neutral was open, leave "
            "the N out of the vector group. Else name currents from which the zero sequence was not removed.",
            "currents",
        )
    # A delta spreads one limb's inrush over all three lines.
    if circuit.connection == "YNd" and peak_pu > _LARGE_PU and min(peaks_pu) < _NOTHING / 2 * peak_pu:
        raise InputError(
            f"{names[int(np.argmin(peaks_pu))][:40]} carries no current, though beside a delta all three do. "
            "Check its current transformer, and the vector group.",
            "currents",
        )
