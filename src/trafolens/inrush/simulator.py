"""Energising a three-phase transformer with a two-slope core.

The states are psi_k = X i_k + flux_k for each phase, and one for the zero sequence. They are not stiff, so a
fixed step will do; fluxes and currents follow from them by one monotone, piecewise-linear equation.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from trafolens.inrush.circuit import Circuit

Array = NDArray[np.float64]
_CONNECTIONS = {"YN": 0, "YNd": 1, "YN3limb": 1, "D": 2}


@njit(cache=True, nogil=True)
def _core(drive: float, weight: float, x: float, residual: float, unit: Array) -> tuple[float, float, float]:
    """Solve weight * flux + x * current(flux) = drive. Return flux, current and d(flux)/d(drive)."""
    x_m, knee, x_sat = unit[5], unit[6], unit[7]
    slope = weight + x / x_m
    flux = (drive + x * residual / x_m) / slope
    if abs(flux) > knee:
        edge = math.copysign(knee, flux)
        flux = edge + (flux - edge) * slope / (slope + x / x_sat)
        return flux, (flux - residual) / x_m + (flux - edge) / x_sat, 1 / (slope + x / x_sat)
    return flux, (flux - residual) / x_m, 1 / slope


@njit(cache=True, nogil=True)
def _rates(
    psi: Array, angle: float, closed: Array, residual: Array, kind: int, unit: Array, rate: Array, line: Array
) -> None:
    """Fill in the states' rates and the line currents. `line[3]` carries the zero-sequence current along."""
    v, r_s, x_s, r_1, x = unit[0], unit[1], unit[2], unit[3], unit[2] + unit[4]
    z, low, high = line[3], -1e3, 1e3
    for _ in range(80):
        excess, slope = (-psi[3] - unit[9] * z, -unit[9]) if kind == 1 else (-z, -1.0)
        for k in range(3):
            weight = closed[k]
            flux, current, gain = _core(
                weight * psi[k] + (x_s if kind == 2 else -x) * z, weight, x, residual[k], unit
            )
            line[k] = current
            excess += (flux if kind == 1 else current) / 3
            slope += (-x * gain if kind == 1 else x_s * (1 - gain) / x) / 3
            if not weight:
                psi[k] = flux
        if kind == 0 or abs(excess) < 1e-11:
            break
        low, high = (z, high) if excess > 0 else (low, z)
        z -= excess / slope
        z = z if low < z < high else (low + high) / 2
    line[3], rate[3] = z, unit[8] * z
    for k in range(3):
        if kind == 2:
            rate[k] = v * math.sin(angle + math.pi / 6 - k * math.tau / 3) - (r_1 + r_s) * line[k] + r_s * z
        else:
            line[k] += z
            rate[k] = closed[k] * (v * math.sin(angle - k * math.tau / 3) - (r_1 + r_s) * line[k])
    if kind == 2:
        a, b, c = line[0] / math.sqrt(3), line[1] / math.sqrt(3), line[2] / math.sqrt(3)
        line[0], line[1], line[2] = a - c, b - a, c - b


@njit(cache=True, nogil=True)
def _peaks(kind: int, unit: Array, residuals: Array, angles: Array, delays: Array, cycles: float) -> Array:
    peaks = np.zeros((len(angles), 3))
    psi, middle, rate, line, closed = np.empty(4), np.empty(4), np.empty(4), np.zeros(4), np.empty(3)
    for case in range(len(angles)):
        residual, tau, end = residuals[case], 0.0, delays[case].max() + cycles * math.tau
        psi[:3], psi[3], line[3] = residual, residual.mean(), 0.0
        closed[:] = 0.0
        while tau < end:
            if kind != 2 and closed.min() == 0:
                # An open pole's state follows its induced flux, up to the instant when it closes.
                _rates(psi, angles[case] + tau, closed, residual, kind, unit, rate, line)
            step = math.tau / 200
            for k in range(3):
                closed[k] = delays[case, k] <= tau + 1e-12
                if not closed[k]:
                    step = min(step, delays[case, k] - tau)
            _rates(psi, angles[case] + tau, closed, residual, kind, unit, rate, line)
            for k in range(3):
                peaks[case, k] = max(peaks[case, k], abs(line[k]))
            for k in range(4):
                middle[k] = psi[k] + step / 2 * rate[k]
            _rates(middle, angles[case] + tau + step / 2, closed, residual, kind, unit, rate, line)
            for k in range(4):
                psi[k] += step * rate[k]
            tau += step
    return peaks


def phase_peaks_pu(
    circuit: Circuit,
    flux_pu: ArrayLike,
    angle_deg: ArrayLike,
    delay_deg: ArrayLike = (0, 0, 0),
    cycles: float = 5,
) -> Array:
    """Return each case's three peak line currents. Fluxes, angles and delays broadcast over the cases."""
    fluxes, angles, delays = np.broadcast_arrays(
        np.atleast_2d(flux_pu),
        np.radians(np.reshape(angle_deg, (-1, 1))),
        np.radians(np.atleast_2d(delay_deg)),
    )
    unit = np.array([value for name, value in circuit if name.endswith("_pu")], dtype=np.float64)
    arrays = [np.array(array, dtype=np.float64, order="C") for array in (fluxes, angles[:, 0], delays)]
    return _peaks(_CONNECTIONS[circuit.connection], unit, arrays[0], arrays[1], arrays[2], float(cycles))
