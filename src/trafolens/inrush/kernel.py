"""The compiled integrator: many energisations side by side, without a branch, so that it vectorises.

The states are each winding's psi = X i + flux, and one more for the zero sequence. They are not stiff: the
source is integrated exactly, and the small resistive drop by Adams-Bashforth. Given the states, each flux is
piecewise linear in the zero-sequence current z, and one monotone equation fixes z. Its sign at the six
points where a limb saturates tells which limbs are saturated, so it is solved without iteration.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from trafolens.inrush.circuit import Array

_LANES = 32
TRACE_COLUMNS = 7


class Equations(NamedTuple):
    """One set of equations for every connection; g is a limb's magnetising current.

    psi_k = flux_k + x g_k + x_mutual z           psi_k' = e_k - r g_k - r_mutual z
    psi_0 = mean(flux) - x_zero z                 psi_0' = r_zero z
    line_k = own g_k + previous g_(k-1) + common z
    """

    x: float
    r: float
    x_mutual: float
    r_mutual: float
    x_zero: float
    r_zero: float
    x_m: float
    knee: float
    x_sat: float
    own: float
    previous: float
    common: float


@njit(fastmath=True, error_model="numpy")
def _excess(flux: float, knee: float) -> float:
    return flux - min(max(flux, -knee), knee)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def integrate(
    eq: Equations,
    steady: Array,
    residuals: Array,
    instants: Array,
    tail: float,
    longest_step: float,
    peaks: Array,
    trace: Array,
) -> int:
    """Fill in each case's three peak line currents, and return how many rows of `trace` were used.

    Args:
        steady: Winding k's steady flux is steady[k, 0] cos(angle) + steady[k, 1] sin(angle).
        instants: The source's angle at which each pole starts to conduct [rad].
        tail: How long to go on after the last pole [rad].
        longest_step: At most 0.3 rad.
        trace: If it has rows, takes the first case's angle, line currents and fluxes after each step.
    """
    # One array of constant shape lets the compiler see that no two rows overlap.
    work = np.empty((57, _LANES))
    cos, sin, d_cos, d_sin, step, step_cos, step_sin = (
        work[0],
        work[1],
        work[2],
        work[3],
        work[4],
        work[5],
        work[6],
    )
    level, fall, top, bottom = work[7], work[8], work[9], work[10]
    psi_0, z, last_z = work[11], work[12], work[13]
    edges, instant, residual, closed, psi = work[14:18], work[18:21], work[21:24], work[24:27], work[27:30]
    # While limb k is unsaturated its flux is start[k] - slope[k] z. Saturation takes share[k] of the excess.
    start, slope, reach, share = work[30:33], work[33:36], work[36:39], work[39:42]
    flux, g, drop, last_drop, peak = work[42:45], work[45:48], work[48:51], work[51:54], work[54:57]
    knee, y_m, y_sat = eq.knee, 1 / eq.x_m, 1 / eq.x_sat
    rows = 0
    for first in range(0, len(instants), _LANES):
        count = min(_LANES, len(instants) - first)
        for n in range(_LANES):
            case = first + min(n, count - 1)
            a, b, c = instants[case, 0], instants[case, 1], instants[case, 2]
            edges[0, n], edges[2, n] = min(a, min(b, c)), max(a, max(b, c))
            edges[1, n], edges[3, n] = max(min(a, b), min(max(a, b), c)), edges[2, n] + tail
            cos[n], sin[n] = math.cos(edges[0, n]), math.sin(edges[0, n])
            psi_0[n] = z[n] = 0.0
            for k in range(3):
                instant[k, n], drop[k, n], peak[k, n] = instants[case, k], 0.0, 0.0
                residual[k, n] = flux[k, n] = psi[k, n] = residuals[case, k]
                psi_0[n] += residuals[case, k] / 3

        # One pole closed, then two, then three. Each lane sizes its steps to end exactly at its next closing.
        for stage in range(3):
            longest = 0.0
            for n in range(_LANES):
                longest = max(longest, edges[stage + 1, n] - edges[stage, n])
            if longest == 0:
                continue
            steps = int(longest / longest_step) + 1
            for n in range(_LANES):
                h = step[n] = (edges[stage + 1, n] - edges[stage, n]) / steps
                hh = h * h
                step_cos[n] = -hh / 2 * (1 - hh / 12 * (1 - hh / 30 * (1 - hh / 56)))  # cos(h) - 1
                step_sin[n] = h * (1 - hh / 6 * (1 - hh / 20 * (1 - hh / 42)))
                last_z[n], fall[n] = z[n], 3 * eq.x_zero
            for k in range(3):
                for n in range(_LANES):
                    # An open pole has g + z = 0, which is the closed equation without its flux terms.
                    closed[k, n] = 1.0 if instant[k, n] <= edges[stage, n] else 0.0
                    stiffness = closed[k, n] + eq.x * y_m
                    slope[k, n], reach[k, n] = eq.x_mutual / stiffness, stiffness / eq.x_mutual
                    share[k, n] = eq.x * y_sat / (stiffness + eq.x * y_sat)
                    fall[n] += slope[k, n]
                    last_drop[k, n] = drop[k, n]

            for index in range(steps):
                for n in range(_LANES):
                    d_cos[n] = cos[n] * step_cos[n] - sin[n] * step_sin[n]
                    d_sin[n] = sin[n] * step_cos[n] + cos[n] * step_sin[n]
                    cos[n] += d_cos[n]
                    sin[n] += d_sin[n]
                    psi_0[n] += step[n] * eq.r_zero * (1.5 * z[n] - 0.5 * last_z[n])
                    last_z[n], level[n] = z[n], -3 * psi_0[n]
                    for k in range(3):
                        lost = step[n] * (1.5 * drop[k, n] - 0.5 * last_drop[k, n])
                        psi[k, n] += steady[k, 0] * d_cos[n] + steady[k, 1] * d_sin[n] - lost
                        last_drop[k, n] = drop[k, n]
                        drive = closed[k, n] * psi[k, n] + eq.x * y_m * residual[k, n]
                        start[k, n] = drive * slope[k, n] / eq.x_mutual
                        level[n] += start[k, n]
                    top[n], bottom[n] = level[n], fall[n]

                # Solve level - fall z - sum(share excess) = 0, whose left side falls with z.
                for n in range(_LANES):
                    for k in range(3):
                        i, j = (k + 1) % 3, (k + 2) % 3
                        for side in range(2):
                            sign = 1.0 - 2 * side
                            gap = start[k, n] - sign * knee
                            at = gap * reach[k, n]
                            left = level[n] - fall[n] * at
                            left -= share[i, n] * _excess(start[i, n] - slope[i, n] * at, knee)
                            left -= share[j, n] * _excess(start[j, n] - slope[j, n] * at, knee)
                            taken = share[k, n] if sign * left < 0 else 0.0
                            top[n] -= taken * gap
                            bottom[n] -= taken * slope[k, n]
                    z[n] = top[n] / bottom[n]

                for n in range(_LANES):
                    for k in range(3):
                        unsaturated = start[k, n] - slope[k, n] * z[n]
                        excess = _excess(unsaturated, knee)
                        flux[k, n] = unsaturated - share[k, n] * excess
                        g[k, n] = (flux[k, n] - residual[k, n]) * y_m + (1 - share[k, n]) * excess * y_sat
                        drop[k, n] = eq.r * g[k, n] + eq.r_mutual * z[n]
                        psi[k, n] = closed[k, n] * psi[k, n] + (1 - closed[k, n]) * flux[k, n]
                    for k in range(3):
                        start[k, n] = eq.own * g[k, n] + eq.previous * g[(k + 2) % 3, n] + eq.common * z[n]
                        peak[k, n] = max(peak[k, n], abs(start[k, n]))

                if rows < len(trace):
                    trace[rows, 0] = edges[stage, 0] + (index + 1) * step[0]
                    for k in range(3):
                        trace[rows, 1 + k], trace[rows, 4 + k] = start[k, 0], flux[k, 0]
                    rows += 1

        for n in range(count):
            for k in range(3):
                peaks[first + n, k] = peak[k, n]
    return rows
