"""Each question, from a request to its answer. Routes and commands both call these."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trafolens.errors import InputError
from trafolens.readers.tables.sources import TableSource
from trafolens.thermal.life.case import history_origin, hot_spot_periods
from trafolens.thermal.life.particles import remaining_life
from trafolens.thermal.limits import PRESENT_HOURS
from trafolens.thermal.model.estimate import Band, HeatRunModel, ThermalModel
from trafolens.thermal.model.predictor import FittedUnit
from trafolens.thermal.operation.alarm import check_cooling, expected_band
from trafolens.thermal.operation.forecast import forecast
from trafolens.thermal.operation.overload import overload
from trafolens.thermal.operation.simulation import UNKNOWN_TAP_WARNING, lacks_taps, simulate
from trafolens.thermal.physics.ageing import IEEE_NORMAL_LIFE_H, IEEE_REFERENCE_C
from trafolens.thermal.physics.blocks import Pending, blockwise
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.report import requests
from trafolens.thermal.series.cleaning import Series
from trafolens.thermal.series.intake import SeriesColumns, read_series

RequestT = TypeVar("RequestT", bound=requests.ThermalRequest)
ResultT = TypeVar("ResultT", bound=requests.Report, covariant=True)


@dataclass(frozen=True)
class Question(Generic[RequestT]):
    """A request, with the files and the fitted model that came beside it.

    Attributes:
        form: What the answer is for. `library` gives arrays, and times as a list of ISO 8601. The others
            leave times and intervals to be worked out as they are written: `json` as text, and `table` as
            instants and in single precision.
    """

    request: RequestT
    table: TableSource = None
    fitted: FittedUnit | None = None
    future_table: TableSource = None
    form: Literal["library", "json", "table"] = "library"

    def times(self, time_s: Array) -> list[str | None] | pl.Series | NDArray[np.datetime64]:
        """Return the answer's times, in UTC."""
        if np.isnan(time_s).any():
            instants = pl.Series(np.round(time_s * 1e3)).cast(pl.Int64, strict=False)
        else:
            time_ms = blockwise(lambda block_s: np.round(block_s * 1e3), time_s, dtype=np.int64)
            if self.form == "json" and not blockwise(lambda block: block % 1000, time_ms, dtype=bool).any():
                return time_ms.view("datetime64[ms]")
            instants = pl.Series(time_ms)
        if self.form == "table":
            return instants.cast(pl.Datetime("ms", "UTC"))
        text = instants.cast(pl.Datetime("ms")).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return text if self.form == "json" else text.to_list()

    def source(self) -> ThermalModel:
        """Return the fitted model, or else the request's transformer."""
        if self.fitted:
            return self.fitted
        if self.request.transformer is None:
            raise InputError("Describe the transformer, or name a fitted model.", "transformer")
        return HeatRunModel(self.request.transformer)

    def read(self, readings: "SeriesColumns | TableSource") -> Series | None:
        """Clean a series, in the time zone of the model's training data unless another is named."""
        if readings is None:
            return None
        options, unit = self.request, self.fitted.unit if self.fitted else self.request.transformer
        if self.fitted and options.time_zone is None:
            options = options.model_copy(update={"time_zone": self.fitted.fit.time_zone})
        return read_series(readings, options, unit)

    def series_if_any(self) -> Series | None:
        """Return the readings of the table or of the request."""
        if self.table is not None and self.request.series is not None:
            raise InputError("Send the series as a table or as JSON, not as both.", "series")
        return self.read(self.request.series if self.table is None else self.table)

    def series(self) -> Series:
        """Return the readings, which this question needs."""
        if (series := self.series_if_any()) is None:
            raise InputError("This is required. Add it.", "series")
        return series


@dataclass(frozen=True)
class Answer(Generic[ResultT]):
    """A result, and the way to a PNG of it."""

    result: ResultT
    picture: Callable[[], bytes]


def _drawn(plot: str, *subjects: object) -> bytes:
    # matplotlib takes half a second and tens of megabytes to load, and most callers want no picture.
    picture: bytes = getattr(import_module("trafolens.thermal.report.plots"), plot)(*subjects)
    return picture


def _origin(source: ThermalModel, series: Series) -> dict[str, Any]:
    return {"quality": series.quality, "model": source.model} | _ignored(series)


def _ignored(*tables: Series | None) -> dict[str, Any]:
    return {"ignored_columns": [name for series in tables if series for name in series.ignored_columns]}


def answer_simulation(
    question: Question[requests.SimulationRequest],
) -> Answer[requests.SimulatedTemperatures]:
    """Give temperatures and ageing."""
    source, series, request = question.source(), question.series(), question.request
    run = simulate(source, series, request.stepping, request.start)
    rows, estimate = series.for_input_rows, run.estimate
    duration_h = float(series.time_s[-1] - series.time_s[0]) / 3600
    has_times = question.table is not None or question.form == "table"
    dtype = np.float32 if question.form == "table" else np.float64

    def edge(band: Band, side: np.ufunc, distance_k: Array) -> Array | Pending:
        column = Pending(lambda *block: side(*block).round(1), (band.mean_c, distance_k), dtype)
        return rows(column[:]) if question.form == "library" or series.input_rows is not None else column

    oil, hot_spot = estimate.top_oil, estimate.hot_spot
    result = requests.SimulatedTemperatures(
        time=question.times(rows(series.time_s)) if has_times else None,
        top_oil_c=rows(oil.mean_c),
        hot_spot_c=rows(hot_spot.mean_c),
        **{f"hot_spot_{name}_c": rows(hot_spot_c) for name, hot_spot_c in estimate.windings_c.items()},
        top_oil_lower_c=edge(oil, np.subtract, oil.below_k),
        top_oil_upper_c=edge(oil, np.add, oil.above_k),
        hot_spot_lower_c=edge(hot_spot, np.subtract, hot_spot.below_k),
        hot_spot_upper_c=edge(hot_spot, np.add, hot_spot.above_k),
        physics_hot_spot_c=rows(estimate.physics_hot_spot_c.round(2)) if question.fitted else None,
        loss_of_life_h=run.loss_of_life_h,
        loss_of_life_high_h=run.loss_of_life_high_h,
        winding_loss_of_life_h=run.winding_loss_of_life_h or None,
        duration_h=duration_h,
        ieee=requests.IeeeAgeing(
            equivalent_ageing_factor=run.ieee_loss_of_life_h / (duration_h or 1),
            loss_of_life_pct=100 * run.ieee_loss_of_life_h / IEEE_NORMAL_LIFE_H,
            reference_c=IEEE_REFERENCE_C[source.unit.paper],
        ),
        warnings=run.warnings(),
        **_origin(source, series),
    )
    return Answer(result, lambda: _drawn("simulation_png", run))


def answer_forecast(question: Question[requests.ForecastRequest]) -> Answer[requests.TemperatureForecast]:
    """Give the hours ahead."""
    series, request = question.series(), question.request
    try:
        future = question.read(request.future if question.future_table is None else question.future_table)
    except InputError as error:
        raise InputError(error.message, f"future.{(error.field or '').removeprefix('series.')}") from None
    source = question.source()
    ahead = forecast(source, series, request.horizon_h, future)
    result = requests.TemperatureForecast(
        column=ahead.column,
        time=question.times(ahead.time_s),
        temperature_c=ahead.band.mean_c.round(2),
        lower_c=ahead.band.lower_c.round(2),
        upper_c=ahead.band.upper_c.round(2),
        physics_c=None if ahead.physics_c is None else ahead.physics_c.round(2),
        warnings=ahead.warnings,
        **_origin(source, series) | _ignored(series, future),
    )
    return Answer(result, lambda: _drawn("forecast_png", series, ahead))


def answer_cooling(question: Question[requests.CoolingRequest]) -> Answer[requests.CoolingReport]:
    """Give the cooling alarm."""
    source, series, request = question.source(), question.series(), question.request
    check = check_cooling(source, series, request.margin_k, request.hold_h)
    return Answer(
        requests.CoolingReport(**dict(check), **_ignored(series)),
        lambda: _drawn("cooling_png", series, expected_band(source, series)[1], check),
    )


def answer_overload(question: Question[requests.OverloadRequest]) -> Answer[requests.OverloadReport]:
    """Give permissible loads and times to a limit."""
    source, series = question.source(), question.series_if_any()
    headroom = overload(source, question.request, series)
    if headroom.as_of and datetime.now(UTC) - headroom.as_of > timedelta(hours=PRESENT_HOURS):
        dated = (
            f"The readings end at {headroom.as_of:%Y-%m-%d %H:%M} UTC. These loads held then, and do not "
            "tell what the unit may carry now."
        )
        headroom = headroom.model_copy(update={"warnings": [dated, *headroom.warnings]})
    return Answer(
        requests.OverloadReport(**dict(headroom), **_ignored(series)),
        lambda: _drawn("overload_png", headroom),
    )


def answer_life(question: Question[requests.LifeRequest]) -> Answer[requests.LifeReport]:
    """Give the remaining life."""
    case, series = question.request, question.series_if_any()
    as_of = case.as_of or datetime.now(UTC).date()
    unit = question.fitted.unit if question.fitted else case.transformer
    if case.paper is None and unit and "paper" in unit.model_fields_set:
        case = case.model_copy(update={"paper": unit.paper})
    model, warnings = None, []
    if series is not None:
        if not case.in_service <= series.quality.start.date() <= series.quality.end.date() <= as_of:
            raise InputError(f"The series must lie between in_service and {as_of}.", "series.time")
        hot_spot_c, changes = series.columns.get("hot_spot_c"), dict[str, Any]()
        if hot_spot_c is None or (unit and "load_pu" in series.columns):
            run = simulate(question.source(), series)
            hot_spot_c, model = run.best_hot_spot_c, run.source.model
            changes["history_from"] = history_origin(run.source, series)
            warnings += [UNKNOWN_TAP_WARNING] * lacks_taps(run.source, series)
        if "ambient_c" in series.columns and "mean_ambient_c" not in case.model_fields_set:
            changes["mean_ambient_c"] = float(series.columns["ambient_c"].mean())
        if series.unseen.any():
            warnings.append("The series has gaps or frozen readings. Long gaps count as unrecorded time.")
        periods = hot_spot_periods(series, hot_spot_c, case.paper or "kraft")
        case = case.model_copy(update=changes | {"history": [*case.history, *periods]})
    life = remaining_life(case, as_of)
    fields = dict(life) | {
        "warnings": [*life.warnings, *warnings],
        "quality": series.quality if series else None,
    }
    result = requests.LifeReport(**fields, model=model, **_ignored(series))
    return Answer(result, lambda: _drawn("life_png", life, case.end_dp))
