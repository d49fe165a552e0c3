"""Routes of the OLTC service."""

from typing import Annotated

import numpy as np
from fastapi import Depends, Query

from trafolens import limits
from trafolens.files.audio import read_audio
from trafolens.oltc.features import RATE_HZ
from trafolens.oltc.kind import KIND
from trafolens.oltc.predictor import OltcPredictor
from trafolens.oltc.simulator import simulate_operation
from trafolens.oltc.states import Classification
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.context import predictor_of
from trafolens_services.http.routing import body_limit, new_router
from trafolens_services.http.service import Service

router = new_router("/v1/oltc", "oltc")
Predictor = Annotated[OltcPredictor, Depends(predictor_of(KIND))]
SimulatedExample = Annotated[
    bool,
    Query(
        description="Without a file, use a simulated recording, to try the route.",
        openapi_examples={"simulated": {"value": True}},
    ),
]


@router.post("/classify", openapi_extra=file_body(required=False) | body_limit(limits.UPLOAD_BYTES))
def classify(
    upload: Upload, predictor: Predictor, simulated_example: SimulatedExample = False
) -> Classification:
    """Give the state of each 360 ms of a recording, and the operations in it."""
    if simulated_example and not upload.size_bytes:
        return predictor.classify(simulate_operation(np.random.default_rng(1))[0])
    return predictor.classify(read_audio(upload.require(), RATE_HZ))


SERVICE = Service("oltc", "Check tap changers by their sound.", router, kinds=[KIND])
