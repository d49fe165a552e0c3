"""The inrush predictor: one policy, and the simulator that checks it."""

from trafolens.inrush.advice import advise
from trafolens.inrush.answers import Advice
from trafolens.inrush.policy import Policy
from trafolens.inrush.requests import AdviceRequest
from trafolens.registry.bundle import Bundle


class InrushPredictor:
    """Building one compiles the simulator, so that no request has to."""

    def __init__(self, bundle: Bundle) -> None:
        self.model = bundle.ref
        self.policy = Policy(bundle.files)
        scope = self.policy.scope
        self.recommend(
            AdviceRequest(
                transformer=scope.circuit,
                breaker=scope.breaker,
                residual_flux_pu=[0, 0, 0],
                opening_angle_deg=0,
            )
        )

    def recommend(self, request: AdviceRequest) -> Advice:
        """Choose when to close, and say what to expect."""
        return advise(request, self.policy, self.model)
