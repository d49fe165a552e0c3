"""Routes of the thermal service. Each takes JSON, or a file with the rest of that JSON in `?settings=`."""

import json
from collections.abc import Callable
from typing import Annotated, Any, BinaryIO, Literal

import orjson
from fastapi import Depends, Query, Response
from pydantic import BaseModel

from trafolens import limits
from trafolens.errors import InputError
from trafolens.infrared import limits as infrared_limits
from trafolens.infrared.inspection import InfraredInspection, InfraredRequest, inspect, read_thermogram
from trafolens.long_json import parse_long_json
from trafolens.schema import NAME_PATTERN, SchemaT, parse_json, to_json
from trafolens.thermal.model.kind import KIND
from trafolens.thermal.model.predictor import FittedUnit
from trafolens.thermal.operation.warming import warm_up
from trafolens.thermal.report import answers, requests
from trafolens.thermal.report.answers import Answer, Question, RequestT
from trafolens.thermal.report.rows import rows_of, summary_of
from trafolens.thermal.series.intake import SeriesColumns, long_column
from trafolens_services.http.bodies import Upload, UploadedFile, file_body
from trafolens_services.http.context import AppContext
from trafolens_services.http.openapi import schema_ref
from trafolens_services.http.routing import body_limit, json_response, long_json_response, new_router
from trafolens_services.http.service import Service
from trafolens_services.http.tables import OR_A_TABLE, TableQuery, long_download, naming_ignored
from trafolens_services.thermal import examples

router = new_router("/v1/thermal", "thermal")

Format = Annotated[Literal["json", "png"], Query(alias="format", description="`png` gives a picture.")]
RowsFormat = Annotated[
    Literal["json", "png", "parquet", "arrow"],
    Query(
        alias="format",
        description="`png` gives a picture. A table gives the rows, and the rest in the header `X-Summary`.",
    ),
]
FileSettings = Annotated[
    str | None, Query(description="With a file as the body: the JSON request, without its series or matrix.")
]
FittedName = Annotated[
    str | None, Query(pattern=NAME_PATTERN, description="A fitted unit, which replaces `transformer`.")
]


def _parsed(
    schema: type[SchemaT],
    upload: UploadedFile,
    settings: str | None,
    limit_bytes: int,
) -> tuple[SchemaT, BinaryIO | None]:
    """Return the request, and the file if the body is one."""
    if not upload.is_json():
        file = upload.require()
        return parse_json(schema, (settings or "{}").encode(), "settings"), file
    if settings:
        raise InputError("The body is JSON, so put these in it.", "settings")
    return parse_long_json(schema, upload.read(limit_bytes), {SeriesColumns: long_column}), None


class _Call:
    """What every route about a series is called with."""

    def __init__(
        self,
        upload: Upload,
        context: AppContext,
        table: TableQuery,
        model: FittedName = None,
        settings: FileSettings = None,
    ) -> None:
        self.upload, self.table, self.settings = upload, table, settings
        self.fitted: FittedUnit | None = context.models(KIND).get(model) if model else None

    def answer(
        self,
        schema: type[RequestT],
        work: Callable[[Question[RequestT]], Answer[requests.Report]],
        form: RowsFormat,
    ) -> Response:
        request, table = _parsed(schema, self.upload, self.settings, limits.SERIES_JSON_BYTES)
        request = request.model_copy(update={name: value for name, value in self.table if value is not None})
        question = Question(request, table, self.fitted, form="json" if form == "json" else "table")
        if form == "png":
            answer = work(question)
            return naming_ignored(_png(answer.picture()), answer.result.ignored_columns)
        # Without the picture, the arrays behind it are freed before the answer is written.
        result = work(question).result
        if form == "json":
            return long_json_response(result, orjson.OPT_NAIVE_UTC)
        response = long_download([rows_of(result, is_read_by_people=False)], form, "temperatures")
        response.headers["X-Summary"] = json.dumps(json.loads(to_json(summary_of(result))))
        return naming_ignored(response, result.ignored_columns)


Call = Annotated[_Call, Depends()]


def _png(picture: bytes) -> Response:
    return Response(picture, media_type="image/png")


def _described(
    request: type[BaseModel],
    example: object,
    answer: type[BaseModel],
    limit_bytes: int = limits.SERIES_JSON_BYTES,
    has_rows: bool = False,
) -> dict[str, Any]:
    tables = {
        kind: file for kind, file in OR_A_TABLE[200]["content"].items() if has_rows and "apache" in kind
    }
    return {
        "response_model": answer,
        "responses": {
            200: {"content": {"image/png": {"schema": {"type": "string", "format": "binary"}}} | tables}
        },
        "openapi_extra": file_body(json=(schema_ref(request), example)) | body_limit(limit_bytes),
    }


@router.post(
    "/simulate",
    **_described(
        requests.SimulationRequest, examples.SIMULATION, requests.SimulatedTemperatures, has_rows=True
    ),
)
def simulate_temperatures(call: Call, form: RowsFormat = "json") -> Response:
    """Give top oil and hot spot for each reading of load and ambient, and the life that they cost."""
    return call.answer(requests.SimulationRequest, answers.answer_simulation, form)


@router.post(
    "/forecast",
    **_described(requests.ForecastRequest, examples.FORECAST, requests.TemperatureForecast, has_rows=True),
)
def forecast_temperature(call: Call, form: RowsFormat = "json") -> Response:
    """Forecast by the hour. With a fitted model and a measured temperature, `future` is optional."""
    return call.answer(requests.ForecastRequest, answers.answer_forecast, form)


@router.post("/cooling", **_described(requests.CoolingRequest, examples.COOLING, requests.CoolingReport))
def check_unit_cooling(call: Call, form: Format = "json") -> Response:
    """Alarm when a measured temperature stays above what load and ambient explain."""
    return call.answer(requests.CoolingRequest, answers.answer_cooling, form)


@router.post("/overload", **_described(requests.OverloadRequest, examples.OVERLOAD, requests.OverloadReport))
def overload_headroom(call: Call, form: Format = "json") -> Response:
    """Give the permissible load for each duration, and the time to a limit at each load."""
    return call.answer(requests.OverloadRequest, answers.answer_overload, form)


@router.post("/life", **_described(requests.LifeRequest, examples.LIFE, requests.LifeReport))
def estimate_paper_life(call: Call, form: Format = "json") -> Response:
    """Give the paper's remaining life as a distribution, with its assumptions. No field data validates it."""
    return call.answer(requests.LifeRequest, answers.answer_life, form)


@router.post(
    "/infrared",
    **_described(InfraredRequest, examples.INFRARED, InfraredInspection, infrared_limits.FILE_BYTES),
)
def inspect_infrared(upload: Upload, settings: FileSettings = None, form: Format = "json") -> Response:
    """Find and grade the hot regions of a radiometric FLIR JPEG or a matrix of temperatures."""
    request, file = _parsed(InfraredRequest, upload, settings, infrared_limits.FILE_BYTES)
    thermogram = read_thermogram(request, file.read() if file else None)
    inspection = inspect(thermogram, request)
    if form == "json":
        return json_response(inspection.model_dump())
    from trafolens.infrared.picture import annotated_png

    return _png(annotated_png(thermogram, inspection))


SERVICE = Service(
    "thermal",
    "Follow temperatures, overload headroom, insulation life and infrared hot spots.",
    router,
    kinds=[KIND],
    warm_up=warm_up,
)
