"""Routes of the inrush service."""

from typing import Annotated

from fastapi import Body, Depends

from trafolens.inrush.circuit import circuit_of
from trafolens.inrush.kind import KIND
from trafolens.inrush.predictor import InrushPredictor
from trafolens.inrush.requests import Advice, AdviceRequest, Energisation, Peaks
from trafolens.inrush.simulator import phase_peaks_pu
from trafolens_services.http.context import predictor_of
from trafolens_services.http.routing import new_router
from trafolens_services.http.service import Service

router = new_router("/v1/inrush", "inrush")
Predictor = Annotated[InrushPredictor, Depends(predictor_of(KIND))]

_UNIT = {"transformer": "reference", "residual_flux_pu": [0.6, -0.4, -0.2]}


@router.post("/simulate")
def simulate(closing: Annotated[Energisation, Body(examples=[_UNIT | {"closing_angle_deg": 90}])]) -> Peaks:
    """Simulate one closing."""
    peaks_pu = phase_peaks_pu(
        circuit_of(closing.transformer),
        closing.residual_flux_pu,
        closing.closing_angle_deg,
        closing.pole_delay_deg,
    )[0].tolist()
    return Peaks(peak_current_pu=max(peaks_pu), phase_peak_pu=peaks_pu)


@router.post("/recommend")
def recommend(request: Annotated[AdviceRequest, Body(examples=[_UNIT])], predictor: Predictor) -> Advice:
    """Recommend a closing angle."""
    return predictor.recommend(request)


SERVICE = Service("inrush", "Choose closing angles against inrush.", router, kinds=[KIND])
