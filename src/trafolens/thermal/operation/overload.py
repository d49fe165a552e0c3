"""How much a unit may carry for how long, judged by the upper edge of its temperatures' intervals."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from trafolens.errors import InputError
from trafolens.limits import COOLING_STAGES
from trafolens.schema import ModelRef, Schema
from trafolens.thermal.limits import OVERLOAD_HOURS, OVERLOAD_QUESTIONS
from trafolens.thermal.model.estimate import Estimate, ThermalModel
from trafolens.thermal.operation.sharing import (
    LoadPattern,
    balance_warnings,
    load_pattern,
    shared_loads,
    winding_ratings_mva,
)
from trafolens.thermal.operation.simulation import UNKNOWN_TAP_WARNING, model_warnings
from trafolens.thermal.physics.ageing import ageing_rate
from trafolens.thermal.physics.iec import Array
from trafolens.thermal.physics.taps import check_taps
from trafolens.thermal.physics.unit import Size
from trafolens.thermal.series.cleaning import Series, clean_series
from trafolens.thermal.series.quality import SeriesQuality
from trafolens.thermal.series.screening import MEASURED, POSITIONS

Duty = Literal["normal_cyclic", "long_emergency", "short_emergency"]
Limit = Literal["current", "top_oil", "hot_spot"]

_LOAD_STEP_PU = 0.005
_HISTORY_S = 14 * 86_400
OTHER_PARTS_WARNING = (
    "Bushings, the tap changer, cables and protection may limit first, and wet paper can form bubbles below "
    "these temperatures. None of them is checked here."
)


class LoadingLimits(Schema):
    """The most that is allowed. A null is no limit."""

    current_pu: float = Field(gt=0, le=3)
    top_oil_c: float | None = Field(ge=20, le=150)
    hot_spot_c: float | None = Field(ge=20, le=200)


# IEC 60076-7:2005, from public transcriptions: current, top oil and hot spot.
_LIMITS: dict[Duty, dict[Size, tuple[float, float | None, float | None]]] = {
    "normal_cyclic": {"distribution": (1.5, 105, 120), "medium": (1.5, 105, 120), "large": (1.3, 105, 120)},
    "long_emergency": {"distribution": (1.8, 115, 140), "medium": (1.5, 115, 140), "large": (1.3, 115, 140)},
    "short_emergency": {
        "distribution": (2.0, None, None),
        "medium": (1.8, 115, 160),
        "large": (1.5, 115, 160),
    },
}


class OverloadQuestion(Schema):
    """What to find out, and under which conditions."""

    durations_h: list[Annotated[float, Field(ge=0.05, le=OVERLOAD_HOURS)]] = Field(
        default=[0.5, 1, 2, 4, 8, 24], max_length=OVERLOAD_QUESTIONS, description="Each gets a load."
    )
    loads_pu: list[Annotated[float, Field(ge=-3, le=3)]] = Field(
        default=[], max_length=OVERLOAD_QUESTIONS, description="Each gets a time to the first limit."
    )
    ambient_c: float | None = Field(
        default=None, ge=-60, le=60, description="From now on. Default: the highest of the series' last day."
    )
    preload_pu: float | None = Field(
        default=None, ge=-3, le=3, description="In place of a series: the unit has settled at this load."
    )
    cooling_stage: int | None = Field(
        default=None,
        ge=0,
        le=COOLING_STAGES,
        description="Default: the thermostat's, or the last one.",
    )
    tap_position: float | None = Field(
        default=None, ge=-200, le=200, description="For a unit with `tap_losses`. Default: its hottest tap."
    )
    load_pattern: LoadPattern | None = Field(
        default=None,
        description="For three windings, whose every `load_pu` is that of the most loaded one. Default: that "
        "at the peak of the series' last day.",
    )
    duty: Duty = "normal_cyclic"
    limits: LoadingLimits | None = Field(default=None, description="Your own, in place of the duty's.")


class PermissibleLoad(Schema):
    """The largest constant load for one duration."""

    duration_h: float
    load_pu: float
    winding_loads_mva: dict[str, float] | None = Field(
        default=None, description="Of three windings, where `load_pu` is only the most loaded one's."
    )
    limited_by: Limit
    top_oil_upper_c: float = Field(description="The peak of the interval's upper edge.")
    hot_spot_upper_c: float
    loss_of_life_high_h: float = Field(description="At that edge, within the duration.")
    beyond_fitted_range: bool = Field(
        description="No measurement backs this load. Always so for a nameplate."
    )


class TimeToLimit(Schema):
    """How long one constant load may last."""

    load_pu: float
    hours: float | None = Field(description=f"Null if no limit is met within {OVERLOAD_HOURS} h.")
    limited_by: Limit | None
    beyond_fitted_range: bool


class OverloadHeadroom(Schema):
    """What a unit may carry from its last reading on."""

    as_of: datetime | None = Field(description="The last reading, where it starts. Null for a preload.")
    permissible: list[PermissibleLoad]
    time_to_limit: list[TimeToLimit]
    limits: LoadingLimits
    ambient_c: float
    load_pattern: LoadPattern | None = Field(
        default=None, description="Of three windings: each one's load is `load_pu` times this."
    )
    fitted_up_to_pu: float | None
    warnings: list[str]
    quality: SeriesQuality | None
    model: ModelRef


@dataclass(frozen=True)
class _Outlook:
    """A unit as it is now, ready to be tried at any load.

    Attributes:
        positions: The cooling stage and the tap from now on, where they are given.
        pattern: Each of three windings' share of a load.
        lead_k: How far the last measurements lie above the model.
        rise_factor: Their rise over the model's, where they lie above even its interval, as with failed fans.
    """

    source: ThermalModel
    history: Series
    ambient_c: float
    positions: Mapping[str, float]
    pattern: LoadPattern | None
    lead_k: float
    rise_factor: float

    def upper_c(self, load_pu: float, hours: Array) -> Array:
        """Return rows of top oil and hot spot at these hours from now, the first of which is 0."""
        inputs = {**shared_loads(load_pu, self.pattern), "ambient_c": self.ambient_c, **self.positions}
        ahead = {name: np.full(len(hours) - 1, value) for name, value in inputs.items()}
        series = self.history.continued(self.history.time_s[-1] + 3600 * hours[1:], ahead)
        estimate = self.source.estimate(series, use_top_oil=False)
        # The learned part may credit a cooling wind, on which no plan should count.
        uncredited_k = (estimate.physics_hot_spot_c - estimate.hot_spot.mean_c).clip(0)
        upper_c = np.array([estimate.top_oil.upper_c, estimate.hot_spot.upper_c]) + uncredited_k
        upper_c = upper_c[:, -len(hours) :]
        scaled_c = self.ambient_c + self.rise_factor * (upper_c - self.ambient_c)
        return np.asarray(np.maximum(upper_c + self.lead_k, scaled_c))


def duty_limits(duty: Duty, size: Size) -> LoadingLimits:
    """Return the standard's limits."""
    current_pu, oil_c, hot_spot_c = _LIMITS[duty][size]
    return LoadingLimits(current_pu=current_pu, top_oil_c=oil_c, hot_spot_c=hot_spot_c)


def overload(source: ThermalModel, question: OverloadQuestion, series: Series | None) -> OverloadHeadroom:
    """Find the permissible loads and the times to a limit, from the end of a series or from a preload."""
    bounds = question.limits or duty_limits(question.duty, source.unit.size_class)
    outlook = _outlook(source, question, series)
    limits_c = np.array([[bounds.top_oil_c or np.inf], [bounds.hot_spot_c or np.inf]])
    permissible = [
        _permissible(outlook, hours, bounds.current_pu, limits_c) for hours in question.durations_h
    ]
    times = [_time_to_limit(outlook, load_pu, bounds.current_pu, limits_c) for load_pu in question.loads_pu]

    warnings = [OTHER_PARTS_WARNING]
    if (outlook.upper_c(0, np.array([0, 0.01]))[:, :1] > limits_c).any():
        warnings.append(
            "The upper edge is past a limit already. The loads are those that bring it back in time."
        )
    warnings += model_warnings(source, outlook.history)
    if source.unit.tap_losses and question.tap_position is None and UNKNOWN_TAP_WARNING not in warnings:
        warnings.append(UNKNOWN_TAP_WARNING)
    if outlook.pattern:
        ahead = {name: np.array([pu]) for name, pu in shared_loads(1, outlook.pattern).items()}
        warnings += [one for one in balance_warnings(source, ahead) if one not in warnings]
        shares = ", ".join(f"{name.upper()} {share:.2f}" for name, share in outlook.pattern)
        warnings.append(
            "Each load is that of the most loaded winding, and holds only while the windings share it as "
            f"{shares}, each of its own rating."
        )
    if source.highest_load_pu is not None and any(
        [*(row.beyond_fitted_range for row in permissible), *(row.beyond_fitted_range for row in times)]
    ):
        warnings.append(
            f"The model has seen loads up to {source.highest_load_pu:.2f} pu. Beyond, it extrapolates the "
            "physics with a wider interval, and knows no fans or pumps that start only there."
        )
    if outlook.rise_factor > 1:
        warnings.append(
            f"The unit runs {outlook.lead_k:.0f} K above the model, so its rises were scaled by "
            f"{outlook.rise_factor:.2f}. Check the cooling before loading it."
        )
    if outlook.history.unseen[outlook.history.time_s >= outlook.history.time_s[-1] - 6 * 3600].any():
        warnings.append("The last hours have missing or frozen readings, so the starting state is uncertain.")
    if question.duty == "short_emergency":
        warnings.append("Short-emergency limits are for minutes, not hours, and accept a risk of failure.")
    return OverloadHeadroom(
        as_of=series.quality.end if series else None,
        permissible=permissible,
        time_to_limit=times,
        limits=bounds,
        ambient_c=outlook.ambient_c,
        load_pattern=outlook.pattern,
        fitted_up_to_pu=source.highest_load_pu,
        warnings=warnings,
        quality=series.quality if series else None,
        model=source.model,
    )


def _outlook(source: ThermalModel, question: OverloadQuestion, series: Series | None) -> _Outlook:
    if (series is None) == (question.preload_pu is None):
        raise InputError("Give either a recent series or preload_pu.", "preload_pu")
    pattern = load_pattern(source, question.load_pattern, series)
    preloads: dict[str, Any] = {
        name: [pu] for name, pu in shared_loads(question.preload_pu or 0, pattern).items()
    }
    history = series.since(series.time_s[-1] - _HISTORY_S) if series else clean_series([0], **preloads)
    columns, ambient_c = dict(history.columns), question.ambient_c
    if ambient_c is None:
        if "ambient_c" not in columns:
            raise InputError("This is required without a series that has it. Add it.", "ambient_c")
        ambient_c = float(history.since(history.time_s[-1] - 86_400).columns["ambient_c"].max())
    columns.setdefault("ambient_c", np.full(len(history), ambient_c))
    if question.tap_position is not None:
        if not source.unit.tap_losses:
            raise InputError("Describe the transformer's tap_losses, or leave this out.", "tap_position")
        check_taps(source.unit.tap_losses, question.tap_position, "tap_position")
    positions = question.model_dump(include={*POSITIONS}, exclude_none=True)
    for name, position in positions.items():
        columns.setdefault(name, np.full(len(history), np.nan if series else position, dtype=np.float64))
    history = replace(history, columns=columns)
    lead = _lead(history, source.estimate(history, use_top_oil=False))
    return _Outlook(source, history, ambient_c, positions, pattern, *lead)


def _lead(history: Series, estimate: Estimate) -> tuple[float, float]:
    """Compare the last hour of measurements with the model. A unit that runs cooler earns no credit."""
    lead_k, rise_factor = 0.0, 1.0
    for name in MEASURED:
        if not len(
            rows := np.flatnonzero(~np.isnan(history.columns.get(name, np.nan)) & ~history.in_long_gap)
        ):
            continue
        rows = rows[history.time_s[rows] > history.time_s[rows[-1]] - 3600]
        band = estimate.band(name)
        errors_k = history.columns[name][rows] - band.mean_c[rows]
        excess_k = float(max(errors_k.mean(), errors_k[-1]))
        lead_k = max(lead_k, excess_k)
        if excess_k > band.above_k[rows].mean():
            rise_k = max((band.mean_c - history.columns["ambient_c"])[rows].mean(), 10)
            rise_factor = max(rise_factor, 1 + excess_k / rise_k)
    return lead_k, rise_factor


def _beyond(source: ThermalModel, load_pu: float) -> bool:
    return source.highest_load_pu is None or abs(load_pu) > source.highest_load_pu


def _hours(duration_h: float) -> Array:
    """Step by the minute at first, where the hot spot overshoots, and by 1 % of the time later."""
    hours = np.concatenate([np.arange(100) / 60, np.geomspace(100 / 60, OVERLOAD_HOURS, 460)])
    return np.append(hours[hours < duration_h - 1e-6], duration_h)


def _permissible(outlook: _Outlook, duration_h: float, current_pu: float, limits_c: Array) -> PermissibleLoad:
    hours = _hours(duration_h)

    def excess_k(load_pu: float) -> Array:
        upper_c = outlook.upper_c(load_pu, hours)
        # A unit that starts past a limit must get no hotter, and be back within it at the end.
        on_the_way_k = (upper_c - np.maximum(limits_c, upper_c[:, :1])).max(1)
        return np.asarray(np.maximum(on_the_way_k, upper_c[:, -1] - limits_c[:, 0]))

    safe_pu, unsafe_pu = current_pu, current_pu
    limited_by: Limit = "current"
    if excess_k(current_pu).max() > 0:
        safe_pu = 0.0
        while unsafe_pu - safe_pu > _LOAD_STEP_PU / 2:
            middle_pu = (safe_pu + unsafe_pu) / 2
            safe_pu, unsafe_pu = (
                (safe_pu, middle_pu) if excess_k(middle_pu).max() > 0 else (middle_pu, unsafe_pu)
            )
        limited_by = "hot_spot" if excess_k(unsafe_pu).argmax() else "top_oil"
        safe_pu = round(safe_pu // _LOAD_STEP_PU * _LOAD_STEP_PU, 3)
    oil_c, hot_spot_c = outlook.upper_c(safe_pu, hours)
    return PermissibleLoad(
        duration_h=duration_h,
        load_pu=safe_pu,
        winding_loads_mva=outlook.pattern
        and {
            name: round(safe_pu * share * winding_ratings_mva(outlook.source)[name], 3)
            for name, share in outlook.pattern
        },
        limited_by=limited_by,
        top_oil_upper_c=round(oil_c.max(), 1),
        hot_spot_upper_c=round(hot_spot_c.max(), 1),
        loss_of_life_high_h=round(
            float(ageing_rate(hot_spot_c[1:], outlook.source.unit.paper) @ np.diff(hours)), 3
        ),
        beyond_fitted_range=_beyond(outlook.source, safe_pu),
    )


def _time_to_limit(outlook: _Outlook, load_pu: float, current_pu: float, limits_c: Array) -> TimeToLimit:
    hours = _hours(OVERLOAD_HOURS)
    past = outlook.upper_c(load_pu, hours) > limits_c
    limited_by: Limit | None = None
    last_safe_h = None
    if abs(load_pu) > current_pu:
        limited_by, last_safe_h = "current", 0.0
    elif past.any():
        first = int(past.any(0).argmax())
        limited_by, last_safe_h = (
            "hot_spot" if past[1, first] else "top_oil",
            hours[max(first - 1, 0)] // 0.001 / 1000,
        )
    return TimeToLimit(
        load_pu=load_pu,
        hours=last_safe_h,
        limited_by=limited_by,
        beyond_fitted_range=_beyond(outlook.source, load_pu),
    )
