"""Routes of the DGA service."""

from collections.abc import Sequence
from typing import Annotated

import orjson
from fastapi import Body, Depends, Response

from trafolens import limits
from trafolens.dga.kind import KIND
from trafolens.dga.lab_table import diagnose_table
from trafolens.dga.predictor import DgaPredictor
from trafolens.dga.sample import Diagnosis, Sample
from trafolens.schema import Schema, parse_json
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.context import predictor_of
from trafolens_services.http.fastpath import FastRoute
from trafolens_services.http.openapi import schema_ref
from trafolens_services.http.routing import json_response, new_router
from trafolens_services.http.service import Service

router = new_router("/v1/dga", "dga")
Predictor = Annotated[DgaPredictor, Depends(predictor_of(KIND))]

_SAMPLE = {"h2": 120, "ch4": 340, "c2h6": 95, "c2h4": 720, "c2h2": 9}
_TABLE = "unit,h2,ch4,c2h6,c2h4,c2h2\nT1,120,340,95,720,9\nT2,12,4,3,1,ND\n"


class Batch(Schema):
    """Many samples."""

    samples: list[Sample]


class RowError(Schema):
    """Why a row could not be used."""

    error: str


class BatchResults(Schema):
    """A result for each row, in input order."""

    results: list[Diagnosis | RowError]


@router.post("/diagnose", response_model=Diagnosis)
async def diagnose(sample: Annotated[Sample, Body(examples=[_SAMPLE])], predictor: Predictor) -> Response:
    """Diagnose one sample."""
    return json_response(predictor.diagnose([sample])[0])


@router.post(
    "/diagnose/batch",
    response_model=BatchResults,
    openapi_extra=file_body(json=(schema_ref(Batch), {"samples": [_SAMPLE]}), csv=_TABLE),
)
def diagnose_batch(upload: Upload, predictor: Predictor) -> Response:
    """Diagnose many samples, given as JSON, CSV or XLSX."""
    if upload.is_json():
        results = predictor.diagnose(parse_json(Batch, upload.read(limits.BULK_JSON_BYTES)).samples)
    else:
        results = diagnose_table(predictor, upload.read())
    return json_response({"results": results})


def _answer_together(predictor: DgaPredictor, samples: Sequence[Sample]) -> list[bytes]:
    return [orjson.dumps(answer) for answer in predictor.diagnose(samples)]


SERVICE = Service(
    "dga",
    "Diagnose dissolved gases.",
    router,
    kinds=[KIND],
    fast_routes=[FastRoute("/v1/dga/diagnose", KIND, Sample, _answer_together)],
)
