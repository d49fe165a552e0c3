"""Slow drift of an operation's times over months, apart from what the weather does to them.

Each time is fitted as a level, a trend and the weather's effect together. Over a few months a trend and a
season look alike; the fit then leaves the trend uncertain, and nothing is warned of.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from trafolens.oltc.results import Measure
from trafolens.schema import Schema

LEAST_DAYS, LEAST_SPAN_DAYS = 10, 45
WARNING_DAYS = 180
_YEAR_DAYS = 365.25
# A trend may have begun with the record, or this long ago.
_ONSETS_DAYS = (360, 180, 90)
# What weather may plausibly do, as shares of a time. No source gives these; they are assumptions.
_PER_KELVIN, _PER_SEASON = 0.004, 0.04
# Oil follows the air's seasons more closely than its days, so a temperature leaves some season unexplained.
_SEASON_LEFT = 0.005
# Several times are followed, and judged again after each operation, so chance gets many tries.
_SURE_ERRORS = 4.5
_LEAST_SHARE_OF_TOLERANCE = 0.4
_FIRST_DAYS = 5

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Observation:
    """One operation's measures, with its kind of step and the temperature of the oil or the air."""

    time: datetime
    reference: str | None
    measures: Sequence[Measure]
    temperature_c: float | None = None


class Drift(Schema):
    """The trend of one time of one kind of step."""

    name: str
    reference: str | None = Field(description="The kind of step.")
    unit: str
    usual: float
    tolerance: float
    days: int = Field(description="The number of days with an operation that the fit rests on.")
    level: float = Field(description="The latest value on the trend, in the weather of the first operations.")
    per_year: float
    per_year_error: float = Field(description="The trend's standard error.")
    weather: Literal["temperature", "season"] = Field(description="What stood for the weather.")
    per_kelvin: float | None = Field(description="The temperature's effect, if temperatures were given.")
    crosses_at: datetime | None = Field(
        description="When a sure trend reaches the tolerance, if it goes on. Null if there is no sure trend."
    )
    warns: bool = Field(
        description=f"The trend is sure, and reaches the tolerance within {WARNING_DAYS} days."
    )

    @property
    def message(self) -> str:
        """Say what drifts, and how fast."""
        digits, name = (0 if self.unit == "ms" else 2), self.name
        kind = f" ({self.reference})" if self.reference not in (None, "any step") else ""
        text = (
            f"{name}{kind} has drifted to {self.level:.{digits}f} {self.unit} from the usual "
            f"{self.usual:.{digits}f}, by {self.per_year:+.{digits}f} ± {2 * self.per_year_error:.{digits}f} "
            f"{self.unit} a year apart from the {self.weather}"
        )
        if self.crosses_at is None:
            return text
        if abs(self.level - self.usual) >= self.tolerance:
            return f"{text}, and has reached its tolerance"
        return f"{text}; at this rate it reaches its tolerance around {self.crosses_at:%B %Y}"


@dataclass(frozen=True)
class _Fit:
    weights: Doubles
    slope_error: float
    misfit: float


def _fit(columns: Doubles, values: Doubles, priors: Doubles) -> _Fit:
    """Fit a Bayesian regression in which outliers count less (Huber). The second column is the trend."""
    counts, scatter = np.ones(len(values)), float(values.std()) + 1e-4
    for _ in range(6):
        covariance = np.linalg.inv((columns.T * counts) @ columns / scatter**2 + np.diag(priors**-2.0))
        weights = covariance @ (columns.T * counts) @ values / scatter**2
        errors = values - columns @ weights
        # 1.25 makes a mean absolute error a standard deviation; the rest allows for what was fitted.
        scatter = 1.25 * float(np.abs(errors).mean()) * (len(values) / (len(values) - 4)) ** 0.5 + 1e-4
        counts = np.minimum(1, 2 * scatter / (np.abs(errors) + 1e-12))
    # Weather and load last for days, so neighbouring days tell less than their number suggests.
    kept = errors * counts
    memory = float(np.clip(kept[1:] @ kept[:-1] / (kept @ kept + 1e-24) + 2 / len(values), 0, 0.9))
    error = float(np.sqrt(covariance[1, 1] * (1 + memory) / (1 - memory)))
    return _Fit(weights, error, float(np.abs(errors).sum()))


def _by_day(rows: Sequence[tuple[Observation, Measure]]) -> Doubles:
    """Return each day's median time [days], value and temperature. A day's operations count as one."""
    days: dict[int, list[tuple[float, float, float]]] = defaultdict(list)
    for one, measure in rows:
        day = one.time.timestamp() / 86_400
        days[int(day)].append(
            (day, measure.value, np.nan if one.temperature_c is None else one.temperature_c)
        )
    return np.array([np.median(own, axis=0) for own in days.values()])


def _drift(rows: Sequence[tuple[Observation, Measure]]) -> Drift | None:
    with_temperature = [row for row in rows if row[0].temperature_c is not None]
    has_temperature = len(with_temperature) >= 0.7 * len(rows)
    rows = with_temperature if has_temperature else rows
    (latest, measure), (days, values, temperatures_c) = rows[-1], _by_day(rows).T
    if len(days) < LEAST_DAYS or days[-1] - days[0] < LEAST_SPAN_DAYS or measure.usual <= 0:
        return None
    turn = 2 * np.pi * days / _YEAR_DAYS
    weather = np.column_stack([*[temperatures_c] * has_temperature, np.cos(turn), np.sin(turn)])
    weather = weather - weather[:_FIRST_DAYS].mean(axis=0)
    sizes = [_PER_KELVIN, _SEASON_LEFT, _SEASON_LEFT] if has_temperature else [_PER_SEASON, _PER_SEASON]
    priors = np.array([1, 10, *sizes])

    fits = []
    for onset in (days[0], *(days[-1] - ago for ago in _ONSETS_DAYS)):
        if onset >= days[0] and (days >= onset).sum() >= LEAST_DAYS:
            years = np.maximum(days - onset, 0) / _YEAR_DAYS
            columns = np.column_stack([np.ones(len(days)), years, weather])
            fits.append((_fit(columns, values / measure.usual - 1, priors), float(years[-1])))
    fit, span_years = min(fits, key=lambda pair: pair[0].misfit)
    start, per_year, *effects = (measure.usual * fit.weights).tolist()
    change, error = start + per_year * span_years, measure.usual * fit.slope_error

    is_sure = abs(per_year) > _SURE_ERRORS * error and per_year * change > 0
    is_sure = (
        is_sure
        and min(abs(per_year * span_years), abs(change)) > _LEAST_SHARE_OF_TOLERANCE * measure.tolerance
    )
    days_left = max(measure.tolerance - abs(change), 0) / abs(per_year) * _YEAR_DAYS if is_sure else None
    return Drift(
        name=measure.name,
        reference=latest.reference,
        unit=measure.unit,
        usual=measure.usual,
        tolerance=measure.tolerance,
        days=len(days),
        level=round(measure.usual + change, 3),
        per_year=round(per_year, 4),
        per_year_error=round(error, 4),
        weather="temperature" if has_temperature else "season",
        per_kelvin=round(effects[0], 5) if has_temperature else None,
        crosses_at=None if days_left is None else latest.time + timedelta(days=round(days_left)),
        warns=days_left is not None and days_left <= WARNING_DAYS,
    )


def follow_drift(observations: Sequence[Observation]) -> list[Drift]:
    """Return the trend of each time that has enough of a history, those that warn first.

    The observations are of one unit since its last overhaul, judged by one reference.
    """
    series: dict[tuple[str | None, str], list[tuple[Observation, Measure]]] = defaultdict(list)
    for one in sorted(observations, key=lambda one: one.time):
        for measure in one.measures:
            if measure.unit != "dB":
                series[one.reference, measure.name].append((one, measure))
    drifts = [drift for rows in series.values() if (drift := _drift(rows))]
    return sorted(
        drifts, key=lambda drift: (not drift.warns, -abs(drift.level - drift.usual) / drift.tolerance)
    )
