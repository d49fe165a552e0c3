"""Each question, from a request to its answer. Routes and commands both call these."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from trafolens.errors import InputError
from trafolens.thermal import requests
from trafolens.thermal.ageing import IEEE_NORMAL_LIFE_H, IEEE_REFERENCE_C
from trafolens.thermal.alarm import check_cooling, expected_band
from trafolens.thermal.estimate import Nameplate, ThermalModel
from trafolens.thermal.forecast import forecast
from trafolens.thermal.iec import Array
from trafolens.thermal.life import remaining_life
from trafolens.thermal.life_case import history_origin, hot_spot_periods
from trafolens.thermal.overload import overload
from trafolens.thermal.predictor import FittedUnit
from trafolens.thermal.readings import SeriesColumns, read_series
from trafolens.thermal.series import Series
from trafolens.thermal.simulation import simulate

RequestT = TypeVar("RequestT", bound=requests.ThermalRequest)


@dataclass(frozen=True)
class Question(Generic[RequestT]):
    """A request, with the files and the fitted model that came beside it."""

    request: RequestT
    table: bytes | None = None
    fitted: FittedUnit | None = None
    future_table: bytes | None = None

    def source(self) -> ThermalModel:
        """Return the fitted model, or else the request's transformer."""
        if self.fitted:
            return self.fitted
        if self.request.transformer is None:
            raise InputError("Describe the transformer, or name a fitted model.", "transformer")
        return Nameplate(self.request.transformer)

    def read(self, readings: SeriesColumns | bytes | None) -> Series | None:
        """Clean a series, in the time zone of the model's training data unless another is named."""
        if readings is None:
            return None
        options, unit = self.request, self.fitted.unit if self.fitted else self.request.transformer
        if self.fitted and options.time_zone is None:
            options = options.model_copy(update={"time_zone": self.fitted.fit.time_zone})
        return read_series(readings, options, unit.rated_power_mva if unit else None)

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
class Answer:
    """A document of JSON values and NumPy arrays, and the way to a PNG of it."""

    document: dict[str, Any]
    picture: Callable[[], bytes]


def _drawn(plot: str, *subjects: object) -> bytes:
    # matplotlib takes half a second and tens of megabytes to load, and most callers want no picture.
    picture: bytes = getattr(import_module("trafolens.thermal.plots"), plot)(*subjects)
    return picture


def _iso(time_s: Array) -> list[str | None]:
    instants = pl.Series(np.round(time_s * 1e3)).fill_nan(None).cast(pl.Int64).cast(pl.Datetime("ms"))
    return instants.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").to_list()


def _origin(source: ThermalModel, series: Series) -> dict[str, Any]:
    return {"quality": series.quality.model_dump(mode="json"), "model": source.model.model_dump()}


def answer_simulation(question: Question[requests.SimulationRequest]) -> Answer:
    """Give temperatures and ageing, as `SimulatedTemperatures`."""
    source, series, request = question.source(), question.series(), question.request
    run = simulate(source, series, request.stepping, request.start)
    rows, estimate = series.for_input_rows, run.estimate
    duration_h = float(series.time_s[-1] - series.time_s[0]) / 3600
    document = {
        "time": None if question.table is None else _iso(rows(series.time_s)),
        "top_oil_c": rows(estimate.top_oil.mean_c),
        "hot_spot_c": rows(estimate.hot_spot.mean_c),
        "top_oil_lower_c": rows(estimate.top_oil.lower_c.round(1)),
        "top_oil_upper_c": rows(estimate.top_oil.upper_c.round(1)),
        "hot_spot_lower_c": rows(estimate.hot_spot.lower_c.round(1)),
        "hot_spot_upper_c": rows(estimate.hot_spot.upper_c.round(1)),
        "physics_hot_spot_c": rows(estimate.physics_hot_spot_c.round(2)) if question.fitted else None,
        "loss_of_life_h": run.loss_of_life_h,
        "loss_of_life_high_h": run.loss_of_life_high_h,
        "duration_h": duration_h,
        "ieee": {
            "equivalent_ageing_factor": run.ieee_loss_of_life_h / (duration_h or 1),
            "loss_of_life_pct": 100 * run.ieee_loss_of_life_h / IEEE_NORMAL_LIFE_H,
            "reference_c": IEEE_REFERENCE_C[source.unit.paper],
        },
        "warnings": run.warnings(),
    }
    return Answer(document | _origin(source, series), lambda: _drawn("simulation_png", run))


def answer_forecast(question: Question[requests.ForecastRequest]) -> Answer:
    """Give the hours ahead, as `TemperatureForecast`."""
    series, request = question.series(), question.request
    try:
        future = question.read(question.future_table or request.future)
    except InputError as error:
        raise InputError(error.message, f"future.{(error.field or '').removeprefix('series.')}") from None
    source = question.source()
    result = forecast(source, series, request.horizon_h, future)
    document = {
        "column": result.column,
        "time": _iso(result.time_s),
        "temperature_c": result.band.mean_c.round(2),
        "lower_c": result.band.lower_c.round(2),
        "upper_c": result.band.upper_c.round(2),
        "physics_c": None if result.physics_c is None else result.physics_c.round(2),
        "warnings": result.warnings,
    }
    return Answer(document | _origin(source, series), lambda: _drawn("forecast_png", series, result))


def answer_cooling(question: Question[requests.CoolingRequest]) -> Answer:
    """Give the cooling alarm, as `CoolingCheck`."""
    source, series, request = question.source(), question.series(), question.request
    check = check_cooling(source, series, request.margin_k, request.hold_h)
    return Answer(
        check.model_dump(mode="json"),
        lambda: _drawn("cooling_png", series, expected_band(source, series)[1], check),
    )


def answer_overload(question: Question[requests.OverloadRequest]) -> Answer:
    """Give permissible loads and times to a limit, as `OverloadHeadroom`."""
    headroom = overload(question.source(), question.request, question.series_if_any())
    return Answer(headroom.model_dump(mode="json"), lambda: _drawn("overload_png", headroom))


def answer_life(question: Question[requests.LifeRequest]) -> Answer:
    """Give the remaining life, as `LifeReport`."""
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
            hot_spot_c, model = run.best_hot_spot_c, run.source.model.model_dump()
            changes["history_from"] = history_origin(run.source, series)
        if "ambient_c" in series.columns and "mean_ambient_c" not in case.model_fields_set:
            changes["mean_ambient_c"] = float(series.columns["ambient_c"].mean())
        if series.unseen.any():
            warnings.append("The series has gaps or frozen readings. Long gaps count as unrecorded time.")
        periods = hot_spot_periods(series, hot_spot_c, case.paper or "kraft")
        case = case.model_copy(update=changes | {"history": [*case.history, *periods]})
    life = remaining_life(case, as_of)
    document = life.model_dump(mode="json") | {
        "warnings": [*life.warnings, *warnings],
        "quality": series.quality.model_dump(mode="json") if series else None,
        "model": model,
    }
    return Answer(document, lambda: _drawn("life_png", life, case.end_dp))
