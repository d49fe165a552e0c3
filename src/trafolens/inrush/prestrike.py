"""Prestrike: a closing gap conducts as soon as its voltage exceeds its strength, which falls linearly."""

import math

import numpy as np

from trafolens.inrush.circuit import Array, Circuit


class Prestrike:
    """Converts between the angles at which contacts touch and those at which the poles start to conduct.

    A gap holds its phase's source voltage, less what the closed poles induce. On a coupled core the first
    pole induces minus half of its voltage in the others, and two poles leave nothing across the third.
    """

    def __init__(self, circuit: Circuit, rdds_kv_per_ms: float) -> None:
        peak_kv = circuit.voltage_pu * (circuit.rated_kv or 0) * math.sqrt(2 / 3)
        self._longest_arc_deg = peak_kv / rdds_kv_per_ms * circuit.deg_per_ms
        self._lag_deg, self._coupled = circuit.line_lag_deg, circuit.coupled

    def instants_deg(self, touch_deg: Array) -> Array:
        """Return when each pole starts to conduct. The last axis is the phase."""
        alone_deg = self._strike_deg(touch_deg, self._lag_deg, 1)
        if not self._coupled:
            return alone_deg
        first = alone_deg.argmin(-1)[..., None]
        is_first, first_deg = first == np.arange(3), np.take_along_axis(alone_deg, first, -1)
        induced_deg = self._strike_deg(touch_deg, self._lag_deg[first] + 90, math.sqrt(3) / 2)
        induced_deg = np.where(is_first, np.inf, np.maximum(induced_deg, first_deg))
        second = induced_deg.argmin(-1)[..., None]
        last_deg = np.maximum(touch_deg, np.take_along_axis(induced_deg, second, -1))
        return np.where(is_first, first_deg, np.where(second == np.arange(3), induced_deg, last_deg))

    def touch_deg(self, instants_deg: Array) -> Array:
        """Return the touches that aim at these instants, where the last two poles close together.

        A slow gap may strike earlier all the same; `instants_deg` tells.
        """
        gap_pu = np.abs(np.sin(np.radians(instants_deg - self._lag_deg)))
        if self._coupled:
            first = instants_deg.argmin(-1)[..., None]
            induced_pu = math.sqrt(3) / 2 * np.abs(np.cos(np.radians(instants_deg - self._lag_deg[first])))
            gap_pu = np.where(first == np.arange(3), gap_pu, induced_pu)
        return np.asarray(instants_deg + self._longest_arc_deg * gap_pu)

    def _strike_deg(self, touch_deg: Array, lag_deg: Array, amplitude_pu: float) -> Array:
        # A gap strikes at the first angle whose voltage bridges what is left of the travel.
        angle_deg = np.linspace(-180, 180, 1441)
        arc_deg = self._longest_arc_deg * amplitude_pu * np.abs(np.sin(np.radians(angle_deg)))
        reach_deg = np.maximum.accumulate(angle_deg + arc_deg)
        # Each half cycle repeats the one before, so one period of the table serves every touch.
        base_deg = reach_deg[720]
        shift_deg = lag_deg + 180 * np.floor((touch_deg - lag_deg - base_deg) / 180)
        return np.asarray(np.interp(touch_deg - shift_deg, reach_deg, angle_deg) + shift_deg)
