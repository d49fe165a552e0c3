"""Routes of the DGA service. Whatever needs polars is imported on first use, to start fast and small."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from fastapi import Body, Depends, Query, Response

from trafolens import limits
from trafolens.dga.answers import answers_json, is_error
from trafolens.dga.batch import BatchResults, Detail, results_json
from trafolens.dga.columns import GasColumns, ResultColumns, columns_json
from trafolens.dga.details import single_answer
from trafolens.dga.diagnosis import Diagnosis, FullDiagnosis
from trafolens.dga.kind import KIND
from trafolens.dga.plots import Diagram
from trafolens.dga.predictor import DgaPredictor
from trafolens.dga.rows import Batch, Rows, rows_from_json
from trafolens.dga.sample import Sample, Samples
from trafolens.dga.trends import HistoryReport
from trafolens.dga.unit_reports import history_report
from trafolens.dga.units import unit_svg
from trafolens_services.dga import examples
from trafolens_services.http.bodies import Upload, UploadedFile, file_body
from trafolens_services.http.context import predictor_of
from trafolens_services.http.fastpath import FastRoute
from trafolens_services.http.openapi import schema_ref
from trafolens_services.http.routing import body_limit, json_response, new_router
from trafolens_services.http.service import Service

if TYPE_CHECKING:
    import polars as pl

router = new_router("/v1/dga", "dga")
Predictor = Annotated[DgaPredictor, Depends(predictor_of(KIND))]
DetailQuery = Annotated[
    Detail, Query(description="`full` adds the further methods, the sources of uncertainty and the prose.")
]
FormatQuery = Annotated[Literal["json", "csv", "xlsx"], Query(alias="format")]
DateOrder = Literal["day_first", "month_first"]
DateOrderQuery = Annotated[DateOrder | None, Query(description="For a file whose dates do not show it.")]

# Each is about a millisecond of work, which a hop to a thread would make much dearer.
_INLINE_ROWS, _INLINE_GAPS = 2_500, 50
_FILE = {"schema": {"type": "string", "format": "binary"}}
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_OR_TABLE: dict[int | str, Any] = {200: {"content": {"text/csv": _FILE, _XLSX: _FILE}}}
_HISTORY_BODY = file_body(json=(schema_ref(Batch), examples.HISTORY), csv=examples.HISTORY_CSV)


class SvgResponse(Response):
    media_type = "image/svg+xml"


@router.post("/diagnose", response_model=Diagnosis | FullDiagnosis)
async def diagnose(
    sample: Annotated[Sample, Body(examples=[examples.SAMPLE])],
    predictor: Predictor,
    detail: DetailQuery = "brief",
) -> Response:
    """Diagnose one sample. It needs at least three of H2, CH4, C2H6, C2H4 and C2H2."""
    return json_response(single_answer(predictor, sample, full=detail == "full"))


@router.post(
    "/diagnose/batch",
    response_model=BatchResults,
    responses=_OR_TABLE,
    openapi_extra=file_body(json=(schema_ref(Batch), examples.BATCH), csv=examples.BATCH_CSV),
)
def diagnose_batch(
    upload: Upload,
    predictor: Predictor,
    detail: DetailQuery = "brief",
    form: FormatQuery = "json",
    date_order: DateOrderQuery = None,
) -> Response:
    """Diagnose many samples, given as JSON, CSV or XLSX, each by its own levels."""
    rows = _rows(upload, date_order)
    if form == "json":
        return Response(results_json(predictor, rows, detail), media_type="application/json")
    from trafolens.dga.frames import results_frame

    return _download(results_frame(predictor, rows, detail), form, "dga-results")


@router.post(
    "/diagnose/columns", response_model=ResultColumns, openapi_extra=body_limit(limits.BULK_JSON_BYTES)
)
def diagnose_gas_columns(
    columns: Annotated[GasColumns, Body(examples=[examples.COLUMNS])], predictor: Predictor
) -> Response:
    """Diagnose a historian's columns of readings, at the least cost a row."""
    answer = columns_json(predictor, columns.samples(), columns.only_probabilities)
    return Response(answer, media_type="application/json")


@router.post("/history", response_model=HistoryReport, responses=_OR_TABLE, openapi_extra=_HISTORY_BODY)
def assess_gas_history(
    upload: Upload, predictor: Predictor, form: FormatQuery = "json", date_order: DateOrderQuery = None
) -> Response:
    """Judge the dated samples of one unit or a fleet: trends, the gas newly formed, and when to sample."""
    report = history_report(predictor, _rows(upload, date_order))
    if form == "json":
        return json_response(report)
    from trafolens.dga.frames import units_frame

    return _download(units_frame(predictor, report), form, "dga-history")


@router.post("/plot", response_class=SvgResponse, openapi_extra=_HISTORY_BODY)
def plot_duval(
    upload: Upload,
    diagram: Annotated[Diagram | None, Query(description="Default: the compartment's triangle.")] = None,
    unit_id: Annotated[str | None, Query(alias="id", description="The unit, among several.")] = None,
    compartment: Annotated[str | None, Query(description="As the history names it; default `main`.")] = None,
    date_order: DateOrderQuery = None,
) -> Response:
    """Draw one unit's samples on a Duval triangle or pentagon, as SVG."""
    return SvgResponse(unit_svg(_rows(upload, date_order), diagram, unit_id, compartment))


def _rows(upload: UploadedFile, date_order: DateOrder | None) -> Rows:
    if upload.is_json():
        return rows_from_json(upload.read(limits.BULK_JSON_BYTES))
    from trafolens.dga.lab_rows import rows_from_table

    return rows_from_table(upload.read(), date_order)


def _download(frame: "pl.DataFrame", form: Literal["csv", "xlsx"], stem: str) -> Response:
    from trafolens.files.writer import MEDIA_TYPES, write_table

    headers = {"Content-Disposition": f'attachment; filename="{stem}.{form}"'}
    return Response(write_table(frame, form), headers=headers, media_type=MEDIA_TYPES[form])


def _answer_together(predictor: DgaPredictor, records: Sequence[Sample]) -> list[bytes | None]:
    samples = Samples.of(records)
    results = answers_json(predictor, samples, predictor.diagnose(samples))
    return [None if is_error(answer) else answer for answer in results]


def _answer_columns(predictor: DgaPredictor, bodies: Sequence[GasColumns]) -> list[bytes | None]:
    def answer(columns: GasColumns) -> bytes | None:
        samples = columns.samples()
        if len(samples) > _INLINE_ROWS or np.count_nonzero(np.isnan(samples.gases_ppm[:, :5])) > _INLINE_GAPS:
            return None
        return columns_json(predictor, samples, columns.only_probabilities)

    return [*map(answer, bodies)]


SERVICE = Service(
    "dga",
    "Diagnose dissolved gases.",
    router,
    kinds=[KIND],
    fast_routes=[
        FastRoute("/v1/dga/diagnose", KIND, Sample, _answer_together),
        FastRoute("/v1/dga/diagnose/columns", KIND, GasColumns, _answer_columns),
    ],
)
