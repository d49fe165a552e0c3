"""Routes of the DGA service."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Body, Depends, Response

from trafolens import limits
from trafolens.dga.answers import answers, answers_json, is_error
from trafolens.dga.diagnosis import Diagnosis
from trafolens.dga.kind import KIND
from trafolens.dga.predictor import DgaPredictor
from trafolens.dga.sample import Sample, Samples
from trafolens.errors import InputError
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
    samples = Samples.of([sample])
    answer = answers(predictor, samples, predictor.diagnose(samples))[0]
    if "error" in answer:
        raise InputError(answer["error"], "body")
    return json_response(answer)


@router.post(
    "/diagnose/batch",
    response_model=BatchResults,
    openapi_extra=file_body(json=(schema_ref(Batch), {"samples": [_SAMPLE]}), csv=_TABLE),
)
def diagnose_batch(upload: Upload, predictor: Predictor) -> Response:
    """Diagnose many samples, given as JSON, CSV or XLSX."""
    if upload.is_json():
        samples = Samples.of(parse_json(Batch, upload.read(limits.BULK_JSON_BYTES)).samples)
        return json_response({"results": answers(predictor, samples, predictor.diagnose(samples))})
    from trafolens.dga.lab_results import diagnose_table

    return Response(diagnose_table(predictor, upload.read()), media_type="application/json")


def _answer_together(predictor: DgaPredictor, records: Sequence[Sample]) -> list[bytes | None]:
    samples = Samples.of(records)
    results = answers_json(predictor, samples, predictor.diagnose(samples))
    return [None if is_error(answer) else answer for answer in results]


SERVICE = Service(
    "dga",
    "Diagnose dissolved gases.",
    router,
    kinds=[KIND],
    fast_routes=[FastRoute("/v1/dga/diagnose", KIND, Sample, _answer_together)],
)
