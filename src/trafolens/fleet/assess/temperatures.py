"""A unit's stored load and temperatures as a series, and what the thermal library makes of them."""

from datetime import date, datetime
from typing import Any

import numpy as np

from trafolens.errors import InputError
from trafolens.fleet.database import DAY_MS
from trafolens.fleet.models import Models
from trafolens.fleet.series.blocks import THERMAL
from trafolens.fleet.series.signals import Signals
from trafolens.fleet.series.traces import FOR_EVER_MS, side_by_side, step_end_ms
from trafolens.health.evidence.paper import LifeEvidence
from trafolens.records.nameplate import Nameplate, Paper
from trafolens.schema import parse_json
from trafolens.thermal import limits
from trafolens.thermal.life.case import HistoryOrigin, HotSpotPeriod, LifeCase, PaperResult
from trafolens.thermal.life.particles import remaining_life
from trafolens.thermal.model import estimate
from trafolens.thermal.model.estimate import ThermalModel
from trafolens.thermal.model.kind import KIND
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.unit import ThermalUnit
from trafolens.thermal.series.cleaning import Series, clean_series

HEAT_RUN = ("cooling", "top_oil_rise_k", "hot_spot_gradient_k", "loss_ratio")

# By name, the columns that have any value, and `time_s`.
Steps = dict[str, Array]

_THERMAL = tuple(name for name in THERMAL if name != "cooling_stage")
_NEAR_S = 2 * 3600


def thermal_model(unit: Nameplate, models: Models) -> ThermalModel | None:
    """Return the unit's fitted model, or else its heat run's, if the register has either."""
    if unit.thermal_model:
        return models(KIND).get(unit.thermal_model)
    fields = {name: getattr(unit, name) for name in HEAT_RUN}
    if None in fields.values():
        return None
    stages = [stage.model_dump() for stage in unit.cooling_stages or []]
    return estimate.HeatRunModel(
        parse_json(ThermalUnit, fields | {"paper": unit.paper or "kraft", "cooling_stages": stages})
    )


def last_reading_ms(signals: Signals, until_ms: int = FOR_EVER_MS) -> int | None:
    """Return the time of the last load or temperature."""
    times_ms = (signals[name].last_ms(until_ms) for name in _THERMAL if name in signals)
    return max(filter(None, times_ms), default=None)


def load_series(
    signals: Signals,
    unit: Nameplate,
    source: ThermalModel | None,
    days: float,
    step_ms: int,
    first_ms: int = 0,
) -> Series | None:
    """Return the last days that have readings, from `first_ms` on."""
    if (last_ms := last_reading_ms(signals)) is None or last_ms < first_ms:
        return None
    return series_of(load_steps(signals, unit, days, step_ms, last_ms, first_ms), source)


def load_steps(
    signals: Signals, unit: Nameplate, days: float, step_ms: int, last_ms: int, first_ms: int
) -> Steps:
    """Return the days up to `last_ms` as means over steps, which puts all tags on one clock."""
    first_ms = max(step_end_ms(last_ms - round(days * DAY_MS), step_ms) + 1, first_ms)
    means = {name: signals[name].means(step_ms, first_ms, last_ms) for name in THERMAL if name in signals}
    ends_ms, steps = side_by_side(
        {name: (step_end_ms(own["at_ms"], step_ms), own["value"]) for name, own in means.items()}
    )
    if "load_mva" in steps and unit.rating_mva:
        from_mva = steps["load_mva"] / unit.rating_mva
        given = steps.get("load_pu", from_mva)
        steps["load_pu"] = np.where(np.isnan(given), from_mva, given)
    if (stage := steps.get("cooling_stage")) is not None:
        # A stage is sent when it changes, and holds until then.
        sent = np.flatnonzero(~np.isnan(stage))
        steps["cooling_stage"] = stage[
            sent[(sent.searchsorted(range(len(stage)), "right") - 1).clip(0)]
        ].round()
    return steps | {"time_s": ends_ms / 1000}


def series_of(steps: Steps, source: ThermalModel | None) -> Series:
    """Clean those steps. The cooling stage counts only for a model that has stages."""
    if "load_mva" in steps and "load_pu" not in steps:
        raise InputError("A load in MVA needs the unit's rating. Set it.", "rating_mva")
    names = [*_THERMAL, *(["cooling_stage"] if source and source.unit.cooling_stages else [])]
    columns: dict[str, Any] = {name: steps[name] for name in names if name in steps and name != "load_mva"}
    for name in columns.keys() & {"load_pu", "ambient_c"}:
        columns[name] = _at_every_step(steps["time_s"], columns[name])
    return clean_series(steps["time_s"], **columns)


def _at_every_step(time_s: Array, values: Array) -> Array:
    """Fill the steps near a tag's own readings. Tags that never share a step would leave no row whole."""
    if not np.isnan(values).any():
        return values
    own_s = time_s[~np.isnan(values)]
    after = own_s.searchsorted(time_s)
    distance_s = np.abs(own_s.take([after - 1, after], mode="clip") - time_s).min(axis=0)
    return np.where(distance_s <= _NEAR_S, np.interp(time_s, own_s, values[~np.isnan(values)]), np.nan)


def life_evidence(
    paper: Paper | None,
    age_years: float,
    history: list[HotSpotPeriod],
    history_from: HistoryOrigin,
    results: list[PaperResult],
    now: datetime,
) -> LifeEvidence | None:
    """Estimate the paper's life, where anything but the age speaks of it."""
    dates = [result.sampled_on for result in results] + [period.start for period in history]
    if not dates:
        return None
    case = LifeCase(
        in_service=min(date(now.year - int(age_years), 1, 1), *dates),
        paper=paper,
        history=history,
        history_from=history_from,
        results=results[-limits.PAPER_RESULTS :],
    )
    life = remaining_life(case, max(now.date(), *dates))
    return LifeEvidence(
        at=datetime.combine(max(dates), datetime.min.time(), now.tzinfo),
        estimated_at=now,
        years=(life.remaining_years.p05, life.remaining_years.p50, life.remaining_years.p95),
        dp=[(step.years, step.dp.p05, step.dp.p50, step.dp.p95) for step in life.outlook],
        tested_on=results[-1].sampled_on if results else None,
        assumptions=life.assumptions,
        warnings=life.warnings,
    )


def taps_per_day(signals: Signals, until_ms: int) -> float | None:
    """Count the steps between the tap positions of the last month before a time."""
    if "tap_position" not in signals or (last_ms := signals["tap_position"].last_ms(until_ms)) is None:
        return None
    month = signals["tap_position"].between(last_ms - 30 * DAY_MS + 1, last_ms)
    days = (last_ms - month["at_ms"][0]) / DAY_MS
    return round(float(np.abs(np.diff(month["value"].round())).sum() / days), 1) if days >= 7 else None
