"""Closing advice: the policy proposes, and the simulator checks it against a search."""

import numpy as np
from numpy.typing import ArrayLike

from trafolens.inrush.circuit import Circuit, circuit_of
from trafolens.inrush.requests import Advice, AdviceRequest
from trafolens.inrush.simulator import Array, phase_peaks_pu
from trafolens.registry.bundle import Bundle
from trafolens.runtime import Network


def action_angle_deg(action: ArrayLike) -> Array:
    """Read actions as directions, so that 0° and 360° are neighbours."""
    x, y = np.atleast_2d(np.asarray(action, dtype=np.float64)).T
    return np.asarray(np.degrees(np.arctan2(y, x)) % 360)


class InrushPredictor:
    """Advises with one policy, which is asked only about the unit that it was trained for."""

    def __init__(self, bundle: Bundle) -> None:
        self.model = bundle.ref
        self.circuit = Circuit.model_validate_json(bundle.files["circuit.json"])
        self._network = Network(bundle.files["model.onnx"])
        self.recommend(AdviceRequest(transformer=self.circuit, residual_flux_pu=[0, 0, 0]))

    def policy_angles_deg(self, flux_pu: ArrayLike) -> Array:
        """Return the raw policy's angles."""
        return action_angle_deg(self._network(np.atleast_2d(np.asarray(flux_pu, dtype=np.float32)))[0])

    def recommend(self, request: AdviceRequest) -> Advice:
        """Choose the angle with the smallest peak, and say what the flux error may make of it."""
        circuit, flux_pu = circuit_of(request.transformer), np.array(request.residual_flux_pu)
        proposal = self.policy_angles_deg(flux_pu).tolist() if circuit == self.circuit else []
        angles_deg = np.array([*proposal, *range(0, 360, 2)], dtype=np.float64)
        angle_deg = angles_deg[phase_peaks_pu(circuit, flux_pu, angles_deg, cycles=1.2).max(1).argmin()]
        errors_pu = np.random.default_rng(0).normal(0, request.flux_error_pu, (200, 3))
        p95_pu = np.quantile(phase_peaks_pu(circuit, flux_pu + errors_pu, angle_deg, cycles=1.2).max(1), 0.95)
        return Advice(
            closing_angle_deg=angle_deg,
            pole_delay_deg=[0, 0, 0],
            peak_current_pu=phase_peaks_pu(circuit, flux_pu, angle_deg).max(),
            peak_current_p95_pu=p95_pu,
            below_rated=bool(p95_pu < 1),
            policy_angle_deg=proposal[0] if proposal else None,
            flux_error_pu=request.flux_error_pu,
            model=self.model,
        )
