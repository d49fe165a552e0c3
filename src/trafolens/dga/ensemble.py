"""The learned part of a diagnosis."""

import numpy as np
import orjson
from numpy.typing import NDArray

from trafolens.dga.features import features
from trafolens.registry.bundle import Bundle
from trafolens.runtime import Network


class Ensemble:
    """One model version's networks and calibration."""

    def __init__(self, bundle: Bundle) -> None:
        self.network = Network(bundle.files["model.onnx"])
        self.least_plausible = orjson.loads(bundle.files["calibration.json"])["least_plausible"]

    def __call__(self, fault_gases_ppm: NDArray[np.float64]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        probabilities = self.network(features(np.fmax(fault_gases_ppm, 0)))[0]
        return probabilities, np.asarray(np.isnan(fault_gases_ppm).any(axis=1))
