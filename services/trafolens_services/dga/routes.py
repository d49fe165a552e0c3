"""Routes of the DGA service. Whatever needs polars is imported on first use, to start fast and small."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from fastapi import Body, Depends, Query, Response

from trafolens import limits
from trafolens.dga.model.kind import KIND
from trafolens.dga.model.predictor import DgaPredictor
from trafolens.dga.report.brief import brief_fields
from trafolens.dga.report.columns import GasColumns, ProbabilityColumns, ResultColumns, result_columns
from trafolens.dga.report.full import single_result
from trafolens.dga.report.history_results import HistoryReport
from trafolens.dga.report.plots import Diagram
from trafolens.dga.report.results import BatchResults, Diagnosis, FullDiagnosis
from trafolens.long_json import emptying
from trafolens.readers.options import GasUnit, LabOptions
from trafolens.records.gases import Batch, Sample, Samples
from trafolens_services.dga import electrical, examples, oil
from trafolens_services.http.bodies import Upload, file_body
from trafolens_services.http.context import predictor_of
from trafolens_services.http.fastpath import FastRoute
from trafolens_services.http.openapi import schema_ref
from trafolens_services.http.routing import body_limit, json_response, new_router
from trafolens_services.http.service import Service
from trafolens_services.http.tables import OR_A_TABLE, TableQuery, download, naming_ignored

if TYPE_CHECKING:
    from trafolens.records.laboratory import LabSamples

router = new_router("/v1/dga", "dga")
Predictor = Annotated[DgaPredictor, Depends(predictor_of(KIND))]
DetailQuery = Annotated[
    Literal["brief", "full"],
    Query(description="`full` adds the further methods, the sources of uncertainty and the prose."),
]
FormatQuery = Annotated[Literal["json", "csv", "xlsx"], Query(alias="format")]

# Each is about a millisecond of work, which a hop to a thread would make much dearer.
_INLINE_ROWS, _INLINE_GAPS = 2_500, 50
_HISTORY_BODY = file_body(json=(schema_ref(Batch), examples.HISTORY), csv=examples.HISTORY_CSV)


class SvgResponse(Response):
    media_type = "image/svg+xml"


def _lab_samples(
    upload: Upload,
    table: TableQuery,
    gas_unit: Annotated[
        GasUnit | None, Query(description="Of a file's fault gases, if it is asked for.")
    ] = None,
) -> "LabSamples":
    from trafolens.readers.laboratory.json_samples import read_json_samples

    if upload.is_json():
        return read_json_samples(upload.read(limits.BULK_JSON_BYTES))
    from trafolens.readers.laboratory.table import read_gas_table

    return read_gas_table(upload.read(), LabOptions(**dict(table), gas_unit=gas_unit))


Lab = Annotated[Any, Depends(_lab_samples)]


@router.post("/diagnose", response_model=Diagnosis | FullDiagnosis)
async def diagnose(
    sample: Annotated[Sample, Body(examples=[examples.SAMPLE])],
    predictor: Predictor,
    detail: DetailQuery = "brief",
) -> Response:
    """Diagnose one sample. It needs at least three of H2, CH4, C2H6, C2H4 and C2H2."""
    return json_response(single_result(predictor, sample, full=detail == "full"))


@router.post(
    "/diagnose/batch",
    response_model=BatchResults,
    responses=OR_A_TABLE,
    openapi_extra=file_body(json=(schema_ref(Batch), examples.BATCH), csv=examples.BATCH_CSV),
)
def diagnose_batch(
    lab: Lab, predictor: Predictor, detail: DetailQuery = "brief", form: FormatQuery = "json"
) -> Response:
    """Diagnose many samples, given as JSON, CSV or XLSX, each by its own levels."""
    from trafolens.dga.report.batch import results_json
    from trafolens.dga.report.tables import results_frame

    if form == "json":
        return Response(results_json(predictor, lab, detail), media_type="application/json")
    response = download(results_frame(predictor, lab, detail), form, "dga-results")
    return naming_ignored(response, lab.account.ignored_columns)


@router.post(
    "/diagnose/columns",
    response_model=ResultColumns | ProbabilityColumns,
    openapi_extra=body_limit(limits.BULK_JSON_BYTES),
)
def diagnose_gas_columns(
    columns: Annotated[GasColumns, Body(examples=[examples.COLUMNS])], predictor: Predictor
) -> Response:
    """Diagnose a historian's columns of readings, at the least cost a row."""
    return json_response(result_columns(predictor, columns.samples(), columns.only_probabilities))


@router.post("/history", response_model=HistoryReport, responses=OR_A_TABLE, openapi_extra=_HISTORY_BODY)
def assess_gas_history(lab: Lab, predictor: Predictor, form: FormatQuery = "json") -> Response:
    """Judge the dated samples of one unit or a fleet: trends, the gas newly formed, and when to sample."""
    from trafolens.dga.report.histories import history_report
    from trafolens.dga.report.tables import units_frame

    if form == "json":
        report = history_report(predictor, lab)
        return json_response(vars(report) | {"units": emptying(report.units)})
    return naming_ignored(
        download(units_frame(predictor, lab), form, "dga-history"), lab.account.ignored_columns
    )


@router.post("/plot", response_class=SvgResponse, openapi_extra=_HISTORY_BODY)
def plot_duval(
    lab: Lab,
    diagram: Annotated[Diagram | None, Query(description="Default: the oil's own triangle.")] = None,
    unit_id: Annotated[str | None, Query(alias="id", description="The unit, among several.")] = None,
    compartment: Annotated[str | None, Query(description="As the history names it; default `main`.")] = None,
) -> Response:
    """Draw one unit's samples on a Duval triangle or pentagon, as SVG."""
    from trafolens.dga.report.units import unit_svg

    return naming_ignored(
        SvgResponse(unit_svg(lab, diagram, unit_id, compartment)), lab.account.ignored_columns
    )


def _answer_together(predictor: DgaPredictor, records: Sequence[Sample]) -> list[dict[str, Any] | None]:
    return [None if "error" in fields else fields for fields in brief_fields(predictor, Samples.of(records))]


def _answer_columns(predictor: DgaPredictor, bodies: Sequence[GasColumns]) -> list[ProbabilityColumns | None]:
    def answer(columns: GasColumns) -> ProbabilityColumns | None:
        samples = columns.samples()
        if len(samples) > _INLINE_ROWS or np.count_nonzero(np.isnan(samples.fault_gases_ppm)) > _INLINE_GAPS:
            return None
        return result_columns(predictor, samples, columns.only_probabilities)

    return [*map(answer, bodies)]


SERVICE = Service(
    "dga",
    "Diagnose dissolved gases.",
    router,
    further_routers=[oil.router, electrical.router],
    kinds=[KIND],
    fast_routes=[
        FastRoute("/v1/dga/diagnose", KIND, Sample, _answer_together),
        FastRoute("/v1/dga/diagnose/columns", KIND, GasColumns, _answer_columns),
    ],
)
