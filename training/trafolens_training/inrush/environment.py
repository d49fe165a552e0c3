"""Energisation as a Gymnasium environment: see the fluxes, choose an angle, and the episode is over."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from trafolens.inrush.circuit import REFERENCE, Circuit
from trafolens.inrush.predictor import action_angle_deg
from trafolens.inrush.simulator import phase_peaks_pu

Vector = NDArray[np.float32]


def random_flux_pu(rng: np.random.Generator) -> Vector:
    """Draw uniformly among triples that sum to zero, each within 0.8 pu."""
    while True:
        a, b = rng.uniform(-0.8, 0.8, 2)
        if abs(a + b) <= 0.8:
            return np.array([a, b, -a - b], dtype=np.float32)


class ClosingEnvironment(gymnasium.Env[Vector, Vector]):
    """The reward is -Imax above 1 pu, and 1 - Imax below."""

    def __init__(self, circuit: Circuit = REFERENCE) -> None:
        self.observation_space = gymnasium.spaces.Box(-1, 1, (3,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))
        self._circuit = circuit
        self._flux_pu: Vector = np.zeros(3, dtype=np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._flux_pu = random_flux_pu(self.np_random)
        return self._flux_pu, {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        peak_pu = float(
            phase_peaks_pu(self._circuit, self._flux_pu, action_angle_deg(action), cycles=1.2).max()
        )
        return self._flux_pu, -peak_pu if peak_pu > 1 else 1 - peak_pu, True, False, {}
