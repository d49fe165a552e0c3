"""A stored unit's temperatures in the hours ahead."""

from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import Field
from sqlalchemy import Engine

from trafolens.errors import ConflictError, InputError
from trafolens.fleet.answers.overload import OF_THE_HEAT, findings_against
from trafolens.fleet.answers.recent import PRESENT, no_ambient, recent_readings
from trafolens.fleet.answers.stored import stored_unit
from trafolens.fleet.models import Models
from trafolens.fleet.series.traces import QUARTER_HOUR_MS
from trafolens.readers.options import ReadingOptions
from trafolens.schema import Schema
from trafolens.thermal.limits import FORECAST_HOURS
from trafolens.thermal.model.estimate import Band, ThermalModel
from trafolens.thermal.model.predictor import FittedUnit
from trafolens.thermal.operation.forecast import INPUTS_EXACT_WARNING, Forecast, forecast
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.report.requests import TemperatureForecast
from trafolens.thermal.series.cleaning import Series, clean_series
from trafolens.thermal.series.intake import SeriesColumns, read_series
from trafolens.thermal.series.quality import instant
from trafolens.thermal.series.screening import MEASURED

_DAY_S = 86_400
# A fitted model scales its interval by the last two months' forecasts.
_FITTED_DAYS, _WEEK_DAYS = 62, 7
_REPEATS = (
    "No forecast of load and weather was given, so the last day repeats. The interval spans each hour's "
    "lowest and highest of the last week, and its 90 % is assumed."
)


class ForecastQuestion(Schema):
    """How far to look ahead."""

    horizon_h: int = Field(default=24, ge=1, le=FORECAST_HOURS)
    future: SeriesColumns | None = Field(default=None, description="A forecast of load and ambient.")


class UnitForecast(TemperatureForecast):
    """A stored unit's temperature, for each hour after its last reading."""

    asset: str
    as_of: datetime = Field(description="The last reading of the load.")


def unit_forecast(
    engine: Engine, models: Models, asset: str, question: ForecastQuestion, now: datetime
) -> UnitForecast:
    """Forecast from the measured temperature where a fitted model can, and otherwise simulate."""
    unit = stored_unit(engine, models, asset, now)
    days = _FITTED_DAYS if unit.nameplate.thermal_model else _WEEK_DAYS + 1
    recent = recent_readings(engine, models, unit, days, QUARTER_HOUR_MS, now)
    source, series = recent.source, _without_silent_sensors(recent.series)
    target = source.fit.physics.target if isinstance(source, FittedUnit) else None
    if "ambient_c" not in series.columns and not (
        isinstance(source, FittedUnit) and source.fit.physics.fixed_ambient_c is not None
    ):
        raise no_ambient("Let the historian push it.")
    if series.time_s[-1] - series.time_s[0] < _DAY_S - 3600:
        raise ConflictError("A forecast needs a day of readings. Ask again when they are stored.")
    future = None
    if question.future:
        rated = source.unit.model_copy(update={"rated_power_mva": unit.nameplate.rating_mva})
        try:
            future = read_series(question.future, ReadingOptions(), rated)
        except InputError as error:
            raise InputError(error.message, f"future.{(error.field or '').removeprefix('series.')}") from None
    if target in series.columns:
        ahead = forecast(source, series, question.horizon_h, future)
    else:
        ahead = _raised(source, series, _simulated(source, series, question.horizon_h, future))
    return UnitForecast(
        asset=unit.id,
        as_of=recent.as_of,
        column=ahead.column,
        time=[*map(instant, ahead.time_s)],
        temperature_c=ahead.band.mean_c.round(2),
        lower_c=ahead.band.lower_c.round(2),
        upper_c=ahead.band.upper_c.round(2),
        physics_c=None if ahead.physics_c is None else ahead.physics_c.round(2),
        warnings=[
            *(one.message for one in findings_against(unit) if one.kind in OF_THE_HEAT),
            *recent.warnings(now),
            *ahead.warnings,
        ],
        quality=series.quality,
        model=source.model,
        ignored_columns=[],
    )


def _without_silent_sensors(series: Series) -> Series:
    """A forecast starts at the last measurement, which must not lie in the past."""
    present = series.since(series.time_s[-1] - PRESENT.total_seconds()).columns
    silent = {name for name in MEASURED if name in present and np.isnan(present[name]).all()}
    return _without(series, silent)


def _without(series: Series, names: Collection[str]) -> Series:
    return replace(series, columns={name: x for name, x in series.columns.items() if name not in names})


def _simulated(source: ThermalModel, series: Series, horizon_h: int, future: Series | None) -> Forecast:
    """Run the model on load and ambient alone: those that are forecast, or else the last days'."""
    series = _without(series, MEASURED)
    if future:
        return forecast(source, series, horizon_h, future)
    now_s = series.time_s[-1]
    time_s = now_s + 900 * np.arange(1, 4 * horizon_h + 1)
    days = int(np.clip((now_s - series.time_s[0]) // _DAY_S, 1, _WEEK_DAYS))
    earlier_s = now_s - (now_s - time_s) % _DAY_S - _DAY_S * np.arange(days)[:, None]
    # A straight line across a gap is no day's cycle, so an earlier day stands in for it.
    is_seen = ~series.in_long_gap[series.time_s.searchsorted(earlier_s)]
    if not is_seen.any(0).all():
        raise ConflictError("The last week's readings leave some hours of the day out. Give future.")
    by_day: dict[str, Array] = {
        name: np.where(is_seen, np.interp(earlier_s, series.time_s, series.columns[name]), np.nan)
        for name in ("load_pu", "ambient_c")
        if name in series.columns
    }
    latest = is_seen.argmax(0)[None]
    choices: list[Callable[[Array, int], Any]] = [
        lambda rows, axis: np.take_along_axis(rows, latest, axis)[0],
        np.nanmin,
        np.nanmax,
    ]
    last, low, high = (
        forecast(
            source,
            series,
            horizon_h,
            clean_series(time_s, **{name: choose(rows, 0) for name, rows in by_day.items()}),
        )
        for choose in choices
    )
    mean_c = last.band.mean_c
    band = Band(mean_c, (mean_c - low.band.lower_c).clip(0), (high.band.upper_c - mean_c).clip(0))
    warnings = [_REPEATS if one == INPUTS_EXACT_WARNING else one for one in last.warnings]
    return replace(last, band=band, warnings=warnings)


def _raised(source: ThermalModel, series: Series, ahead: Forecast) -> Forecast:
    """Add what the last day's measurements lay above the model. A unit that runs cooler earns no credit."""
    estimate, excess_k = source.estimate(series, use_top_oil=False), 0.0
    for name in (name for name in MEASURED if name in series.columns):
        errors_k = series.columns[name] - estimate.band(name).mean_c
        # The last hour shows a failure that the day's mean would dilute.
        for span_s in (3600, _DAY_S):
            if len(late_k := errors_k[(series.time_s > series.time_s[-1] - span_s) & ~np.isnan(errors_k)]):
                excess_k = max(excess_k, float(late_k.mean()))
    if excess_k < 0.5:
        return ahead
    warning = f"The unit runs {excess_k:.0f} K above the model, which was added."
    band = replace(ahead.band, mean_c=ahead.band.mean_c + excess_k)
    return replace(ahead, band=band, warnings=[*ahead.warnings, warning])
