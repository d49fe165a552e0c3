"""The whole diagnosis: status, the standards' methods and the ensemble."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from trafolens.dga.duval import triangle_1
from trafolens.dga.features import features
from trafolens.dga.ieee import level_status
from trafolens.dga.sample import FAULT_GASES, FAULTS, Sample
from trafolens.registry.bundle import Bundle
from trafolens.runtime import Network


class DgaPredictor:
    """Diagnoses samples with one model version."""

    def __init__(self, bundle: Bundle) -> None:
        self.model = bundle.ref
        self.network = Network(bundle.files["model.onnx"])
        self._least_plausible = orjson.loads(bundle.files["calibration.json"])["least_plausible"]
        self.diagnose([Sample(h2=100, ch4=50, c2h6=10, c2h4=10, c2h2=1)])

    def diagnose(self, samples: Sequence[Sample]) -> list[dict[str, Any]]:
        """Return a `Diagnosis` as plain data for each sample."""
        gases_ppm = np.array([[getattr(sample, gas) for gas in FAULT_GASES] for sample in samples])
        rows = self.network(features(gases_ppm.reshape(-1, 5)))[0].tolist() if samples else []
        return [self._answer(sample, row) for sample, row in zip(samples, rows, strict=True)]

    def _answer(self, sample: Sample, row: list[float]) -> dict[str, Any]:
        answer: dict[str, Any] = dict.fromkeys(["status", "fault", "probabilities", "plausible", "reason"])
        answer |= {"methods": {}, "model": self.model.model_dump()}
        if (sample.compartment, sample.fluid) != ("main_tank", "mineral"):
            return answer | {"reason": "The limits and the model hold only for mineral oil in a main tank."}
        probabilities = {fault: round(share, 4) for fault, share in zip(FAULTS, row, strict=True)}
        first, *others = sorted(probabilities, key=lambda fault: -probabilities[fault])
        status = level_status(sample)
        return answer | {
            "status": status,
            "fault": first if status > 1 else None,
            "probabilities": probabilities,
            "plausible": [
                first,
                *(fault for fault in others if probabilities[fault] >= self._least_plausible),
            ],
            "methods": {"duval_triangle_1": triangle_1(sample.ch4, sample.c2h4, sample.c2h2)},
        }
