"""The inrush predictor: one policy, and the simulator that checks it."""

import numpy as np

from trafolens.inrush.advice import advise
from trafolens.inrush.answers import Advice
from trafolens.inrush.breaker import Breaker
from trafolens.inrush.policy import Policy
from trafolens.inrush.requests import AdviceRequest
from trafolens.registry.bundle import Bundle


class InrushPredictor:
    """Building one compiles the simulator, so that no request has to."""

    def __init__(self, bundle: Bundle) -> None:
        self.model = bundle.ref
        self.policy = Policy(bundle.files)
        self.policy.angles_deg(np.zeros((1, 3)), np.zeros(1))
        breaker = Breaker(rdds_kv_per_ms=30)
        self.recommend(AdviceRequest(transformer="reference", breaker=breaker, residual_flux_pu=[0, 0, 0]))

    def recommend(self, request: AdviceRequest) -> Advice:
        """Choose when to close, and say what to expect."""
        return advise(request, self.policy, self.model)
